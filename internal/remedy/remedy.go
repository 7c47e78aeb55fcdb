// Package remedy lets the rules say what would help, without knowing how any
// front end does it. Package advice puts a Remedy into words.
package remedy

import (
	"errors"
	"fmt"

	"github.com/zqk-governance/kgov/internal/fault"
)

// A Step is a kind of thing to do next. The zero Step is nothing.
type Step int

// The steps. A comment names what a Remedy's About holds, and then its Detail.
const (
	List Step = iota + 1 // "account", "key", "policy" or "ticket"
	ListAccounts
	ListTickets
	ListFingerprints
	ListKeyOwners
	ShowRecord // its position
	ShowPolicy // its id
	ShowSchema
	TestParameterFirst
	ShowVoters // a ticket
	ShowVotes  // a ticket
	ShowEnding // a ticket

	UseAccountKey
	MakeKey
	ReplaceKey
	EnrolKey
	GivePublicKey
	RevokeKeyFirst // its fingerprint
	UngrantFirst   // an account
	ResumeAccount  // its id
	AddAdminFirst
	AddApprover // a role

	AdoptEntry  // its name
	ReviewEntry // its name
	AskThroughTray
	CorrectPolicy    // its id
	WriteWholeNumber // a parameter
	PermitByPolicy
	PermitAddress // the address
	RemovePolicy

	ApproveAndAskAgain // a ticket
	SpendTicket
	SpendIfUnchanged
	AnotherAdminApproves // a ticket
	ApproverRejects      // a ticket
	VoteAgainst          // a ticket
	WithdrawTicket
	RaiseMaxLasting
	WaitForCap // a setting; when the hour ends

	SignStatement
	SignUnchanged
	SignWithPasskeyAgain
	VerifyAndPrepareAgain
	NameProject
	GiveCheckpoint
	GiveSessionAndSeq
	RaiseSeq
	ReuseSession
	NegotiateFirst
	AnotherAdminResetsClock

	// Steps is one past the last step.
	Steps
)

// A Remedy is a step, with what it is about.
type Remedy struct {
	Step          Step
	About, Detail string
}

// To returns the remedy of a step that is about nothing in particular.
func To(step Step) Remedy { return Remedy{Step: step} }

// For returns the remedy of a step that is about one thing.
func For[Name ~string](step Step, about Name) Remedy {
	return Remedy{Step: step, About: string(about)}
}

// Errorf returns an error of the given kind that this remedy would cure.
func (r Remedy) Errorf(kind error, format string, args ...any) error {
	return r.Attach(fault.As(kind, "", fmt.Errorf(format, args...)))
}

// Attach adds the remedy to an error.
func (r Remedy) Attach(err error) error { return &curable{err, r} }

// Of returns the remedy that an error carries, or the zero Remedy.
func Of(err error) Remedy {
	if found, ok := errors.AsType[*curable](err); ok {
		return found.remedy
	}
	return Remedy{}
}

type curable struct {
	error
	remedy Remedy
}

func (e *curable) Unwrap() error { return e.error }
