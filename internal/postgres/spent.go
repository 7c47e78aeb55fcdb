package postgres

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"sync"
	"time"
)

// No seal shows that a row was deleted, or that an old one was put back. So each server also
// remembers what works only once or has ended, and tells the others.

// clockMargin is how far servers' clocks may differ before one forgets too soon.
const clockMargin = time.Minute

// spent has tags, each with the time at which what it stands for is no good anyway.
type spent struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func (s *spent) has(tag []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, has := s.until[string(tag)]
	return has
}

// add reports whether a tag is new.
func (s *spent) add(tag []byte, until time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, had := s.until[string(tag)]
	if !had {
		s.until[string(tag)] = until
	}
	return !had
}

func (s *spent) forgetOld() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return time.Since(until) > clockMargin })
}

// withTime puts a time before some content.
func withTime(t time.Time, content []byte) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(t.UnixMilli())), content...)
}

// cutTime undoes withTime. Its input has been decrypted, and so is whole.
func cutTime(timed []byte) (t time.Time, content []byte) {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(timed))), timed[8:]
}

// tellSpent is a transaction of its own: PostgreSQL commits those that notify one at a time, and
// one that also wrote a row would keep appends waiting for its disk.
func (d *DB) tellSpent(ctx context.Context, s *sealer, tag []byte, until time.Time) error {
	_, err := d.exec(ctx, notifyQuery, topicSpent, base64.StdEncoding.EncodeToString(s.encrypt(withTime(until, tag), forSpent)))
	return err
}

// hearSpent passes over what is not genuine, since the logs of other schemas notify here too.
func (d *DB) hearSpent(message string) {
	s := d.joined.Load()
	sealed, err := base64.StdEncoding.DecodeString(message)
	if s == nil || err != nil {
		return
	}
	if timed, genuine := s.decrypt(sealed, forSpent); genuine {
		until, tag := cutTime(timed)
		d.spent.add(tag, until)
	}
}
