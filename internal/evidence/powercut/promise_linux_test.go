package powercut

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const storeName = "store.db"

var (
	// scratch are the files that kgov promises nothing of: drafts, locks and caches.
	scratch = regexp.MustCompile(`\.(tmp|migrating|lock|turnstile|tray)$|/tree-`)
	// oldStore is a file that a restore or a migration has put aside.
	oldStore = regexp.MustCompile(`\.(replaced|format-1)$`)
)

func fingerprint(name string) string { return ssh.FingerprintSHA256(kgovtest.Key(name).PublicKey()) }

func storeIn(files tree) string {
	for path := range files {
		if filepath.Base(path) == storeName {
			return path
		}
	}
	return ""
}

func zeroFreeLists(store []byte) {
	const flags, freelist = 8, 0x10
	for page := range slices.Chunk(store, os.Getpagesize()) {
		if len(page) > flags+2 && binary.NativeEndian.Uint16(page[flags:]) == freelist {
			clear(page)
		}
	}
}

// A state is what a disk holds that matters.
type state struct {
	// logs and stored have the records and the stored files' digests of the store and
	// of each copy of it. Files are the other files.
	logs, stored map[string][]string
	files        tree
	store        string
}

func (s state) records() []string { return s.logs[s.store] }

// stateOf is for a disk that is known to be sound. It reads copies, and leaves the home alone.
func (s *story) stateOf(files tree) state {
	folder := filepath.Join(s.t.TempDir(), "copy")
	files.writeTo(s.t, folder)
	found, err := s.readState(files, folder)
	require.NoError(s.t, err)
	return found
}

func (s *story) readState(files tree, folder string) (state, error) {
	found := state{map[string][]string{}, map[string][]string{}, tree{}, storeIn(files)}
	for path, content := range files {
		switch {
		case content == nil || scratch.MatchString(path):
		case filepath.Ext(path) == ".db" || oldStore.MatchString(path):
			records, digests, err := s.readStore(filepath.Join(folder, path))
			if err != nil {
				return found, err
			}
			found.logs[path], found.stored[path] = records, digests
		default:
			found.files[path] = content
		}
	}
	return found, nil
}

// readStore checks every page and row of a file on the way.
func (s *story) readStore(path string) (records, digests []string, err error) {
	store, err := storage.OpenArchive(path)
	if err != nil {
		return nil, nil, err
	}
	err = store.View(s.t.Context(), func(tx *storage.Tx) error {
		for record := range audit.In(tx).Records(0) {
			records = append(records, string(record))
		}
		if tx.Has(storage.Files) {
			// A purge that keeps everything only lists them.
			stored.In(tx).Purge(func(digest statement.Digest) bool {
				digests = append(digests, string(digest))
				return true
			})
		}
		return nil
	})
	return records, digests, errors.Join(err, store.Check(s.t.Context()), store.Close())
}

// promises are what kgov has said by the time of a cut.
type promises struct {
	// answered counts the commands that have, and started is set if the next has started a program.
	answered int
	started  bool
}

func (s *story) promisesAt(after int) (p promises) {
	for _, c := range s.commands {
		if after < c.answered || c.name == run && after < c.exited {
			p.started = c.name == run && after >= c.started
			break
		}
		p.answered++
	}
	return p
}

// check puts a disk in place, and returns the first promise that it breaks.
func (s *story) check(files tree, p promises) error {
	files.writeTo(s.t, s.top)
	found, err := s.readState(files, s.top)
	if err != nil {
		return err
	}
	promised, next := s.first, s.commands[min(p.answered, len(s.commands)-1)].left
	if p.answered > 0 {
		promised = s.commands[p.answered-1].left
	}
	if err := errors.Join(found.checkFiles(promised, next), found.checkLogs(promised, next)); err != nil || found.store == "" {
		return err
	}
	var spent []uint64
	for i, c := range s.commands {
		if c.name == run && (i < p.answered || i == p.answered && p.started) {
			spent = append(spent, uint64(len(c.left.records())-2)) // its last record is the outcome
		}
	}
	k, err := kernel.Open(filepath.Join(s.top, found.store))
	if promised.store != "" && err == nil {
		require.NoError(s.t, k.Close())
		k, err = kernel.Find(s.world.Root)
	}
	if err != nil {
		return err
	}
	return errors.Join(s.use(k, spent), k.Close())
}

// checkFiles requires each file to be as it was promised, or as the next command leaves it.
func (s state) checkFiles(promised, next state) error {
	for _, path := range append(s.files.paths(), promised.files.paths()...) {
		content, exists := s.files[path]
		same := func(other state) bool {
			expected, has := other.files[path]
			return has == exists && bytes.Equal(expected, content)
		}
		if !same(promised) && !same(next) {
			return fmt.Errorf("%s is lost, or half written", path)
		}
	}
	return nil
}

func (s state) checkLogs(promised, next state) error {
	for path, records := range promised.logs {
		if len(s.logs[path]) < len(records) {
			return fmt.Errorf("%s has %d records, and %d were acknowledged", path, len(s.logs[path]), len(records))
		}
		if slices.ContainsFunc(promised.stored[path], func(digest string) bool { return !slices.Contains(s.stored[path], digest) }) {
			return fmt.Errorf("%s has lost a stored file", path)
		}
	}
	for path, records := range s.logs {
		written := next.logs[path]
		if len(records) > len(written) || !slices.Equal(records, written[:len(records)]) || path != s.store && len(records) != len(written) {
			return fmt.Errorf("%s has other records than were written", path)
		}
	}
	for path, records := range next.logs {
		if oldStore.MatchString(path) && s.logs[path] == nil && len(s.records()) > len(records) {
			return fmt.Errorf("the store was replaced, and %s was not kept", path)
		}
	}
	return nil
}

// use goes on where the cut left off. Spent are the records that started a command.
func (s *story) use(k *kernel.Kernel, spent []uint64) error {
	ctx := s.t.Context()
	for ticket, err := range k.Tickets(ctx, kernel.TicketFilter{}) {
		if err != nil {
			return err
		}
		if err := s.checkReadable(k, ticket); err != nil {
			return err
		}
	}
	for _, position := range spent {
		start, err := k.Record(ctx, position)
		if err != nil {
			return fmt.Errorf("a command ran, and its start is lost: %w", err)
		}
		again, err := k.Authorize(ctx, kgovtest.Key("bot"), *start.Statement.Body.Request)
		if again.Allowed() {
			return fmt.Errorf("the spent ticket %s has come back", start.Ticket)
		}
		if err != nil && !errors.Is(err, kernel.ErrInvalid) { // which it is once the key is revoked
			return err
		}
	}
	if _, err := k.Authorize(ctx, nil, kernel.Request{Action: "wipe", Resource: "all"}); err != nil {
		return err
	}
	_, err := k.Audit(ctx, kernel.AuditOptions{})
	return err
}

func (s *story) checkReadable(k *kernel.Kernel, listed graph.Ticket) error {
	if listed.Series == "" {
		return nil
	}
	ticket, err := k.Ticket(s.t.Context(), listed.ID)
	if err != nil {
		return err
	}
	missing, err := k.MissingFiles(s.t.Context(), ticket.Subject)
	if len(missing) > 0 {
		return fmt.Errorf("stored files of %s are lost", ticket.ID)
	}
	return err
}
