package vqx

import (
	"fmt"
	"slices"
)

// Message is a frame's tokens grouped by meaning.
type Message struct {
	// Units, joined with SEP, give back the tokens: empty units are kept, and
	// only a message without tokens has none.
	Units []Unit `json:"units"`
	// AuthorizationRequired lists every occurrence of a token for which
	// [Token.AuthRequired] is true.
	AuthorizationRequired []Token     `json:"authorization_required"`
	ExecutionAuthority    NoAuthority `json:"execution_authority"`
}

// Unit is the tokens between two SEPs. Each is in Tokens and in exactly one
// other field, and every field keeps their order.
type Unit struct {
	Tokens      []Token `json:"tokens"`
	Acts        []Token `json:"acts,omitempty"` // see [Token.IsAct]; typically one
	Roles       []Token `json:"roles,omitempty"`
	Actions     []Token `json:"actions,omitempty"`
	Targets     []Token `json:"targets,omitempty"`
	Constraints []Token `json:"constraints,omitempty"`
	Macros      []Token `json:"macros,omitempty"`
	// Other holds every remaining class. NOT and IF land here, so read it
	// before concluding anything from the fields above.
	Other []Token `json:"other,omitempty"`
}

// Act returns the unit's act. It reports false if there is none, or if there
// are several, as in REQUEST followed by CANCEL.
func (u Unit) Act() (act Token, ok bool) {
	if len(u.Acts) != 1 {
		return 0, false
	}
	return u.Acts[0], true
}

// NoAuthority is the authority a message confers. The type has a single value,
// which prints as "none".
type NoAuthority struct{}

// String returns "none".
func (NoAuthority) String() string { return "none" }

// MarshalText returns "none".
func (a NoAuthority) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText accepts only "none".
func (a *NoAuthority) UnmarshalText(text []byte) error {
	if string(text) != a.String() {
		return fmt.Errorf(`a VQX message cannot have execution authority %.40q; use "none"`, text)
	}
	return nil
}

// Interpret groups decoded tokens. Any order is valid, so it cannot fail. The
// result shares no memory with tokens, whose buffer may be reused.
func Interpret(tokens []Token) Message {
	message := Message{Units: []Unit{}, AuthorizationRequired: []Token{}}
	if len(tokens) == 0 {
		return message
	}
	for _, token := range tokens {
		if token.AuthRequired() {
			message.AuthorizationRequired = append(message.AuthorizationRequired, token)
		}
	}
	rest := slices.Clone(tokens)
	for end := slices.Index(rest, SEP); end >= 0; end = slices.Index(rest, SEP) {
		message.Units = append(message.Units, newUnit(rest[:end:end]))
		rest = rest[end+1:]
	}
	message.Units = append(message.Units, newUnit(rest))
	return message
}

func newUnit(tokens []Token) Unit {
	unit := Unit{Tokens: tokens}
	for _, token := range tokens {
		field := unit.fieldFor(token)
		*field = append(*field, token)
	}
	return unit
}

func (u *Unit) fieldFor(token Token) *[]Token {
	if token.IsAct() {
		return &u.Acts
	}
	switch token.Class() {
	case ClassRole:
		return &u.Roles
	case ClassAction:
		return &u.Actions
	case ClassTarget:
		return &u.Targets
	case ClassConstraint:
		return &u.Constraints
	case ClassMacro:
		return &u.Macros
	default:
		return &u.Other
	}
}
