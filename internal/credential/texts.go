package credential

import (
	"cmp"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file looks at the texts that are no part of a command.

// InBody is InRequest for all of a body but the request that it makes or speaks of.
// A vote's subject is passed over, since the log has it already.
func InBody(body statement.Body) error {
	switch {
	case body.Change != nil && !body.Change.NotSecret:
		return cmp.Or(inReason(body.Change.Reason), inChanges(body.Change.Changes))
	case body.Vote != nil:
		return refuseWith(reword, "the comment", inText(body.Vote.Comment))
	case body.Ingest != nil:
		return inSession(body.Ingest.Session)
	case body.Negotiate != nil:
		return cmp.Or(inSession(body.Negotiate.Session), refuseWith(reword, "the offer", inText(body.Negotiate.Offer)))
	}
	return nil
}

// InGenesis is InRequest for a store's first record.
func InGenesis(genesis statement.Genesis) error {
	return cmp.Or(refuseWith(rename, "the project's name", inText(genesis.Project)), inChanges(genesis.Changes))
}

// Withhold returns the text of a run's error, or a note in its place if it seems to hold
// a credential. A refusal would leave the run's outcome out of the log.
func Withhold(failure string) string {
	if found := inText(failure); found != "" {
		return "left out, as it seems to hold " + found
	}
	return failure
}

// InLine reports whether a line for a shell seems to hold a credential.
func InLine(line string) bool {
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line))
	return inText(line) != "" || len(words) > 0 && inArguments(words[0], words[1:], 0) != nil
}

func inReason(reason string) error {
	return refuseWith(reword+", or add --not-secret where a command takes it", "the reason", inText(reason))
}

func inSession(name string) error { return refuseWith(rename, "the session's name", inText(name)) }

func inNotes(notes *statement.Notes) error {
	if notes == nil {
		return nil
	}
	for _, attachment := range notes.Attachments {
		if found := inText(attachment.Name); found != "" {
			return refuseWith(takeOut, "the name of an attachment", found)
		}
	}
	return refuseWith(takeOut, "the name of the branch", inText(notes.Branch))
}

func inChanges(changes []statement.Change) error {
	for i := range changes {
		if err := inChange(&changes[i]); err != nil {
			return &statement.ChangeError{Index: i, Err: err}
		}
	}
	return nil
}

// inChange looks only at what a change brings in, so that nothing keeps an admin from
// suspending, revoking or removing what the log has already. A message repeats an id only once that has passed.
func inChange(c *statement.Change) error {
	in := func(where, text string) error { return refuseWith(takeOutOfChange, where, inText(text)) }
	switch {
	case c.Op == statement.PutAccount:
		return cmp.Or(in("an account's id", string(c.Account)), in("the name of "+string(c.Account), c.Name))
	case c.Op == statement.GrantRole:
		return in("a role", c.Role)
	case c.Op == statement.AddKey:
		return in("a key's comment", c.Key)
	case c.Op == statement.PutPolicy:
		return cmp.Or(in("a policy's id", string(c.Policy)), in("the policy "+string(c.Policy), c.Cedar))
	case c.Op == statement.SetSetting:
		return in("a setting's value", c.Value)
	case c.Entry != nil:
		return cmp.Or(in("an entry's name", c.Entry.Name), fault.Wrapf(InEntry(*c.Entry), "the entry %s", c.Entry.Name))
	}
	return nil
}
