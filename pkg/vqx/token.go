package vqx

import "sync"

// Token is one entry of the lexicon. Its value is its byte on the wire.
type Token byte

// Class is the part of the lexicon a token belongs to.
type Class string

// The classes, in the order of their token ids.
const (
	ClassFraming    Class = "framing"
	ClassRole       Class = "role"
	ClassSpeechAct  Class = "speech_act"
	ClassAction     Class = "action"
	ClassTarget     Class = "target"
	ClassState      Class = "state"
	ClassData       Class = "data"
	ClassLogic      Class = "logic"
	ClassTemporal   Class = "temporal"
	ClassEpistemic  Class = "epistemic"
	ClassMacro      Class = "macro"
	ClassConstraint Class = "constraint"
	ClassTrust      Class = "trust"
	ClassFault      Class = "fault"
	ClassLocal      Class = "local"
)

var classByHighNibble = [16]Class{
	ClassFraming, ClassRole, ClassSpeechAct, ClassAction,
	ClassTarget, ClassState, ClassData, ClassLogic,
	ClassTemporal, ClassEpistemic, ClassMacro, ClassConstraint,
	ClassTrust, ClassFault, ClassLocal, ClassLocal,
}

var tokensByName = sync.OnceValue(func() map[string]Token {
	tokens := make(map[string]Token, len(tokenNames))
	for id, name := range tokenNames {
		tokens[name] = Token(id)
	}
	return tokens
})

// String returns the token's name, such as "GLYPH_ONLY".
func (t Token) String() string { return tokenNames[t] }

// Class returns the token's class.
func (t Token) Class() Class {
	// The macro operations borrow the last four ids of the fault row.
	if DEFINE_LOCAL <= t && t <= LOCAL_TABLE_HASH {
		return ClassMacro
	}
	return classByHighNibble[t>>4]
}

// AuthRequired reports whether the lexicon flags t as needing the host's
// authorization. False does not mean that t is permitted.
func (t Token) AuthRequired() bool { return t == EXECUTE || t == INSTALL }

// IsAct reports whether t says what a unit does: a speech act, or REQUEST or
// CANCEL, which the lexicon files under framing.
func (t Token) IsAct() bool { return t.Class() == ClassSpeechAct || t == REQUEST || t == CANCEL }

// isGlobal reports whether t may be part of a macro body.
func (t Token) isGlobal() bool { return t < DEFINE_LOCAL }

func (t Token) isSlot() bool { return t >= LOCAL_00 }

// MarshalText returns the name, so that tokens appear by name in JSON.
func (t Token) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is [ParseToken]. For untrusted JSON, read a []string and call
// [ParseTokens]: into a []Token, encoding/json also takes base64 and nulls.
func (t *Token) UnmarshalText(name []byte) error {
	token, err := ParseToken(string(name))
	if err == nil {
		*t = token
	}
	return err
}

// ParseToken returns the token with exactly this name.
func ParseToken(name string) (Token, error) {
	token, ok := tokensByName()[name]
	if !ok {
		return 0, unknownName(name, 0)
	}
	return token, nil
}

// ParseTokens looks up each name. An error's offset is the index of the name.
func ParseTokens(names []string) ([]Token, error) {
	tokens := make([]Token, len(names))
	for i, name := range names {
		token, ok := tokensByName()[name]
		if !ok {
			return nil, unknownName(name, i)
		}
		tokens[i] = token
	}
	return tokens, nil
}

// Names returns the name of each token.
func Names(tokens []Token) []string {
	names := make([]string, len(tokens))
	for i, token := range tokens {
		names[i] = token.String()
	}
	return names
}

func unknownName(name string, index int) error {
	return refuse(ErrUnknownName, index, "use an upper-case name from the lexicon, such as REQUEST",
		"no token is named %.40q", name)
}
