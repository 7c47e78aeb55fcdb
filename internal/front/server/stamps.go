package server

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strconv"
	"strings"
	"sync"
	"time"
)

// What a stamp is for. One that was issued for one purpose is worthless for the other.
const (
	forChallenge = "challenge"
	forToken     = "token"
)

// stamps issues and reads challenges and tokens. Each is its own content with an HMAC, so
// the server keeps nothing for it. On a server of its own the secret is only in memory,
// and a restart ends them all.
type stamps struct {
	// macs holds HMACs that are keyed with the secret, since keying one costs more than using it.
	macs  *sync.Pool
	now   func() time.Time
	spent *spentChallenges
}

// spentChallenges are in two generations, each of which outlasts a challenge.
type spentChallenges struct {
	mutex          sync.Mutex
	since          time.Time
	newer, earlier map[string]bool
}

func newSecret() []byte { return []byte(rand.Text() + rand.Text()) }

func newStamps(secret []byte, now func() time.Time) stamps {
	return stamps{&sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}, now, new(spentChallenges)}
}

func (s stamps) mac(content string) string {
	mac := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	mac.Reset()
	mac.Write([]byte(content))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s stamps) issue(purpose, subject string, life time.Duration) (text string, expires time.Time) {
	expires = s.now().Add(life).Truncate(time.Second)
	content := strings.Join([]string{purpose, hex.EncodeToString([]byte(subject)), strconv.FormatInt(expires.Unix(), 10), rand.Text()}, ".")
	return s.mac(content) + "." + content, expires
}

// A stamp is the content of one that this server issued. Any other has the zero value.
type stamp struct {
	purpose, subject string
	expires          int64
}

func (s stamps) open(text string) stamp {
	mac, content, _ := strings.Cut(text, ".")
	fields := strings.Split(content, ".")
	if !hmac.Equal([]byte(mac), []byte(s.mac(content))) || len(fields) != 4 {
		return stamp{}
	}
	subject, _ := hex.DecodeString(fields[1])
	expires, _ := strconv.ParseInt(fields[2], 10, 64)
	return stamp{fields[0], string(subject), expires}
}

// goodFor reports whether a stamp was issued for a purpose, and has not expired.
func (s stamps) goodFor(purpose string, opened stamp) bool {
	return opened.purpose == purpose && s.now().Unix() < opened.expires
}

// spend reports whether this is a challenge's first use.
func (s stamps) spend(challenge string) bool {
	spent := s.spent
	spent.mutex.Lock()
	defer spent.mutex.Unlock()
	if now := s.now(); now.Sub(spent.since) > ChallengeLife {
		spent.since, spent.newer, spent.earlier = now, map[string]bool{}, spent.newer
	}
	if spent.newer[challenge] || spent.earlier[challenge] {
		return false
	}
	spent.newer[challenge] = true
	return true
}
