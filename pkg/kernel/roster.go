package kernel

import (
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Roster is a Survey of who held which roles and keys at one moment.
type Roster struct {
	// At is the moment. If it is zero, that is the time of the log's last record, or NotBefore if that is later.
	At, NotBefore time.Time

	access   Access
	verified bool
	// last is the latest record so far.
	last       *statement.Record
	lastSigned map[statement.AccountID]time.Time
}

// Access is who could do what at one moment.
type Access struct {
	At time.Time `json:"at"`
	// Records is how much of the log there was by then; none, if the store was made later.
	Records uint64    `json:"records_by_then"`
	Quorum  int       `json:"quorum,omitzero"`
	Holders []Holding `json:"accounts,omitzero"`
}

// A Holding is an account as it stood, with the roles that had not ended.
type Holding struct {
	graph.Account
	Keys []StandingKey `json:"keys"`
	// LastSigned is when the log last took a statement of theirs.
	LastSigned time.Time `json:"last_signed,omitzero"`
}

// A StandingKey is a key, and what it was good for.
type StandingKey struct {
	graph.Key
	State KeyState `json:"state"`
}

// A KeyState says whether a key could sign, and if not, why.
type KeyState string

// The states. Of several that apply, a key has the first.
const (
	KeyRevoked     KeyState = "revoked"
	KeyExpired     KeyState = "expired"
	KeySuspended   KeyState = "suspended" // with its account
	KeyEntriesOnly KeyState = "entries_only"
	KeyWorking     KeyState = "working"
)

// Access returns the answer, once the audit has ended.
func (r *Roster) Access() (Access, error) {
	if !r.verified {
		return Access{}, errUnverified
	}
	return r.access, nil
}

// before takes the graph each time that the log passes the moment. The last one stands,
// so a clock that ran far ahead and was reset hides nothing that came after.
func (r *Roster) before(g *graph.Graph, record *statement.Record) {
	if record.Seq == 0 {
		*r = Roster{At: r.At, NotBefore: r.NotBefore, access: Access{At: r.At}, lastSigned: map[statement.AccountID]time.Time{}}
	} else if r.lastIsInTime() && !r.At.IsZero() && record.Time.After(r.At) {
		r.take(g)
	}
}

func (r *Roster) after(_ *graph.Graph, o opened, result governor.Result) error {
	r.last = o.record
	if o.signed != nil {
		r.lastSigned[result.Account] = o.record.Time
	}
	return nil
}

func (r *Roster) end(g *graph.Graph) error {
	if r.lastIsInTime() {
		r.take(g)
	}
	r.verified = true
	return nil
}

func (r *Roster) lastIsInTime() bool {
	return r.last != nil && (r.At.IsZero() || !r.last.Time.After(r.At))
}

func (r *Roster) take(g *graph.Graph) {
	at := r.At
	if at.IsZero() {
		at = slices.MaxFunc([]time.Time{r.last.Time, r.NotBefore}, time.Time.Compare)
	}
	r.access = Access{At: at, Records: r.last.Seq + 1, Quorum: g.Settings().Quorum}
	for account := range g.Accounts("") {
		holding := Holding{Account: account.At(at), LastSigned: r.lastSigned[account.ID]}
		for key := range g.KeysOf(account.ID) {
			holding.Keys = append(holding.Keys, StandingKey{key, stateOf(key, account, at)})
		}
		r.access.Holders = append(r.access.Holders, holding)
	}
}

func stateOf(key graph.Key, account graph.Account, at time.Time) KeyState {
	switch {
	case key.Revoked:
		return KeyRevoked
	case key.ExpiredAt(at):
		return KeyExpired
	case account.Status != graph.Active:
		return KeySuspended
	case key.EntriesOnly:
		return KeyEntriesOnly
	}
	return KeyWorking
}
