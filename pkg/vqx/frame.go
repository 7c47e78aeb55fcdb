package vqx

const (
	versionOffset = len(Beacon)
	flagsOffset   = versionOffset + 1
)

// Payload checks frame's header and size and returns the rest, unexamined and
// sharing frame's memory. Most callers want [Codec.Decode].
func (c Codec) Payload(frame []byte) ([]byte, error) {
	start, err := c.payloadStart(frame)
	if err != nil {
		return nil, err
	}
	return frame[start:], nil
}

// payloadStart runs the frame checks in the order that peers expect.
func (c *Codec) payloadStart(frame []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	limit := c.Limits.frameSize()
	if c.Mode == Compact {
		if len(frame) > limit {
			return 0, c.Limits.frameTooLong(limit, len(frame))
		}
		return 0, nil
	}
	switch {
	case !HasBeacon(frame):
		return 0, refuse(ErrBeacon, beaconBytesMatched(frame),
			"send a bootstrap header, or negotiate compact mode and name it",
			"the frame does not start with the beacon % X", Beacon)
	case len(frame) < HeaderSize:
		return 0, refuse(ErrTruncated, len(frame), "send the whole frame again",
			"the frame ends inside its %d-byte header", HeaderSize)
	case len(frame)-HeaderSize > limit:
		return 0, c.Limits.frameTooLong(HeaderSize+limit, len(frame)-HeaderSize)
	case frame[versionOffset] != VersionByte:
		return 0, refuse(ErrVersion, versionOffset, "send VQX 0.3, version byte 03",
			"version byte %02X is not supported", frame[versionOffset])
	case frame[flagsOffset] != 0:
		return 0, refuse(ErrFlags, flagsOffset, "send flags 00",
			"the flags are %02X and VQX 0.3 defines none", frame[flagsOffset])
	}
	return HeaderSize, nil
}

func beaconBytesMatched(frame []byte) int {
	n := 0
	for n < len(frame) && n < len(Beacon) && frame[n] == Beacon[n] {
		n++
	}
	return n
}

func (c *Codec) appendHeader(dst []byte) []byte {
	if c.Mode == Bootstrap {
		dst = append(append(dst, Beacon...), VersionByte, 0)
	}
	return dst
}
