// Package exit holds the exit codes, and the errors that lead to them.
package exit

import (
	"errors"
	"fmt"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The exit codes. The last two are sysexits.h's "try again" and "not permitted".
const (
	Error         = 1
	Usage         = 2
	NeedsApproval = 75
	Denied        = 77
)

// A Code ends the command with a code, when all has been said already.
type Code int

func (e Code) Error() string { return fmt.Sprintf("exit %d", int(e)) }

// ErrUsage is the kind of error that a wrong command line causes.
var ErrUsage = errors.New("usage")

// Usagef returns an error of the kind ErrUsage.
func Usagef(format string, args ...any) error { return fault.New(ErrUsage, "", format, args...) }

// For returns nil for an allowed request, and otherwise its exit code.
func For(decision kernel.Decision) error {
	switch decision.Verdict {
	case statement.Allow:
		return nil
	case statement.NeedsApproval, statement.NotYet:
		return Code(NeedsApproval)
	}
	return Code(Denied)
}
