package present

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Terms says exactly what a lasting approval of a request would allow.
func Terms(subject statement.Subject, terms statement.Lasting) []string {
	lines := []string{fmt.Sprintf("%s may do this %s, for %s from its approval", subject.Account, howOften(terms.Uses), graph.Seconds(terms.Seconds))}
	lines = append(lines, freedoms(subject.Request, terms.AnyArgs, terms.AnyContent)...)
	return append(lines, "each use is decided by policy and logged; another approver's narrower terms win")
}

func howOften(uses int) string {
	switch uses {
	case 0:
		return "any number of times"
	case 1:
		return "once"
	}
	return fmt.Sprintf("up to %d times", uses)
}

// freedoms says what may differ from one use to the next.
func freedoms(r *statement.Request, anyArgs, anyContent bool) (lines []string) {
	switch {
	case !anyArgs && r.Command == nil:
		lines = append(lines, "only with these parameters")
	case !anyArgs:
		lines = append(lines, "only with these arguments")
	case r.Command == nil:
		lines = append(lines, "with these parameters and ANY FURTHER ones")
	default:
		lines = append(lines, "with ANY FURTHER ARGUMENTS after "+text.Words(r.OwnWords()))
		if slices.Contains(r.Command.Effects, statement.EffectWrites) {
			lines = append(lines, "which may name OTHER FILES for it to change or remove")
		}
	}
	switch {
	case r.Command == nil && anyContent:
		lines = append(lines, "with ANY INPUT, unread; that takes the admins' quorum")
	case anyContent:
		lines = append(lines, "on ANY FILES AND INPUT, unread, so on code that nobody has seen; that takes the admins' quorum")
	case r.Command != nil && r.Command.Bound != nil && r.Command.Bound.Whole:
		lines = append(lines, "only while the whole workspace and its input stay as they are")
	case r.Command != nil:
		lines = append(lines, "only while its files and input stay as they are")
	case len(r.Inputs) > 0:
		lines = append(lines, "only with this input")
	}
	if anyArgs || anyContent {
		lines = append(lines, "never with a wider reach, and "+effectsLimit(statement.Subject{Request: r}.Scope().Effects))
	}
	return lines
}

func effectsLimit(effects []statement.Effect) string {
	if len(effects) == 0 {
		return "with no effect that kgov knows of"
	}
	return "with no effect but " + text.Join(effects)
}

// briefTerms fits a vote's terms on its line.
func briefTerms(terms *statement.Lasting) string {
	if terms == nil {
		return ""
	}
	parts := []string{"for " + graph.Seconds(terms.Seconds).String()}
	if terms.Uses > 0 {
		parts = append(parts, text.Count(terms.Uses, "use"))
	}
	if terms.AnyArgs {
		parts = append(parts, "any further arguments")
	}
	if terms.AnyContent {
		parts = append(parts, "any contents")
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// lasting describes the terms that an open ticket's votes come to.
func (r Review) lasting() []string {
	if r.Lasting == nil || !r.Status.Open() || len(r.Votes) == 0 {
		return nil
	}
	var first []string
	if r.Lasts() {
		first = []string{"until " + Time(r.Lasting.Until)}
	}
	return slices.Concat(first, freedoms(r.Subject.Request, r.Lasting.AnyArgs, r.Lasting.AnyContent))
}

// Uses says how often a lasting ticket has been used and what is left of it, or "".
func Uses(t graph.Ticket, now time.Time) string {
	if t.Lasting == nil || t.Lasting.From.IsZero() {
		return ""
	}
	used := text.Count(t.Lasting.Used, "use")
	switch {
	case t.Status != statement.Approved:
		return used
	case t.Lasting.Uses == 0:
		return used + " so far, " + Span(t.Deadline().Sub(now)) + " left"
	}
	return fmt.Sprintf("%s so far, %d more and %s left", used, t.Lasting.Uses-t.Lasting.Used, Span(t.Deadline().Sub(now)))
}
