package kernel

import (
	"errors"

	"github.com/zqk-governance/kgov/internal/advice"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// The kinds of error, for errors.Is. Package storage has those of the file.
var (
	// ErrMalformed means that input has the wrong shape.
	ErrMalformed = statement.ErrMalformed
	// ErrInvalid means that a signature is not that of an active account.
	ErrInvalid = validation.ErrInvalid
	// ErrRefused means that the rules do not let this account say this.
	ErrRefused = governor.ErrRefused
	// ErrCapped is the ErrRefused of a statement that only a cap holds back. The same
	// statement may pass later.
	ErrCapped = governor.ErrCapped
	// ErrNotFound means that a ticket, account, key, policy or record is unknown.
	ErrNotFound = governor.ErrNotFound
	// ErrUnchanged means that all of a change set is true already.
	ErrUnchanged = governor.ErrUnchanged
	// ErrDuplicate means that the log already holds the statement.
	ErrDuplicate = governor.ErrDuplicate
	// ErrUnbound is the ErrRefused of a command that needs a ticket, and was not bound for one.
	ErrUnbound = governor.ErrUnbound
	// ErrNotStored means that a file was never stored, or has been purged.
	ErrNotStored = filetree.ErrMissing
	// ErrFollows means that a store's file is a copy of a log in a database, and cannot do this by itself.
	ErrFollows = errors.New("store follows a database")
	// ErrTampered means that an audit found something that the log does not explain.
	ErrTampered = errors.New("audit failed")
)

// Hint returns the next step that an error suggests, or "".
func Hint(err error) string { return advice.Hint(err) }

// AtCap returns an ErrCapped as the decision that it amounts to.
func AtCap(err error) Decision {
	return Decision{Verdict: statement.NotYet, Cause: statement.CauseCap, Reason: err.Error(), Next: Hint(err)}
}

// A NotAllowedError is how Gate reports a decision other than allow.
type NotAllowedError struct{ Decision Decision }

func (e *NotAllowedError) Error() string {
	switch e.Decision.Verdict {
	case statement.NeedsApproval:
		return "needs approval: " + e.Decision.Reason
	case statement.NotYet:
		return "not yet: " + e.Decision.Reason
	}
	return "denied: " + e.Decision.Reason
}

// ErrorHint names the next step.
func (e *NotAllowedError) ErrorHint() string { return e.Decision.Next }
