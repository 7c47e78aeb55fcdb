package governor

import (
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A clock that is set back must not revive keys, statements or tickets whose time
// was up. So the log's time never goes back: while the store's clock is behind
// it, that time stands still. If the clock was once years ahead, the log would
// stand still for years, and a quorum of admins can reset it.

// TimeOf returns the time for the next record, given the store's clock and the
// record's statement, if it has one.
func TimeOf(s *statement.Statement, history History, clock time.Time) time.Time {
	if resetsClock(s) {
		return clock
	}
	rules, logTime := history.Tip()
	return notBefore(logTime, rules, clock)
}

func notBefore(logTime time.Time, rules int, clock time.Time) time.Time {
	if rules < timeOnlyAdvances || clock.After(logTime) {
		return clock
	}
	return logTime
}

// Ahead reports whether the log's time is too far past the store's clock for the
// difference to be mere drift.
func Ahead(history History, clock time.Time) bool {
	_, logTime := history.Tip()
	return logTime.After(clock.Add(statement.ClockSkew))
}

func resetsClock(s *statement.Statement) bool { return s != nil && s.Body.ResetClock != nil }

// resetClock counts one admin's request for a reset. It is judged by the store's
// clock, and it uses no ticket: by the log's time the admins' keys may all have
// expired. It is outside the hourly caps too, since no hour ends while the log
// stands still, and each admin is counted only once.
func (f *fold) resetClock(reset *statement.ClockReset) (Answer, error) {
	_, logTime := f.history.Tip()
	// A vote is about one standstill. The clock cannot tell an old vote from a new
	// one, since the clock is what is in doubt.
	votes := slices.DeleteFunc(f.ClockVotes(), func(vote graph.ClockVote) bool { return !vote.From.Equal(logTime) || !f.state.clockVoteCounts(vote) })
	switch {
	case f.state.Rules < timeOnlyAdvances:
		return Answer{}, refuse("", "rules version %d has no reset of the clock", f.state.Rules)
	case !f.actor.ActiveHuman() || !f.actor.HasRole(statement.RoleAdmin):
		return Answer{}, refuse("", "%s is not an admin, and only admins reset the log's time", f.actor.ID)
	case !Ahead(f.history, f.state.Now):
		return Answer{}, refuse("", "the log's time, %s, is not ahead of the store's clock", formatTime(logTime))
	case !reset.From.Equal(logTime):
		return Answer{}, refuse(prepareAgain, "the log's time is %s, not %s", formatTime(logTime), formatTime(reset.From))
	case slices.ContainsFunc(votes, func(vote graph.ClockVote) bool { return vote.Account == f.actor.ID }):
		return Answer{}, remedy.To(remedy.AnotherAdminResetsClock).Errorf(ErrRefused, "%s has asked for the reset already", f.actor.ID)
	}
	votes = append(votes, graph.ClockVote{Account: f.actor.ID, Key: f.key, From: logTime, At: f.state.Now})
	count := statement.Tallies{{Role: statement.RoleAdmin, Need: f.Settings().Quorum, Have: len(votes)}}
	answer := Answer{Decision: statement.Decision{Cause: statement.CauseQuorum, Approvals: count}}
	if !count.Met() {
		f.PutClockVotes(votes)
		answer.Verdict, answer.Reason = statement.NeedsApproval, "a reset needs the quorum; approvals: "+count.String()
		answer.Remedy = remedy.To(remedy.AnotherAdminResetsClock)
		return answer, nil
	}
	// Whatever was given a deadline by the wrong time would now last far too long.
	f.DeleteSessions()
	f.endEverythingOpen(statement.CauseClockReset)
	f.logTime, f.approvers = f.state.Now, clockApprovers(votes)
	answer.Verdict, answer.Reason = statement.Allow, "the log's time is now "+formatTime(f.logTime)
	return answer, nil
}

func (s State) clockVoteCounts(vote graph.ClockVote) bool {
	account, standing := s.stillSigns(vote.Account, vote.Key)
	return standing && account.HasRole(statement.RoleAdmin) && s.Now.Sub(vote.At).Abs() < s.Graph.Settings().VoteWindow.Duration()
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
