package vqx

import "fmt"

// Code names a reason for refusing input. Test for one with errors.Is.
type Code string

// Error returns the code itself, such as "VQX_BEACON".
func (c Code) Error() string { return string(c) }

// Faults of a frame as a whole, in the order they are checked.
const (
	ErrDigest    Code = "VQX_DIGEST"     // the expected dictionary is not this package's
	ErrMode      Code = "VQX_MODE"       // the mode is missing, unknown or not agreed
	ErrBeacon    Code = "VQX_BEACON"     // a bootstrap frame lacks the beacon
	ErrTruncated Code = "VQX_TRUNCATED"  // the frame ends inside its header
	ErrFrameSize Code = "VQX_FRAME_SIZE" // the payload, or the text that holds it, is too long
	ErrVersion   Code = "VQX_VERSION"    // the version is not 0.3
	ErrFlags     Code = "VQX_FLAGS"      // a flag bit is set
)

// Faults inside a payload. The leftmost faulty operation is reported.
const (
	ErrTruncatedMacro Code = "VQX_TRUNCATED_MACRO" // the input ends inside a macro operation
	ErrLocalEmpty     Code = "VQX_LOCAL_EMPTY"     // a definition has no body
	ErrLocalSlot      Code = "VQX_LOCAL_SLOT"      // a definition names no valid slot
	ErrLocalContent   Code = "VQX_LOCAL_CONTENT"   // a macro operation or slot stands where only a token can
	ErrLocalUndefined Code = "VQX_LOCAL_UNDEF"     // a reference names an unbound slot
	ErrLocalDirect    Code = "VQX_LOCAL_DIRECT"    // a slot appears outside a macro operation
	ErrExpansionLimit Code = "VQX_EXPANSION_LIMIT" // the payload yields too many tokens
)

// Faults in text.
const (
	ErrUnknownName Code = "VQX_UNKNOWN_NAME" // no token has the name
	ErrNonPUA      Code = "VQX_NON_PUA"      // a character is outside U+E000-U+E0FF
	ErrHex         Code = "VQX_HEX"          // the text is not whole hex bytes
)

// Codes of this package's own, for cases the reference codec has none for.
const (
	ErrNegotiation Code = "VQX_NEGOTIATION" // malformed capabilities, or macros that were not agreed
	ErrForm        Code = "VQX_FORM"        // the form is not bin, hex or pua
)

// Error describes refused input.
type Error struct {
	Code Code
	// Offset counts bytes from the start of the input, a frame's header
	// included, or elements when the input is a list of tokens or names. It
	// points at the faulty byte, at the start of a macro operation that is cut
	// short or expands too far, and is 0 when a setting is at fault.
	Offset int
	Cause  string // what is wrong
	Hint   string // what to do next
}

// Error returns the code, offset, cause and next step on one line.
func (e *Error) Error() string {
	return fmt.Sprintf("%s at offset %d: %s; %s", e.Code, e.Offset, e.Cause, e.Hint)
}

// Unwrap returns the [Code].
func (e *Error) Unwrap() error { return e.Code }

func refuse(code Code, offset int, hint, causeFormat string, args ...any) error {
	return &Error{Code: code, Offset: offset, Cause: fmt.Sprintf(causeFormat, args...), Hint: hint}
}
