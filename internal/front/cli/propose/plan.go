package propose

import (
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// ShownChanges is the longest change set that is printed when nobody is asked
// to confirm it.
const ShownChanges = 1000

// DiffFile returns the changes that would make the store agree with a governance file.
func DiffFile(s *session.Session, name string, prune bool) (set *govfile.ChangeSet, err error) {
	var overview kernel.Overview
	err = s.While("reading "+text.Line(input.ShownName(name)), func() error {
		file, err := input.ReadGovernance(name)
		if err != nil {
			return err
		}
		k, err := s.Client()
		if err != nil {
			return err
		}
		set, err = file.Diff(s.Ctx, k, prune)
		if err == nil {
			overview, err = k.Overview(s.Ctx)
		}
		return err
	})
	if err == nil {
		NoteDropped(s, overview.Settings, set.Changes()...)
	}
	return set, err
}

// CheckNames catches the paths and patterns in changes that only the workspace shows to be
// mistaken. The store, k, is nil if there is none yet.
func CheckNames(s *session.Session, k *kernel.Client, w workspace.Workspace, changes []statement.Change) (err error) {
	for _, change := range changes {
		switch {
		case change.Op == statement.PutPolicy:
			err = checkPaths(s, k, w, change)
		case change.Op == statement.SetSetting && (change.Name == "private" || change.Name == "volatile"):
			err = checkPatterns(s, k, w, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Plan works out what some changes would do, and writes nothing.
func Plan(s *session.Session, k *kernel.Client, changes []statement.Change) (plan kernel.Plan, err error) {
	if err := CheckNames(s, k, k.Workspace(), changes); err != nil {
		return plan, err
	}
	err = s.While("planning "+text.Count(len(changes), "change"), func() (err error) {
		plan, err = present.NewPlan(s.Ctx, k, changes, 0)
		return err
	})
	return plan, err
}

type planResult struct {
	Changes []statement.Change `json:"changes"`
	kernel.Plan
}

// PrintPlan prints the plan as the command's result.
func PrintPlan(s *session.Session, k *kernel.Client, changes []statement.Change) error {
	plan, err := Plan(s, k, changes)
	if err != nil {
		return err
	}
	return s.Emit(planResult{changes, plan}, func() { Show(s, s.Out, present.Plan(plan, changes)) })
}

// AfterReview is for changes that the command line does not spell out: it
// shows the plan and asks first.
func AfterReview(s *session.Session, k *kernel.Client, changes []statement.Change) error {
	if len(changes) == 0 || s.Prepare || s.Yes && len(changes) > ShownChanges {
		if err := CheckNames(s, k, k.Workspace(), changes); err != nil {
			return err
		}
		return SendChanges(s, k, changes, 0)
	}
	plan, err := Plan(s, k, changes)
	if err != nil {
		return err
	}
	if len(plan.Diffs) == 0 {
		return SendChanges(s, k, nil, 0)
	}
	Show(s, s.Err, present.Plan(plan, changes))
	if err := s.Confirm("Sign " + text.Count(len(changes), "change") + "?"); err != nil {
		return err
	}
	return SendChanges(s, k, changes, plan.Base)
}
