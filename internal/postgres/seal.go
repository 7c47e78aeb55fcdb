package postgres

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/internal/text"
)

// Whatever a server believes from the database, another server has sealed with their key: what
// anyone there may read has a tag (HMAC-SHA-256), and the rest is encrypted (AES-256-GCM). A seal
// holds only for its store, database, purpose and place. What has none only says how far things
// have got and whose turn it is: the head's counts, the leases, and whether a row is there.

// A purpose keeps one kind of seal from passing for another. The comments give each one's place.
type purpose string

const (
	forKeyCheck purpose = "key check"
	forRecord   purpose = "record"   // position, hash
	forFile     purpose = "file"     // digest, change, state
	forStopped  purpose = "stopped"  // cause
	forLeftTo   purpose = "left_to"  // the file's name for its leaving
	forAlias    purpose = "alias"    // the secret that it stands for
	forAgreed   purpose = "agreed"   // name
	forClaim    purpose = "claim"    // name
	forEnded    purpose = "ended"    // a claim's name
	forNote     purpose = "note"     // a claim's name
	forSpent    purpose = "spent"    // none
	forDuty     purpose = "duty"     // name
	forJob      purpose = "job"      // id, name
	forQuestion purpose = "question" // id
	forAnswer   purpose = "answer"   // the question's id, the server that answers
)

// An identity is what the head says of whose the database is.
type identity struct {
	store, database string
	// keyCheck tells a server that has another key from a database that was edited.
	keyCheck string
}

// A sealer has the keys of one database.
type sealer struct {
	identity
	tagKey, boxKey []byte
}

func newSealer(file KeyFile, store, database string) (*sealer, error) {
	key, err := file.read()
	if err != nil {
		return nil, err
	}
	derived, err := hkdf.Key(sha256.New, key, nil, string(spell("kgov servers 1", store, database)), 2*keyBytes)
	if err != nil {
		return nil, err
	}
	s := &sealer{tagKey: derived[:keyBytes], boxKey: derived[keyBytes:]}
	s.identity = identity{store, database, hex.EncodeToString(s.tag(forKeyCheck))}
	return s, nil
}

// spell gives each part its length, so that no two places are spelled alike.
func spell(p purpose, place ...string) (spelled []byte) {
	for _, part := range append([]string{string(p)}, place...) {
		spelled = append(binary.BigEndian.AppendUint64(spelled, uint64(len(part))), part...)
	}
	return spelled
}

func (s *sealer) tag(p purpose, place ...string) []byte {
	mac := hmac.New(sha256.New, s.tagKey)
	mac.Write(spell(p, place...))
	return mac.Sum(nil)
}

func (s *sealer) recordTag(position uint64, hash []byte) []byte {
	return s.tag(forRecord, strconv.FormatUint(position, 10), string(hash))
}

// fileTag leaves the content to its digest.
func (s *sealer) fileTag(file shared.Listed) []byte {
	place := []string{string(file.Digest), strconv.FormatUint(file.Change, 10), strconv.FormatInt(file.Unneeded, 10)}
	for _, holder := range file.Holders {
		place = append(place, string(holder))
	}
	return s.tag(forFile, place...)
}

// tagged returns a text that people can still read, with its tag before it.
func (s *sealer) tagged(p purpose, words string) string {
	return hex.EncodeToString(s.tag(p, words)) + " " + words
}

// untagged returns "" for a column that is null.
func (s *sealer) untagged(p purpose, column *string) (words string, genuine bool) {
	if column == nil {
		return "", true
	}
	_, words, _ = strings.Cut(*column, " ")
	return words, hmac.Equal([]byte(*column), []byte(s.tagged(p, words)))
}

// box has a key for each place, so that none comes near GCM's limit on random nonces.
// Its steps fail only for a key of the wrong length.
func (s *sealer) box(p purpose, place []string) cipher.AEAD {
	key, _ := hkdf.Expand(sha256.New, s.boxKey, string(spell(p, place...)), keyBytes)
	block, _ := aes.NewCipher(key)
	box, _ := cipher.NewGCMWithRandomNonce(block)
	return box
}

func (s *sealer) encrypt(content []byte, p purpose, place ...string) []byte {
	return s.box(p, place).Seal(nil, nil, content, nil)
}

func (s *sealer) decrypt(sealed []byte, p purpose, place ...string) (content []byte, genuine bool) {
	content, err := s.box(p, place).Open(nil, nil, sealed, nil)
	return content, err == nil
}

// recognize checks the key against the first head that is read, and each later head against that one.
func (d *DB) recognize(found identity) (*sealer, error) {
	if d.joined.Load() == nil {
		s, err := newSealer(d.key, found.store, found.database)
		if err != nil {
			return nil, err
		}
		if s.identity != found {
			return nil, fault.New(shared.ErrCannotJoin, "check --log; "+copyKeyHint,
				"the database was filled with another key than %s, or its head was edited", text.Word(string(d.key)))
		}
		d.joined.CompareAndSwap(nil, s)
	}
	s := d.joined.Load()
	if s.identity != found {
		return nil, fault.New(shared.ErrCannotJoin, "check the address of --log, and start the server again", "the database is no longer the one that this server joined")
	}
	return s, nil
}

// sealer reads the head if nothing has yet.
func (d *DB) sealer(ctx context.Context) (*sealer, error) {
	if d.joined.Load() == nil {
		if _, err := d.Head(ctx); err != nil {
			return nil, err
		}
	}
	return d.joined.Load(), nil
}

// edited is the error for a log that is not as its servers left it.
func edited(format string, args ...any) error {
	return fault.New(shared.ErrDiverged, "", "the database was edited: "+format, args...)
}

// logForged tells of a row beside the log that no server wrote there. No decision rests on such
// a row, so the servers go on without it.
func (d *DB) logForged(table string) {
	d.logger.Error("a row that no server wrote there was refused", "table", table, "next", "find out who can write the database")
}
