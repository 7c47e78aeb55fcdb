package hook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The exit codes that every client reads alike.
const (
	// Blocks stops a call, provided that there is text on standard error.
	Blocks = 2
	// Warns is for after a call, where Blocks would hide its result from the model.
	Warns = 1
)

// Silence returns what to print when the hook has nothing to say. It never says "allow",
// which would skip the client's own rules.
func (c Client) Silence() string { return c.silence }

// Denial returns what to print beside the words of a refusal, which go to standard error.
func (c Client) Denial(words string) string {
	if c.denial == nil {
		return ""
	}
	encoded, _ := json.Marshal(c.denial(words), json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // any text encodes
	return string(encoded) + "\n"
}

const (
	notRun   = "kgov: this call was not run: "
	noDetour = "do not try to get the same result another way"
	// maxProse keeps a long comment from flooding the model's context.
	maxProse = 2000
)

// Refusal tells the agent why its call was not made, and what to do next.
func Refusal(d kernel.Decision, root string) string {
	reason := text.Clip(text.ProseLine(d.Reason), maxProse)
	switch {
	case d.Verdict == statement.NeedsApproval && d.Ticket != "" && d.Cause != statement.CauseCap:
		return fmt.Sprintf("kgov: this call needs approval, and was not run: %s\n  ticket: %s\n"+
			"  next: tell your user to run `kgov ticket approve %s` in their own terminal, in %s. Once they have, make exactly the same call again. "+
			"Until then, change no file that it uses, and %s\n", reason, d.Ticket, d.Ticket.Short(), text.Word(root), noDetour)
	case d.Status == statement.Rejected:
		return fmt.Sprintf("kgov: this call was rejected, and was not run: %s\n  ticket: %s\n  next: heed the comment, if there is one, or ask your user; %s\n", reason, d.Ticket, noDetour)
	case d.Cause == statement.CauseStale:
		return fmt.Sprintf("kgov: this call was not run: %s\n  next: make the same call again\n", reason)
	case d.Verdict == statement.Deny:
		return fmt.Sprintf("kgov: this call is denied, and was not run: %s\n  next: tell your user what you wanted and why; %s\n%s", reason, noDetour, forUser(d.Next))
	}
	return fmt.Sprintf("kgov: this call was not run, for now: %s\n  next: tell your user; %s\n%s", reason, noDetour, forUser(d.Next))
}

// Failure is Refusal for a call that could not be decided.
func Failure(err error) string {
	cause := notRun + text.Clip(text.Line(err.Error()), maxProse) + "\n"
	switch {
	case errors.Is(err, credential.ErrFound):
		return cause + "  next: keep the secret out of the call: use a variable or a file that holds it already, or ask your user to run this\n"
	case errors.Is(err, kernel.ErrMalformed):
		return cause + "  next: correct the call, or tell your user\n" + forUser(kernel.Hint(err))
	}
	return cause + "  next: tell your user; do not try to repair kgov, and " + noDetour + "\n" + forUser(kernel.Hint(err))
}

const forUserLabel = "  for your user: "

func forUser(hint string) (lines string) {
	for line := range strings.Lines(hint) {
		lines += forUserLabel + text.Line(strings.TrimSpace(line)) + "\n"
	}
	return lines
}
