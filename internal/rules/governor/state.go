package governor

import (
	"time"

	"github.com/zqk-governance/kgov/internal/memo"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Governor holds only caches. Its zero value is ready, and it is safe for
// concurrent use.
type Governor struct {
	engine    policy.Engine
	validator policy.Validator
	trials    memo.Map[changeTrial, Answer]
}

// History is the log so far.
type History interface {
	// Size returns the number of records.
	Size() uint64
	// RootAt returns the Merkle root of the first size records.
	RootAt(size uint64) (statement.Digest, bool)
	// Tip returns the version of the rules that the last record follows, and the
	// log's time: the last Result's LogTime.
	Tip() (rules int, logTime time.Time)
}

// A State is all that the rules go by at one moment.
type State struct {
	Graph *graph.Graph
	Rules int
	Now   time.Time
}

// StateAt returns the state in which the next record would be judged.
// It takes the History's Tip.
func StateAt(g *graph.Graph, rules int, logTime, clock time.Time) State {
	return State{Graph: g, Rules: rules, Now: notBefore(logTime, rules, clock)}
}

// Account returns an account with the roles that it holds now.
func (s State) Account(id statement.AccountID) (graph.Account, bool) {
	account, known := s.Graph.Account(id)
	return account.At(s.Now), known
}

// An Answer is a decision, with what would help in place of its Next.
type Answer struct {
	statement.Decision
	Remedy remedy.Remedy
}

// says is an Answer that has no verdict, and so allows nothing.
func says(reason string) Answer { return Answer{Decision: statement.Decision{Reason: reason}} }
