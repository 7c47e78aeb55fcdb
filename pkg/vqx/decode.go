package vqx

import "slices"

// Decode appends the tokens of frame to dst, with local macros expanded, and
// returns the extended slice. It allocates only if dst lacks room.
//
// table holds the macros of the peer that sent frame, and receives the frame's
// definitions. With a nil table they last until the end of the frame.
//
// A refused frame returns dst as it was given and an [*Error], and leaves the
// table unchanged.
func (c Codec) Decode(dst []Token, frame []byte, table *Table) ([]Token, error) {
	pos, err := c.payloadStart(frame)
	if err != nil {
		return dst, err
	}
	var staged staging
	out, maxLen := dst, len(dst)+c.Limits.expandedSize()
	for pos < len(frame) {
		switch op := Token(frame[pos]); {
		case op.isGlobal() || op == LOCAL_TABLE_HASH:
			if len(out) == maxLen {
				return dst, c.Limits.expandsTooFar(pos)
			}
			if len(out) == cap(out) {
				out = slices.Grow(out, min(len(frame)-pos, maxLen-len(out)))
			}
			out = append(out, op)
			run := copyGlobal(out[len(out):min(cap(out), maxLen)], frame[pos+1:])
			out = out[:len(out)+run]
			pos += 1 + run

		case op.isSlot():
			return dst, bareSlot(op, pos)

		case c.NoMacros:
			return dst, refuse(ErrNegotiation, pos, `send plain tokens, or negotiate "dynamic_macros": true`,
				"%v is used but local macros were not agreed", op)

		case op == DEFINE_LOCAL:
			slot, body, err := parseBinding(frame, pos, pos+1)
			if err != nil {
				return dst, err
			}
			staged.bind(slot, pos+defineHeaderSize)
			pos += defineHeaderSize + len(body)

		case op == REF_LOCAL:
			body, err := resolveRef(frame, pos, &staged, table)
			if err != nil {
				return dst, err
			}
			end := len(out) + len(body)
			if end > maxLen {
				return dst, c.Limits.expandsTooFar(pos)
			}
			out = slices.Grow(out, len(body))[:end]
			copyGlobal(out[end-len(body):], body)
			pos += refSize

		default: // CLEAR_LOCAL
			staged.clear()
			pos++
		}
	}
	if table != nil {
		staged.commit(frame, table)
	}
	return out, nil
}

// resolveRef returns the body that the REF_LOCAL at frame[pos] stands for.
func resolveRef(frame []byte, pos int, staged *staging, table *Table) ([]byte, error) {
	if pos+refSize > len(frame) {
		return nil, refuse(ErrTruncatedMacro, pos, "send the whole frame again", "REF_LOCAL has no slot after it")
	}
	body := staged.body(Token(frame[pos+1]), frame, table)
	if len(body) == 0 {
		return nil, refuse(ErrLocalUndefined, pos+1, "define it in this session with DEFINE_LOCAL (DC) first",
			"slot %02X is not defined", frame[pos+1])
	}
	return body, nil
}
