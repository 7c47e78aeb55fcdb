package tray

import (
	"context"
	"fmt"
	"strings"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

const (
	// mostAsked bounds the accounts that the rules are asked about, and mostNamed
	// those that are named for one answer.
	mostAsked = 1000
	mostNamed = 5
)

// signatureAllows says what would follow from signing an entry. It asks the rules,
// as if the entry were trusted already.
func signatureAllows(ctx context.Context, k *kernel.Client, key *validation.KeyFile, entry statement.Entry, format tray.Format) (string, error) {
	signer, err := k.Holder(ctx, validation.Fingerprint(key.PublicKey()))
	if err != nil {
		return "", err
	}
	trust, err := k.Trust(ctx, entry)
	switch {
	case err != nil:
		return "", err
	case format == tray.FormatZQK && (signer.NotSigner != "" || trust.State == validation.TrustRevoked):
		return "ZQK's own tray to run it, and nothing in kgov", nil
	case signer.NotSigner != "":
		return "", tray.NotTrustedError(entry.Name, validation.Trust{State: validation.TrustNotSigner, Reason: string(signer.Account.ID) + " " + signer.NotSigner})
	case trust.State == validation.TrustRevoked:
		return "nothing: " + trust.Reason, nil
	}
	request, err := tray.Open(k).WithContext(ctx).Request(entry, nil, "")
	if err != nil {
		return "", err
	}
	accounts, err := k.ListAccounts(ctx, "", mostAsked)
	if err != nil {
		return "", err
	}
	questions := []kernel.Question{{Account: statement.Guest, Request: request}}
	for _, account := range accounts {
		if account.Status == graph.Active {
			questions = append(questions, kernel.Question{Account: account.ID, Request: request})
		}
	}
	decisions, err := k.WhatIf(ctx, []statement.Change{{Op: statement.AdoptEntry, Entry: &entry}}, questions)
	if err != nil {
		return "", err
	}
	run := "to run exactly this with no approval"
	if entry.Run == statement.RunUnconfined {
		run = "to run this with no approval, on whatever code is in the workspace"
	}
	// The guest is allowed only what no policy holds up for anyone.
	if decisions[0].Allowed() && k.Workspace().Server != "" {
		return "every account " + run, nil // a server has no guest
	}
	if decisions[0].Allowed() {
		return "anyone, even with no key, " + run, nil
	}
	// The adoption only stood in for the signature.
	allows := strings.ReplaceAll(byAnswer(questions[1:], decisions[1:], run), validation.AdoptedReason, "it is signed")
	if len(accounts) == mostAsked {
		allows += fmt.Sprintf(" (of the first %d accounts)", mostAsked)
	}
	return allows, nil
}

// byAnswer says who gets which answer, and why the first of them does.
func byAnswer(questions []kernel.Question, decisions []kernel.Decision, run string) string {
	var parts []string
	for _, verdict := range []statement.Verdict{statement.Allow, statement.NeedsApproval, statement.Deny} {
		var distinct []kernel.Decision
		who := map[string][]statement.AccountID{}
		for i, decision := range decisions {
			if decision.Verdict != verdict {
				continue
			}
			needs := needsOf(decision)
			if who[needs] == nil {
				distinct = append(distinct, decision)
			}
			who[needs] = append(who[needs], questions[i].Account)
		}
		for _, decision := range distinct {
			parts = append(parts, answerFor(someOf(who[needsOf(decision)]), decision, run))
		}
	}
	return strings.Join(parts, "; ")
}

func answerFor(who string, decision kernel.Decision, run string) string {
	switch decision.Verdict {
	case statement.Allow:
		return who + " " + run
	case statement.NeedsApproval:
		return who + " to run it after " + needsOf(decision) + ", each time (" + decision.Reason + ")"
	}
	return "nothing for " + who + " (" + decision.Reason + ")"
}

func needsOf(decision kernel.Decision) string {
	var needs []string
	for _, need := range decision.Approvals {
		needs = append(needs, text.Count(need.Need, "approval")+" from "+need.Role)
	}
	return strings.Join(needs, " and ")
}

func someOf(ids []statement.AccountID) string {
	if len(ids) > mostNamed {
		return fmt.Sprintf("%s and %d more", text.Join(ids[:mostNamed]), len(ids)-mostNamed)
	}
	return text.Join(ids)
}
