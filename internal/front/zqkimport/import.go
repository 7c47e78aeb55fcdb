// Package zqkimport fits what a ZQK workspace says to a store, as one change set.
//
// Agents can write the workspace, so an import only adds, and suspends. It never
// touches a person, and never undoes a suspension or a revocation.
package zqkimport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

// An Import is a change set with what its reviewer must know.
type Import struct {
	// Changes holds nothing that is true already.
	Changes []statement.Change `json:"changes"`
	// Entries are the tray's, each with its fate once the changes apply.
	Entries []Fate         `json:"entries"`
	LeftOut []zqk.Omission `json:"left_out"`
	// Warnings are what the changes would grant that a diff does not show.
	Warnings []string `json:"warnings"`
}

// Prepare works out the import of the kernel's workspace, and writes nothing.
// Fates are decided for the account as; if that is empty, for an agent with no role.
func Prepare(ctx context.Context, k *kernel.Client, as statement.AccountID) (*Import, error) {
	source, err := zqk.Read(k.Workspace().Root)
	if err != nil {
		return nil, err
	}
	key, err := auditorKey(source)
	if err != nil {
		return nil, err
	}
	entries, err := readTray(k, key)
	if err != nil {
		return nil, err
	}
	im := &Import{LeftOut: source.LeftOut}
	selection := kernel.Selection{Accounts: []statement.AccountID{zqk.Auditor}, AllPolicies: true}
	for _, account := range source.Accounts {
		selection.Accounts = append(selection.Accounts, account.ID)
	}
	stored, err := k.Governance(ctx, selection)
	if err != nil {
		return nil, err
	}
	policies, err := policiesByRole(stored.Policies)
	if err != nil {
		return nil, err
	}
	for _, account := range source.Accounts {
		account.Roles, err = im.withoutEndedRoles(ctx, k, stored, account)
		if err != nil {
			return nil, err
		}
		im.addAccount(stored, account, policies)
	}
	keyStands := false
	if key != nil {
		holder, err := k.Holder(ctx, validation.Fingerprint(key))
		if err != nil && !errors.Is(err, kernel.ErrInvalid) {
			return nil, err
		}
		keyStands = im.addAuditor(stored, *key, holder.Key, source.Accounts, k.Now())
	}
	if err := im.addEntries(ctx, k, entries, keyStands); err != nil {
		return nil, err
	}
	for _, path := range source.Edited {
		im.warnf("%s was edited after ZQK wrote it: its name is not its digest", path)
	}
	return im, im.foretell(ctx, k, entries, as)
}

// Reason returns the ticket's reason: the proposer's, and the warnings, so that
// the other admins see them too. The workspace decides how many there are, so a
// reason that cannot hold them all says that first.
func (im *Import) Reason(own string) string {
	all := strings.Join(im.Warnings, "; ")
	shown, cut := text.Clip(all, statement.MaxReasonBytes/8), ""
	if shown != all {
		cut = fmt.Sprintf("NOT ALL of its %d warnings fit here: read them with `kgov zqk import --dry-run` before you vote", len(im.Warnings))
	}
	return strings.Join(slices.DeleteFunc([]string{"import from .zqk", cut, own, shown}, func(part string) bool { return part == "" }), "; ")
}

func (im *Import) add(changes ...statement.Change) { im.Changes = append(im.Changes, changes...) }

func (im *Import) leaveOut(what, path, why string) {
	im.LeftOut = append(im.LeftOut, zqk.Omission{What: what, Path: path, Why: why})
}

func (im *Import) warnf(format string, args ...any) {
	im.Warnings = append(im.Warnings, fmt.Sprintf(format, args...))
}
