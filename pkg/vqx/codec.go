package vqx

// Codec holds the terms on which frames are read and written. It has no state,
// so goroutines may share one. Only Mode is required.
type Codec struct {
	Mode   Mode
	Limits Limits
	// Dictionary, if set, is the lexicon digest the peer expects, in either
	// case. Every call fails unless it is [DictionarySHA256].
	Dictionary string
	// NoMacros refuses DEFINE_LOCAL, REF_LOCAL and CLEAR_LOCAL, for sessions
	// that did not agree on them.
	NoMacros bool
}

func (c *Codec) check() error {
	if c.Dictionary != "" && c.Dictionary != DictionarySHA256 {
		if err := checkDictionary(c.Dictionary, 0); err != nil {
			return err
		}
	}
	return c.Mode.check(0)
}
