// Package fault builds kgov's errors: a cause in words, a kind that callers
// test with errors.Is, and a hint that names the next step.
package fault

import (
	"strings"

	"github.com/cockroachdb/errors"
)

// kinded answers to its kind without repeating the kind's text. errors.Mark
// does the same, but the standard library's errors.Is cannot see its marks.
type kinded struct {
	cause error
	kind  error
}

func (e *kinded) Error() string        { return e.cause.Error() }
func (e *kinded) Unwrap() error        { return e.cause }
func (e *kinded) Is(target error) bool { return target == e.kind }

// New returns an error of the given kind. An empty hint adds none.
func New(kind error, hint, format string, args ...any) error {
	return As(kind, hint, errors.NewWithDepthf(1, format, args...))
}

// As gives an existing error a kind and, unless it is empty, a hint.
func As(kind error, hint string, cause error) error {
	var err error = &kinded{cause: cause, kind: kind}
	if hint != "" {
		err = errors.WithHint(err, hint)
	}
	return err
}

// Hint returns the next steps attached to err, one to a line.
func Hint(err error) string {
	return strings.Join(errors.GetAllHints(err), "\n")
}
