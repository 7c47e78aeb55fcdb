package vqx

import (
	"bytes"
	"slices"
)

const (
	// historySize is how many tokens back the compressor looks for repeats, and
	// how long a macro must go unused before its slot is taken. The second rule
	// keeps more than 32 recurring phrases from evicting each other for ever.
	historySize = 4096
	// shortestMacro is the shortest body that is longer than a reference.
	shortestMacro = refSize + 1
	// maxRepeats bounds the search in very repetitive input.
	maxRepeats = 16
)

// Compressor encodes the messages of one session and chooses local macros for
// them. It defines one when doing so earlier would by now have paid off, so a
// single frame may grow while the session shrinks. Its output is deterministic.
//
// The receiver must accept every frame, in order. If one is lost or refused,
// continue with a new Compressor made from the table that the receiver has.
// A Compressor is not safe for concurrent use.
type Compressor struct {
	codec   Codec
	macros  macroUse
	history []byte // the last tokens sent
}

// macroUse is a table with what is needed to choose a slot in it.
type macroUse struct {
	table    Table
	clock    int64            // tokens sent so far
	lastUsed [SlotCount]int64 // the clock at each slot's latest use
}

// NewCompressor returns a compressor for a receiver whose table equals table,
// which is copied. Pass nil for a new session.
func NewCompressor(codec Codec, table *Table) *Compressor {
	return &Compressor{codec: codec, macros: macroUse{table: *table.Clone()}}
}

// Table returns a copy of the table the receiver has after the frames so far.
func (c *Compressor) Table() *Table { return c.macros.table.Clone() }

// Encode appends to dst the session's next frame, which decodes to tokens. On
// error it returns dst as it was given and the compressor is unchanged.
func (c *Compressor) Encode(dst []byte, tokens []Token) ([]byte, error) {
	if c.codec.NoMacros {
		return c.codec.Encode(dst, tokens)
	}
	if err := c.codec.check(); err != nil {
		return dst, err
	}
	if err := checkMessage(tokens, c.codec.Limits); err != nil {
		return dst, err
	}
	text, start := appendTokens(c.history, tokens), len(c.history)
	macros := c.macros
	payload := macros.compress(text, start, true)
	limit := c.codec.Limits.frameSize()
	if len(payload) > limit {
		// Definitions must not cost a message its place in the frame.
		macros = c.macros
		payload = macros.compress(text, start, false)
	}
	if len(payload) > limit {
		return dst, c.codec.Limits.frameTooLong(min(limit, len(tokens)), len(payload))
	}
	dst, err := c.codec.Wrap(dst, payload, &c.macros.table)
	if err != nil {
		return dst, err
	}
	c.macros = macros
	c.history = append(c.history[:0], text[max(0, len(text)-historySize):]...)
	return dst, nil
}

// compress returns the payload for text[start:]. What precedes it is history.
func (m *macroUse) compress(text []byte, start int, mayDefine bool) []byte {
	var payload []byte
	for pos := start; pos < len(text); {
		rest := text[pos:]
		if slot, ok := m.spareSlot(); ok && mayDefine {
			if body := m.worthDefining(text[max(0, pos-historySize):pos], rest); len(body) > 0 {
				payload = append(append(payload, byte(DEFINE_LOCAL), byte(slot), byte(len(body))), body...)
				m.table.bind(slot, body)
				m.lastUsed[slot-LOCAL_00] = m.clock
			}
		}
		slot, covered := m.longestMacro(rest)
		if covered > 0 {
			payload = AppendRef(payload, slot)
			m.lastUsed[slot-LOCAL_00] = m.clock
		} else {
			payload, covered = append(payload, rest[0]), 1
		}
		pos += covered
		m.clock += int64(covered)
	}
	return payload
}

// spareSlot returns an unbound slot, or else the one longest out of use.
func (m *macroUse) spareSlot() (slot Token, ok bool) {
	oldest := 0
	for i := range m.table.slots {
		if m.table.slots[i].length == 0 {
			return LOCAL_00 + Token(i), true
		}
		if m.lastUsed[i] < m.lastUsed[oldest] {
			oldest = i
		}
	}
	return LOCAL_00 + Token(oldest), m.clock-m.lastUsed[oldest] > historySize
}

// longestMacro finds the macro that replaces the most of the start of text.
func (m *macroUse) longestMacro(text []byte) (slot Token, covered int) {
	for candidate, body := range m.table.bindings() {
		if len(body) >= shortestMacro && len(body) > covered && bytes.HasPrefix(text, body) {
			slot, covered = candidate, len(body)
		}
	}
	return slot, covered
}

// worthDefining returns the prefix of text that would have saved the most bytes
// in history as a macro, provided that is more than its definition costs.
func (m *macroUse) worthDefining(history, text []byte) []byte {
	// A longer macro would be used in place of the new one.
	_, covered := m.longestMacro(text)
	lengths := repeatLengths(history, text)
	slices.Sort(lengths)
	best, bestSaving := 0, 0
	for i, length := range lengths {
		if length <= covered || i > 0 && length == lengths[i-1] {
			continue
		}
		uses := 1 + len(lengths) - i // this one, and each repeat at least as long
		saving := uses*(m.encodedSize(text[:length])-refSize) - (defineHeaderSize + length)
		if saving > bestSaving {
			best, bestSaving = length, saving
		}
	}
	return text[:best]
}

// encodedSize is the bytes that text takes with the macros defined so far.
func (m *macroUse) encodedSize(text []byte) int {
	size := 0
	for len(text) > 0 {
		if _, covered := m.longestMacro(text); covered > 0 {
			size, text = size+refSize, text[covered:]
		} else {
			size, text = size+1, text[1:]
		}
	}
	return size
}

// repeatLengths returns, for places where history holds the start of text, how
// many tokens of it could go in a macro.
func repeatLengths(history, text []byte) []int {
	if len(text) < shortestMacro {
		return nil
	}
	var lengths []int
	for range maxRepeats {
		at := bytes.Index(history, text[:shortestMacro])
		if at < 0 {
			break
		}
		history = history[at:]
		n, longest := 0, min(len(history), len(text), MaxMacroSize)
		for n < longest && history[n] == text[n] && Token(text[n]).isGlobal() {
			n++
		}
		lengths = append(lengths, n)
		history = history[max(n, 1):]
	}
	return lengths
}
