package vqx

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
)

// Table holds the local macros that one peer has defined in one session. Never
// use it for another peer's frames, or from two goroutines while it may change.
//
// The zero value is empty. A Table is 8 KB without pointers: assignment makes
// an independent copy with no allocation, and == compares contents.
type Table struct {
	slots [SlotCount]macro
}

// macro is a slot's contents. Bytes past length stay zero, for == to work.
type macro struct {
	length uint8
	body   [MaxMacroSize]byte
}

// Clone returns an independent copy. That of a nil table is empty.
func (t *Table) Clone() *Table {
	if t == nil {
		return new(Table)
	}
	clone := *t
	return &clone
}

// Len returns the number of bound slots.
func (t *Table) Len() int {
	n := 0
	for range t.bindings() {
		n++
	}
	return n
}

// Lookup returns a copy of the tokens bound to slot.
func (t *Table) Lookup(slot Token) (body []Token, ok bool) {
	stored := t.body(slot)
	if len(stored) == 0 {
		return nil, false
	}
	body = make([]Token, len(stored))
	copyGlobal(body, stored)
	return body, true
}

// Hash returns the lower-case hex SHA-256 of the table's binary form. Peers
// compare it to learn whether their tables agree.
func (t *Table) Hash() string {
	sum := sha256.Sum256(t.binary())
	return hex.EncodeToString(sum[:])
}

// MarshalBinary returns "slot, length, body" for each bound slot in ascending
// order; for an empty table, no bytes. It never fails.
func (t *Table) MarshalBinary() ([]byte, error) { return t.binary(), nil }

// UnmarshalBinary replaces the table with a saved one. It accepts exactly what
// MarshalBinary can write, and on error leaves the table as it was.
func (t *Table) UnmarshalBinary(data []byte) error {
	var restored Table
	var previous Token
	for pos := 0; pos < len(data); {
		slot, body, err := parseBinding(data, pos, pos)
		if err != nil {
			return err
		}
		if slot <= previous {
			return refuse(ErrLocalSlot, pos, "the saved table is damaged, so start a new session",
				"slot %02X follows slot %02X", byte(slot), byte(previous))
		}
		restored.bind(slot, body)
		previous = slot
		pos += 2 + len(body)
	}
	*t = restored
	return nil
}

func (t *Table) binary() []byte {
	data := []byte{}
	for slot, body := range t.bindings() {
		data = append(append(data, byte(slot), byte(len(body))), body...)
	}
	return data
}

// bindings yields the bound slots in ascending order.
func (t *Table) bindings() iter.Seq2[Token, []byte] {
	return func(yield func(Token, []byte) bool) {
		for i := range Token(SlotCount) {
			if body := t.body(LOCAL_00 + i); len(body) > 0 && !yield(LOCAL_00+i, body) {
				return
			}
		}
	}
}

// body is empty if slot is unbound or is no slot at all.
func (t *Table) body(slot Token) []byte {
	if t == nil || !slot.isSlot() {
		return nil
	}
	m := &t.slots[slot-LOCAL_00]
	return m.body[:m.length]
}

func (t *Table) bind(slot Token, body []byte) {
	m := &t.slots[slot-LOCAL_00]
	*m = macro{length: uint8(len(body))}
	copy(m.body[:], body)
}
