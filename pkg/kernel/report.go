package kernel

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Progress is told how many records are done. Total is zero if it is unknown.
type Progress func(done, total uint64)

func (p Progress) report(done, total uint64) {
	if p != nil {
		p(done, total)
	}
}

// AuditOptions adjust an audit or a restore. The zero value is ready.
type AuditOptions struct {
	// Checkpoints are heads that the log must contain.
	Checkpoints []statement.Checkpoint
	Progress    Progress
	// Survey, if not nil, gathers evidence from the log as it is verified.
	Survey Survey
}

// A Survey is a question that an audit answers on its way: a *Ledger or a *Roster.
// Its answer is evidence only if that audit returns no error.
type Survey interface{ surveyor() surveyor }

func (l *Ledger) surveyor() surveyor { return l }
func (r *Roster) surveyor() surveyor { return r }

type surveyor interface {
	// before sees the graph as a record finds it, and after as the record leaves it. A replay
	// that runs out of room starts again, so the first record must reset the survey.
	before(g *graph.Graph, record *statement.Record)
	after(g *graph.Graph, o opened, result governor.Result) error
	// end sees the graph of the whole log, once all of that is verified.
	end(g *graph.Graph) error
}

// A Report says what an audit verified; after an error, up to that point.
type Report struct {
	Store   statement.Digest `json:"store_id"`
	Project string           `json:"project"`
	// FirstAdmins are where all trust starts. Nothing in the log vouches for
	// them: compare them, or the store's id, with what you know.
	FirstAdmins []Founder        `json:"first_admins"`
	Records     uint64           `json:"records"`
	Root        statement.Digest `json:"root"`
	Signatures  uint64           `json:"signatures"`
	// Began and Ended are the times of the first record and of the last.
	Began time.Time `json:"began,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	// Unpinned counts the last records that no later signature and no given
	// checkpoint covers. Their unsigned parts could be changed unnoticed.
	Unpinned uint64 `json:"unpinned"`
	// Restores are the positions at which records may have been lost.
	Restores []uint64 `json:"restores"`
	// ClockSetBack lists up to ten records whose time is well before that of the
	// one before, as rules 1 allowed, and as in a reset of the log's time. Keys that
	// had expired would work again there.
	ClockSetBack []uint64 `json:"clock_set_back"`
	// GraphCompared is set once a stored graph was found equal to the log's.
	GraphCompared bool `json:"graph_compared"`
}

// A Founder is an admin whom the first record enrols.
type Founder struct {
	Account statement.AccountID     `json:"account"`
	Keys    []statement.Fingerprint `json:"keys"`
}

// count adds a record that was accepted.
func (r *Report) count(g *graph.Graph, o opened, root statement.Digest) {
	r.Records, r.Root, r.Unpinned = r.Records+1, root, r.Unpinned+1
	if o.record.Time.Before(r.Ended.Add(-statement.ClockSkew)) && len(r.ClockSetBack) < 10 {
		r.ClockSetBack = append(r.ClockSetBack, o.record.Seq)
	}
	r.Ended = o.record.Time
	switch {
	case o.signed != nil:
		r.Signatures++
		r.pin(o.signed.Voucher().Statement().Head.Size)
	case o.record.Observation.Restore != nil:
		r.Restores = append(r.Restores, o.record.Seq)
	case o.record.Observation.Genesis != nil:
		r.Store, r.Project, r.Began = root, g.Settings().Project, o.record.Time
		for admin := range g.Humans(statement.RoleAdmin) {
			founder := Founder{Account: admin.ID}
			for key := range g.KeysOf(admin.ID) {
				founder.Keys = append(founder.Keys, key.Fingerprint)
			}
			r.FirstAdmins = append(r.FirstAdmins, founder)
		}
	}
}

func (r *Report) pin(size uint64) { r.Unpinned = min(r.Unpinned, r.Records-size) }

const checkpointHint = "check that the checkpoint is this store's; if so, keep both as evidence and restore from a sound backup"

// checkCheckpoints compares the head that a replay has reached with those given.
func (r *replay) checkCheckpoints(head statement.Head) error {
	for _, c := range r.options.Checkpoints {
		switch {
		case head.Size == 1 && c.Store != head.Root:
			return fault.New(ErrTampered, checkpointHint, "the checkpoint is of the store %s, and this log is of %s: it is another store's, or forged from the start", c.Store, head.Root)
		case head.Size == c.Size && c.Root != head.Root:
			return fault.New(ErrTampered, checkpointHint, "the first %d records are not those of the checkpoint: history was rewritten", c.Size)
		}
	}
	return nil
}

// conclude checks what can only be known at the end of the log.
func (r *replay) conclude(ctx context.Context) error {
	if r.report.Records == 0 {
		return fault.New(ErrTampered, "check that it is the right file", "the log is empty")
	}
	for _, c := range r.options.Checkpoints {
		if c.Size > r.report.Records {
			return fault.New(ErrTampered, checkpointHint, "the checkpoint has %d records, and the log only %d: it was cut short or rolled back", c.Size, r.report.Records)
		}
		r.report.pin(c.Size)
	}
	if r.options.Survey == nil {
		return nil
	}
	return r.store.View(ctx, func(tx *storage.Tx) error { return r.options.Survey.surveyor().end(graph.New(tx, &r.cache)) })
}
