package propose

import (
	"slices"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Adoption proposes that the admins trust an entry. It shows the files that the entry
// pins, and stores them for the other admins to read. The further changes go with it.
func Adoption(s *session.Session, k *kernel.Client, pinned statement.Entry, files filetree.Source, further []statement.Change) error {
	changes := append([]statement.Change{{Op: statement.AdoptEntry, Entry: &pinned}}, further...)
	plan, err := Plan(s, k, changes)
	if err != nil {
		return err
	}
	proposal := s.Proposal(changes, 0)
	if len(plan.Diffs) == 0 {
		return SendChanges(s, k, nil, 0)
	}
	if s.Prepare {
		return PrintPrepared(s, k, statement.Body{Change: proposal})
	}
	Show(s, s.Err, slices.Concat(present.Plan(plan, changes), present.EntryFiles(pinned, files)))
	if err := s.Confirm("Sign " + text.Count(len(changes), "change") + "?"); err != nil {
		return err
	}
	proposal.Base = plan.Base
	budget := filetree.MaxChangedBytes
	for _, pin := range pinned.Pins {
		if content, err := files(pin.SHA256); err == nil && len(content) <= budget {
			proposal.Stored, budget = append(proposal.Stored, pin.SHA256), budget-len(content)
		}
	}
	key, err := s.PersonKey(k)
	if err != nil {
		return err
	}
	as, err := k.Asker(s.Ctx, key)
	if err != nil {
		return err
	}
	if err := k.Supply(s.Ctx, statement.Subject{Account: as, Proposal: proposal}, files); err != nil {
		return err
	}
	decision, err := k.Send(s.Ctx, key, statement.Body{Change: proposal})
	return ReportChange(s, decision, err)
}
