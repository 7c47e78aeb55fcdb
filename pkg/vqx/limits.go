package vqx

import "cmp"

const (
	// MaxFrameSize is the longest payload, in bytes. The header is not counted.
	MaxFrameSize = 65535
	// MaxExpandedSize is the most tokens that one frame may decode to.
	MaxExpandedSize = 65535
	// MaxMacroSize is the most tokens in one local macro.
	MaxMacroSize = 255
	// SlotCount is the number of local macros that a table can hold.
	SlotCount = 32
	// MaxTextSize is the most bytes of hex or PUA text read for one frame. It
	// leaves room for the loosest sensible layout yet ends endless white space.
	MaxTextSize = 1 << 20
	// MaxCapabilitiesSize is the longest negotiation object, in bytes.
	MaxCapabilitiesSize = 4096
)

// Limits lowers the size limits. A zero field means the protocol's maximum.
type Limits struct {
	FrameSize    uint16 // payload bytes
	ExpandedSize uint16 // tokens after macro expansion
}

func (l Limits) frameSize() int    { return int(cmp.Or(l.FrameSize, MaxFrameSize)) }
func (l Limits) expandedSize() int { return int(cmp.Or(l.ExpandedSize, MaxExpandedSize)) }

func (l Limits) frameTooLong(offset, size int) error {
	return refuse(ErrFrameSize, offset, "split the message over several frames",
		"the payload has %d bytes and the limit is %d", size, l.frameSize())
}

func (l Limits) expandsTooFar(offset int) error {
	return refuse(ErrExpansionLimit, offset, "split the message over several frames",
		"the message has more than %d tokens", l.expandedSize())
}
