package governor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestATicketMovesOnlyAsItsPictureShows(t *testing.T) {
	onBench(t, statement.RulesVersion, func(b *bench) {
		s := b.stateAt(b.now)
		all := []statement.TicketStatus{statement.Pending, statement.Approved, statement.Used, statement.Rejected, statement.Withdrawn, statement.Expired}
		for _, from := range all {
			for _, to := range all {
				move := func() { assert.Equal(t, to.Open(), s.transition(graph.Ticket{Status: from}, to, "").ClosedAt.IsZero()) }
				if from == statement.Approved || from == statement.Pending && to != statement.Used {
					move()
				} else {
					assert.Panics(t, move, "%s to %s", from, to)
				}
			}
		}
	})
}

func TestATicketExpiresAtItsDeadlineExactly(t *testing.T) {
	onBench(t, statement.RulesVersion, func(b *bench) {
		stored, _ := b.graph.Ticket(b.must("bot", statement.Body{Request: publish}).Ticket)
		for early, expected := range map[time.Duration]statement.TicketStatus{time.Microsecond: statement.Pending, 0: statement.Expired} {
			s := b.stateAt(stored.VoteBy.Add(-early))
			ticket, _ := b.Standing(s, b.log, stored, func() statement.Subject { return statement.Subject{Request: publish} })
			assert.Equal(t, expected, ticket.Status)
			assert.Equal(t, expected == statement.Expired, len(b.graph.OverdueTickets(s.Now, 1)) == 1, "the index agrees")
			assert.Equal(t, expected == statement.Expired, b.Check(s, "ACC-bot", publish).Ticket == "", "a check agrees")
		}
	})
}

// Whoever a ticket is said to wait for can approve it, and nobody else can.
func TestTheInboxAndTheVoteAgreeOnWhoMayApprove(t *testing.T) {
	for _, requester := range []string{"ana", "bot"} {
		for _, person := range []statement.AccountID{"", "ACC-ana"} {
			for _, voter := range []string{"ana", "ben", "bot"} {
				onBench(t, statement.RulesVersion, func(b *bench) {
					subject := statement.Subject{Account: statement.AccountID("ACC-" + requester), Request: &statement.Request{Action: "publish", Resource: "q3", For: person}}
					ticket, _ := b.graph.Ticket(b.must(requester, statement.Body{Request: subject.Request}).Ticket)
					account, _ := b.graph.Account(statement.AccountID("ACC-" + voter))
					awaited := b.stateAt(b.now).Awaits(ticket, Answer{}, account)
					_, err := b.say(voter, statement.Body{Vote: &statement.Vote{Stance: statement.Approve, Ticket: ticket.ID, Subject: subject}})
					assert.Equal(t, voter == "ben" || voter == "ana" && requester == "bot" && person == "", awaited)
					assert.Equal(t, awaited, err == nil, "%s asks for %q, and %s votes: %v", requester, person, voter, err)
				})
			}
		}
	}
}

func (b *bench) stateAt(clock time.Time) State {
	rules, logTime := b.log.Tip()
	return StateAt(b.graph, rules, logTime, clock)
}
