package vqx

import "slices"

// Encode appends to dst a frame that decodes to tokens, using no local macros.
// It refuses what could not come back from [Codec.Decode] on the same terms:
// too many tokens, a slot, DEFINE_LOCAL, REF_LOCAL or CLEAR_LOCAL. On error it
// returns dst as it was given.
func (c Codec) Encode(dst []byte, tokens []Token) ([]byte, error) {
	if err := c.check(); err != nil {
		return dst, err
	}
	if limit := c.Limits.frameSize(); len(tokens) > limit {
		return dst, c.Limits.frameTooLong(limit, len(tokens))
	}
	if err := checkMessage(tokens, c.Limits); err != nil {
		return dst, err
	}
	return appendTokens(c.appendHeader(dst), tokens), nil
}

// Wrap appends to dst a frame around a payload built by hand, for instance with
// [AppendDefine] and [AppendRef]. table is the sender's copy of the receiver's
// table, or nil. Wrap decodes the frame against it as the receiver will, so it
// refuses the same frames and keeps the two tables in step.
func (c Codec) Wrap(dst, payload []byte, table *Table) ([]byte, error) {
	// Built apart from dst, which may share memory with payload.
	frame := append(c.appendHeader(nil), payload...)
	if _, err := c.Decode(nil, frame, table); err != nil {
		return dst, err
	}
	return append(dst, frame...), nil
}

// checkMessage refuses tokens that no frame decodes to.
func checkMessage(tokens []Token, limits Limits) error {
	limit := limits.expandedSize()
	for i, token := range tokens {
		switch {
		case token.isSlot():
			return bareSlot(token, i)
		case !token.isGlobal() && token != LOCAL_TABLE_HASH:
			return refuse(ErrLocalContent, i, "leave it out and give the tokens that the macro stands for",
				"%v is a macro operation, not part of a message", token)
		case i == limit:
			return limits.expandsTooFar(i)
		}
	}
	return nil
}

func appendTokens(dst []byte, tokens []Token) []byte {
	dst = slices.Grow(dst, len(tokens))
	for _, token := range tokens {
		dst = append(dst, byte(token))
	}
	return dst
}
