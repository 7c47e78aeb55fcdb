package governor

import (
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file says who may vote, and which votes count.

// A disqualification is why an account's approval of a ticket would not count.
type disqualification int

const (
	qualified disqualification = iota
	notAPerson
	// ownRequest covers the requester, and the person for whom they ask.
	ownRequest
	lacksRole
)

// qualify is the one test of who may approve a ticket, given its current needs.
func qualify(account graph.Account, ticket graph.Ticket) disqualification {
	switch {
	case !account.ActiveHuman():
		return notAPerson
	// In governance nobody is excluded: a proposer's signature is their vote.
	case !ticket.Governance() && (account.ID == ticket.Requester || account.ID == ticket.For):
		return ownRequest
	case !holdsNeededRole(account, ticket.Approvals):
		return lacksRole
	}
	return qualified
}

func holdsNeededRole(account graph.Account, needs statement.Tallies) bool {
	return slices.ContainsFunc(needs, func(need statement.Tally) bool { return account.HasRole(need.Role) })
}

// stillSigns returns an account, and whether what it signed with this key still
// speaks for a person. A vote stops counting when its account is suspended, or its
// key is revoked or expires.
func (s State) stillSigns(id statement.AccountID, fingerprint statement.Fingerprint) (graph.Account, bool) {
	return signsAt(s.Graph, s.Now, id, fingerprint)
}

func signsAt(nodes Nodes, at time.Time, id statement.AccountID, fingerprint statement.Fingerprint) (graph.Account, bool) {
	account, _ := nodes.Account(id)
	key, _ := nodes.Key(fingerprint)
	return account.At(at), account.ActiveHuman() && key.Account == account.ID && key.SignsStatementsAt(at)
}

// Counts reports whether a vote on an open ticket counts now.
func (s State) Counts(ticket graph.Ticket, vote graph.Edge) bool {
	_, counts := countsAt(s.Graph, s.Now, ticket, vote)
	return counts
}

func countsAt(nodes Nodes, at time.Time, ticket graph.Ticket, vote graph.Edge) (graph.Account, bool) {
	account, signs := signsAt(nodes, at, statement.AccountID(vote.From), vote.Vote.Key)
	return account, signs && qualify(account, ticket) == qualified
}

// voters returns those whose votes of one kind stand, whatever their roles. There
// is one edge for each account, so none can count twice.
func (s State) voters(ticket graph.Ticket, kind graph.EdgeType) (accounts []graph.Account) {
	for vote := range s.Graph.Incoming(graph.NodeID(ticket.ID), kind) {
		account, signs := s.stillSigns(statement.AccountID(vote.From), vote.Vote.Key)
		if signs && qualify(account, ticket) != ownRequest {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// tally counts a ticket's approvals against needs. A person in two roles counts for both.
func (s State) tally(ticket graph.Ticket, needs statement.Tallies) statement.Tallies {
	return tallyOf(s.voters(ticket, graph.EdgeApproved), needs)
}

func tallyOf(approved []graph.Account, needs statement.Tallies) statement.Tallies {
	counted := make(statement.Tallies, len(needs))
	for i, need := range needs {
		counted[i] = statement.Tally{Role: need.Role, Need: need.Need}
		for _, account := range approved {
			if account.HasRole(need.Role) {
				counted[i].Have++
			}
		}
	}
	return counted
}

// approvers returns up to limit holders of a role who could vote now: active
// humans with a working key, other than those excluded.
func (s State) approvers(role string, limit int, excluded ...statement.AccountID) (able []statement.AccountID) {
	return s.holders(role, limit, func(account graph.Account) bool { return !slices.Contains(excluded, account.ID) })
}

// HasQuorum reports whether enough admins could vote now for any change to pass.
func (s State) HasQuorum() bool {
	quorum := s.Graph.Settings().Quorum
	return len(s.approvers(statement.RoleAdmin, quorum)) == quorum
}

// HasLastingQuorum is HasQuorum without the admins whose role ends.
func (s State) HasLastingQuorum() bool {
	quorum := s.Graph.Settings().Quorum
	return s.permanentAdmins(quorum) == quorum
}

// WouldWaitInVain reports whether changes need a quorum that there no longer is.
func (s State) WouldWaitInVain(changes []statement.Change) bool {
	return !s.HasQuorum() && !onlyRevokesKeys(changes) && !s.onlySuspendsAgents(changes)
}

// permanentAdmins counts, up to limit, the admins who could vote now and whose role does not end.
func (s State) permanentAdmins(limit int) int {
	return len(s.holders(statement.RoleAdmin, limit, func(account graph.Account) bool { return account.Until[statement.RoleAdmin].IsZero() }))
}

func (s State) holders(role string, limit int, chosen func(graph.Account) bool) (able []statement.AccountID) {
	for account := range s.Graph.Humans(role) {
		if _, hasKey := s.WorkingKey(account.ID); !hasKey || !account.ActiveHuman() || !account.At(s.Now).HasRole(role) || !chosen(account) {
			continue
		}
		able = append(able, account.ID)
		if len(able) == limit {
			break
		}
	}
	return able
}

// WorkingKey returns a key of the account that can sign statements now.
func (s State) WorkingKey(account statement.AccountID) (graph.Key, bool) {
	for key := range s.Graph.KeysOf(account) {
		if key.SignsStatementsAt(s.Now) {
			return key, true
		}
	}
	return graph.Key{}, false
}

// quorumFor returns how many admins a governance ticket takes.
func (s State) quorumFor(ticket graph.Ticket) int {
	if ticket.OneAdmin {
		return 1
	}
	return s.Graph.Settings().Quorum
}

func (s State) quorumNeed(ticket graph.Ticket) statement.Tallies {
	return statement.Tallies{{Role: statement.RoleAdmin, Need: s.quorumFor(ticket)}}
}

// outOfReach reports whether so many admins rejected a change that the rest
// cannot make a quorum.
func (s State) outOfReach(ticket graph.Ticket) bool {
	var against []statement.AccountID
	for _, account := range s.voters(ticket, graph.EdgeRejected) {
		against = append(against, account.ID)
	}
	quorum := s.quorumFor(ticket)
	return len(s.approvers(statement.RoleAdmin, quorum, against...)) < quorum
}
