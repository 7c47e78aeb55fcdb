package setup

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// StatusCommand builds "kgov status".
func StatusCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "status", Short: "Show where the store is, who you are, and what waits", Example: "kgov status",
		Run: s.WithClient(func(k *kernel.Client, _ []string) error { return status(s, k) }),
	})
}

type statusResult struct {
	Root       string              `json:"root"`
	Roots      []string            `json:"roots"`
	DB         string              `json:"db"`
	Copy       bool                `json:"copy,omitzero"`
	Store      statement.Digest    `json:"store_id"`
	Project    string              `json:"project"`
	LogSize    uint64              `json:"log_size"`
	Quorum     int                 `json:"quorum"`
	QuorumLost bool                `json:"quorum_lost,omitzero"`
	Fallback   graph.Fallback      `json:"fallback"`
	Account    statement.AccountID `json:"account,omitempty"`
	Open       int                 `json:"open_tickets"`
	Awaiting   int                 `json:"awaiting_you"`
	AheadAt    time.Time           `json:"log_ahead_at,omitzero"`
}

func status(s *session.Session, k *kernel.Client) error {
	overview, err := k.Overview(s.Ctx)
	if err != nil {
		return err
	}
	w, settings := k.Workspace(), overview.Settings
	r := statusResult{
		Root: w.Root, Roots: w.Roots, DB: w.Name(), Store: overview.Checkpoint.Store, LogSize: overview.Checkpoint.Size,
		Project: settings.Project, Quorum: settings.Quorum, Fallback: settings.Fallback, AheadAt: overview.AheadAt,
	}
	if s.Inside() {
		r.DB = "outside the sandbox"
	}
	r.Copy, err = s.IsCopy(k)
	if err != nil {
		return err
	}
	r.Open, err = countTickets(s, k, kernel.TicketFilter{Open: true})
	if err != nil {
		return err
	}
	if governance, err := k.Governance(s.Ctx, kernel.Selection{}); err == nil { // an agent is not told
		r.QuorumLost = governance.QuorumLost
	}
	you := "nobody: no key is named, so requests are the guest's"
	r.Account, err = s.WhoAmI(k)
	if err != nil {
		you = "unknown: " + err.Error()
	} else if r.Account != "" {
		you = string(r.Account)
		if s.Inside() {
			you += " (in a sandbox, whose broker holds the key)"
		} else if s.Key == "" && w.Server != "" {
			you += " (by the key from link, which only reads; requests need --key)"
		} else if s.Key == "" {
			you += " (by the key from init; requests without --key are the guest's)"
		}
		if member, err := k.Member(s.Ctx, r.Account); err == nil && member.Status == graph.Suspended {
			you += "; suspended, until an admin runs `kgov account resume " + string(r.Account) + "`"
		}
		waiting, err := present.Waiting(s.Ctx, k, r.Account)
		if err != nil {
			return err
		}
		r.Awaiting = len(waiting)
	}
	return s.Emit(r, func() {
		var f present.Fields
		f.Add("Project", present.Strong, text.Line(r.Project))
		f.Add("Workspace", present.Plain, text.Line(r.Root))
		f.Add("Store", present.Plain, text.Line(r.DB))
		if r.Copy {
			f.Add("Copy", present.Warning, "this file is a server's copy of a log in a database, and may be behind it",
				"to decide or write, go through a server with --db URL")
		}
		f.Add("Store id", present.Plain, string(r.Store))
		f.Add("Log", present.Plain, text.Count(r.LogSize, "record"))
		f.Add("Rules", present.Plain, fmt.Sprintf("quorum %d, fallback %s", r.Quorum, r.Fallback))
		if r.QuorumLost {
			f.Add("Quorum", present.Warning, kernel.QuorumLost)
		}
		f.Add("You", present.Plain, you)
		f.Add("Tickets", present.Plain, fmt.Sprintf("%d open, %d waiting for your vote", r.Open, r.Awaiting))
		if !r.AheadAt.IsZero() {
			f.Add("Clock", present.Warning, "is behind the log, whose time stands still at "+present.Time(r.AheadAt)+"; nothing expires meanwhile",
				"correct the clock; if it is right, the admins run `kgov db reset-clock`")
		}
		s.Out.Fields(f)
		if r.Awaiting > 0 && !r.Copy {
			s.Err.Sayf("  next: `kgov ticket review`")
		}
	})
}

func countTickets(s *session.Session, k *kernel.Client, filter kernel.TicketFilter) (n int, err error) {
	for _, err = range k.Tickets(s.Ctx, filter) {
		n++
	}
	return n, err
}
