package vqx

import "strings"

// What two peers must have in common.
const (
	Protocol = "VQX"
	Version  = "0.3"
	// DictionarySHA256 identifies the published lexicon. It covers that file's
	// prose too, so it cannot be derived from this package's table.
	DictionarySHA256 = "09519315f013f7f70bd11ae5604dea3c4d2c19bc071da26f519bf7f51014b537"
	// GrammarSHA256 identifies the published grammar.
	GrammarSHA256 = "a2b3eaa854a9d94544476c50071794e996bebe39611da414cbee12264b41057d"
)

// The parts of a bootstrap header: beacon, version, then a flags byte of zero.
const (
	Beacon      = "\xD3\xA7\x5C\xE1\x9B\x02"
	VersionByte = 0x03
	HeaderSize  = len(Beacon) + 2
)

func checkDictionary(digest string, offset int) error {
	if !strings.EqualFold(digest, DictionarySHA256) {
		return refuse(ErrDigest, offset, "both peers must use dictionary "+DictionarySHA256,
			"dictionary %.64q is not the VQX 0.3 lexicon", digest)
	}
	return nil
}
