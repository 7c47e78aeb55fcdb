package vqx

const (
	defineHeaderSize = 3 // DEFINE_LOCAL, slot, length
	refSize          = 2 // REF_LOCAL, slot
)

// AppendDefine appends to payload the operation that binds slot, one of
// LOCAL_00 to LOCAL_31, to body. It yields no tokens until [AppendRef] uses it.
// An error's offset counts from the start of the operation.
func AppendDefine(payload []byte, slot Token, body []Token) ([]byte, error) {
	if len(body) > MaxMacroSize {
		return payload, refuse(ErrLocalContent, defineHeaderSize+MaxMacroSize, "split it over several slots",
			"the macro has %d tokens and the limit is %d", len(body), MaxMacroSize)
	}
	extended := appendTokens(append(payload, byte(DEFINE_LOCAL), byte(slot), byte(len(body))), body)
	if _, _, err := parseBinding(extended[len(payload):], 0, 1); err != nil {
		return payload, err
	}
	return extended, nil
}

// AppendRef appends to payload a use of the macro in slot. [Codec.Wrap] checks
// that there is one.
func AppendRef(payload []byte, slot Token) []byte {
	return append(payload, byte(REF_LOCAL), byte(slot))
}

// AppendClear appends to payload the operation that unbinds every slot.
func AppendClear(payload []byte) []byte { return append(payload, byte(CLEAR_LOCAL)) }

// parseBinding reads "slot, length, body" at data[slotAt:], as found after
// DEFINE_LOCAL and in a saved table. Truncation is reported at start.
func parseBinding(data []byte, start, slotAt int) (slot Token, body []byte, err error) {
	lengthAt, bodyAt := slotAt+1, slotAt+2
	if bodyAt > len(data) {
		return 0, nil, refuse(ErrTruncatedMacro, start, "supply the whole definition",
			"the definition ends before its length byte")
	}
	slot, length := Token(data[slotAt]), int(data[lengthAt])
	switch {
	case length == 0:
		return 0, nil, refuse(ErrLocalEmpty, lengthAt, "give it at least one token", "the macro is empty")
	case bodyAt+length > len(data):
		return 0, nil, refuse(ErrTruncatedMacro, start, "supply the whole definition",
			"the definition announces %d tokens and has %d", length, len(data)-bodyAt)
	case !slot.isSlot():
		return 0, nil, refuse(ErrLocalSlot, slotAt, "use a slot from E0 to FF", "%02X is not a slot", byte(slot))
	}
	body = data[bodyAt : bodyAt+length]
	for i, b := range body {
		if !Token(b).isGlobal() {
			return 0, nil, refuse(ErrLocalContent, bodyAt+i, "use only tokens 00 to DB in a macro",
				"the macro contains %02X (%v)", b, Token(b))
		}
	}
	return slot, body, nil
}

func bareSlot(slot Token, offset int) error {
	return refuse(ErrLocalDirect, offset, "define the slot, then use it through REF_LOCAL (DD)",
		"slot %02X (%v) stands alone", byte(slot), slot)
}
