package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
)

// A LineError places a fault in a policy's own text.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

func (r *Rule) errorAt(err error) error { return &LineError{r.cedar.Position().Line, err} }

// syntaxError finds the line, which cedar-go gives only inside its message.
func syntaxError(source string, err error) error {
	message := strings.TrimPrefix(err.Error(), "parser error: ")
	before, after, _ := strings.Cut(message, "<input>:")
	var line, column int
	if n, _ := fmt.Sscanf(after, "%d:%d", &line, &column); n != 2 {
		return remedy.To(remedy.ShowSchema).Attach(errors.New(message))
	}
	_, cause, _ := strings.Cut(after, " ")
	if before != "" {
		cause = "syntax error at " + cause
	}
	lines := strings.Split(strings.TrimRight(source, " \t\r\n"), "\n")
	line = max(1, min(line, len(lines)))
	var next string
	switch {
	case strings.HasSuffix(cause, "want ;"):
		cause, next = "a statement does not end with a semicolon", "put ; after its last bracket, on this line or before it"
	case strings.ContainsAny(lines[line-1], "“”‘’"):
		next = `use straight double quotes (")`
	case strings.HasSuffix(cause, "expected string") && strings.Contains(lines[line-1], "@"):
		next = `an annotation's value is in double quotes, as in @approvals("2")`
	default:
		return &LineError{line, remedy.To(remedy.ShowSchema).Attach(errors.New(cause))}
	}
	return &LineError{line, fault.WithHint(errors.New(cause), next)}
}
