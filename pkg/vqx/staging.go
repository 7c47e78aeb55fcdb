package vqx

import "math/bits"

// staging records what a frame does to a table, to be applied only once the
// whole frame is accepted. It points into the frame, so nothing is copied early.
type staging struct {
	cleared bool
	bound   uint32            // one bit for each slot that the frame has bound
	bodyAt  [SlotCount]uint32 // where a bound slot's body starts in the frame
}

func (s *staging) bind(slot Token, bodyAt int) {
	s.bound |= 1 << (slot - LOCAL_00)
	s.bodyAt[slot-LOCAL_00] = uint32(bodyAt)
}

func (s *staging) clear() { s.cleared, s.bound = true, 0 }

// body returns what slot means at this point in the frame, or nothing.
func (s *staging) body(slot Token, frame []byte, table *Table) []byte {
	if slot.isSlot() && s.bound&(1<<(slot-LOCAL_00)) != 0 {
		at := s.bodyAt[slot-LOCAL_00]
		return frame[at : at+uint32(frame[at-1])]
	}
	if s.cleared {
		return nil
	}
	return table.body(slot)
}

func (s *staging) commit(frame []byte, table *Table) {
	if s.cleared {
		*table = Table{}
	}
	for rest := s.bound; rest != 0; rest &= rest - 1 {
		slot := LOCAL_00 + Token(bits.TrailingZeros32(rest))
		table.bind(slot, s.body(slot, frame, table))
	}
}
