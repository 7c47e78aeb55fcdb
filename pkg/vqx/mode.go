package vqx

import "bytes"

// Mode says how a payload is framed. There is no default and no automatic
// mode: guessing would let a damaged beacon bypass the version check.
type Mode string

const (
	// Bootstrap frames start with a header and need no prior agreement.
	Bootstrap Mode = "bootstrap"
	// Compact frames are a bare payload, for peers that have negotiated.
	Compact Mode = "compact"
)

// ParseMode returns the mode named "bootstrap" or "compact".
func ParseMode(name string) (Mode, error) {
	if err := Mode(name).check(0); err != nil {
		return "", err
	}
	return Mode(name), nil
}

func (m Mode) check(offset int) error {
	if m == Bootstrap || m == Compact {
		return nil
	}
	return refuse(ErrMode, offset, `name "bootstrap" or "compact"`, "%.40q is not a mode", string(m))
}

// HasBeacon reports whether data starts like a bootstrap frame of any version.
// It is for discovery: the answer authenticates nobody, and false does not mean
// that data is a compact frame.
func HasBeacon(data []byte) bool { return bytes.HasPrefix(data, []byte(Beacon)) }
