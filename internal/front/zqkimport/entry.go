package zqkimport

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

// A Fate is what a request to run a tray entry would get after the import.
type Fate struct {
	Name        string `json:"name"`
	CommandLine string `json:"command_line"`
	BuiltIn     bool   `json:"built_in"`
	// Adopt is set if this import adopts the entry.
	Adopt   bool              `json:"adopt"`
	Verdict statement.Verdict `json:"decision"`
	Reason  string            `json:"reason"`
}

// A candidate is a tray entry as it would run here.
type candidate struct {
	tray.Entry
	request kernel.Request
	// unrunnable is why there is no request, if there is none.
	unrunnable error
	// verified is set if ZQK's tray would accept its signature.
	verified bool
}

// readTray does the hashing and verifying, which must not hold up the store.
func readTray(k *kernel.Client, key *validation.PublicKey) ([]candidate, error) {
	t := tray.Open(k)
	manifest, err := t.Load()
	if err != nil {
		return nil, err
	}
	candidates := make([]candidate, len(manifest.Entries))
	for i, entry := range manifest.Entries {
		c := candidate{Entry: entry}
		c.request, c.unrunnable = t.Request(entry.Entry, nil, "")
		c.verified = key != nil && validation.VerifyP256(*key, zqk.SignedBytes(entry.Name, entry.Argv), entry.Signature)
		candidates[i] = c
	}
	return candidates, nil
}

func (im *Import) addEntries(ctx context.Context, store *kernel.Client, candidates []candidate, keyStands bool) error {
	for _, c := range candidates {
		fate := Fate{Name: c.Name, CommandLine: present.CommandLine(c.Entry.Entry), BuiltIn: c.BuiltIn}
		if c.unrunnable != nil {
			fate.Verdict, fate.Reason = statement.Deny, c.unrunnable.Error()
		} else if c.Signature != "" {
			trust, err := store.Trust(ctx, c.request.Command.Entry)
			if err != nil {
				return err
			}
			known, err := store.EntryNamed(ctx, c.Name)
			if err != nil {
				return err
			}
			known.Revoked = known.Revoked || trust.State == validation.TrustRevoked
			fate.Adopt = !trust.Trusted() && im.offer(c, known, keyStands)
			if fate.Adopt {
				older, err := tray.Open(store).Superseded(ctx, c.request.Command.Entry)
				if err != nil {
					return err
				}
				im.add(older...)
			}
		}
		im.Entries = append(im.Entries, fate)
	}
	if slices.ContainsFunc(im.Entries, func(f Fate) bool { return f.Adopt }) {
		im.warnf("whoever can write the workspace can make a ZQK signature, so read each adopted entry: unless a policy or a safeguard says otherwise, anyone can then run it with no approval")
	}
	return nil
}

// offer adds the adoption of a signed entry, or says why not.
func (im *Import) offer(c candidate, known kernel.NamedEntry, keyStands bool) bool {
	entry := c.request.Command.Entry
	var why string
	switch {
	case known.Revoked:
		why = "the admins revoked it, or another entry of that name"
	case !c.verified:
		why = "its signature does not verify under auditor.pub"
	case !keyStands:
		why = "auditor.pub, which signed it, is left out"
	case !entry.PlainZQK():
		why = "a ZQK signature covers only name and argv, and there is more to this entry"
	case credential.InEntry(entry) != nil:
		why = "it seems to hold a credential, which the log would keep; if it holds none, run `kgov tray adopt " + c.Name + " --not-secret`"
	}
	if why != "" {
		im.leaveOut("entry "+c.Name, tray.ManifestPath, why)
		return false
	}
	entry.SignedBy, entry.Signature = "", ""
	im.add(statement.Change{Op: statement.AdoptEntry, Entry: &entry})
	if known.Permit != "" {
		im.warnf("the entry %s then counts as Command::%q, which %s permits", c.Name, c.Name, known.Permit)
	}
	for _, pin := range c.request.Command.Pins {
		im.warnf("the entry %s names %s, whose content its adoption does not cover", c.Name, text.Word(pin.Path))
	}
	return true
}

// foretell decides each entry as if the changes had been applied.
func (im *Import) foretell(ctx context.Context, k *kernel.Client, candidates []candidate, as statement.AccountID) error {
	changes := im.Changes
	if as == "" { // not the guest, who is denied whatever needs a ticket
		as = statement.AccountID("ACC-" + rand.Text())
		changes = slices.Concat(changes, zqk.Account{ID: as, Active: true}.Changes())
	}
	var questions []kernel.Question
	var fates []*Fate
	for i, c := range candidates {
		if c.unrunnable == nil {
			questions, fates = append(questions, kernel.Question{Account: as, Request: c.request}), append(fates, &im.Entries[i])
		}
	}
	decisions, err := k.WhatIf(ctx, changes, questions)
	if err != nil {
		return err
	}
	for i, decision := range decisions {
		fates[i].Verdict, fates[i].Reason = decision.Verdict, decision.Reason
	}
	return nil
}
