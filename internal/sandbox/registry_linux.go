package sandbox

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// The registry is a folder with a record of each live sandbox and each hold. A record
// counts while its file is locked, so none outlives its process.
//
// A sandbox publishes its record and then looks for holds. A hold publishes its record
// and then looks for sandboxes. So however they race, one of them sees the other.
type registry struct {
	path   string
	folder *os.File
}

// A recordKind is how a record's name ends.
type recordKind string

const (
	ofSandbox recordKind = ".sandbox"
	ofHold    recordKind = ".hold"
)

// socketSuffix follows the name of a sandbox's record in that of its socket for holders.
const socketSuffix = ".socket"

type record struct {
	path string
	file *os.File
	// places are the folders that a sandbox can write, or that a hold is on.
	places []string
	// covered are the private files that a sandbox has covered.
	covered []identity
	// unmatched are the paths of those that no pattern matches.
	unmatched []string
}

func sandboxState(name string) (string, error) {
	state, err := workspace.StateDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(state, "sandbox", name)
	return path, os.MkdirAll(path, 0o700)
}

func openRegistry() (r registry, err error) {
	r.path, err = sandboxState("live")
	if err == nil {
		r.folder, err = os.Open(r.path)
	}
	return r, fault.Wrap(err, "opening the list of sandboxes")
}

// socket returns a path to a sandbox's socket that is short enough to be an address.
func (r registry) socket(of *record) string {
	return pathOf(descriptor(r.folder)) + "/" + filepath.Base(of.path) + socketSuffix
}

func (r registry) newRecord(kind recordKind, places []string) *record {
	return &record{path: filepath.Join(r.path, rand.Text()+string(kind)), places: places}
}

// publish writes the record, which has its name only once it is whole and locked.
func (r *record) publish() (err error) {
	draft := r.path + ".draft"
	r.file, err = os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = r.file.Write(pack(nil, string(pack(nil, r.places...)), string(pack(nil, r.covered...)), string(pack(nil, r.unmatched...))))
	err = errors.Join(err, lock(r.file, unix.LOCK_EX))
	if err == nil {
		err = os.Rename(draft, r.path)
	}
	if err != nil {
		_ = os.Remove(draft)
	}
	return err
}

// addUnmatched adds to a record that is published, which may be another process's.
func (r *record) addUnmatched(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // its sandbox has ended
	}
	if err != nil {
		return err
	}
	_, err = file.Write(pack(nil, string(pack(nil, paths...))))
	return errors.Join(err, file.Close())
}

// releasedMode tells those who have a hold's record open that its holder was not killed.
const releasedMode = 0o400

func (r *record) markReleased() { _ = r.file.Chmod(releasedMode) }

func wasReleased(record *os.File) bool {
	info, err := record.Stat()
	return err == nil && info.Mode().Perm() == releasedMode
}

func (r *record) remove() {
	_ = unix.Unlink(r.path + socketSuffix)
	_ = unix.Unlink(r.path)
	closeAll(r.file)
}

// Close leaves another process's record as it is.
func (r *record) Close() error { return r.file.Close() }

func lock(file *os.File, how int) error {
	for {
		err := unix.Flock(descriptor(file), how)
		if err != unix.EINTR {
			return err
		}
	}
}

// live returns the records of a kind that overlap the places, and clears away dead ones.
func (r registry) live(kind recordKind, places []string) (found []*record, err error) {
	entries, err := os.ReadDir(r.path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), string(kind)) {
			continue
		}
		other, err := readRecord(filepath.Join(r.path, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			closeAll(found...)
			return nil, err
		case overlap(other.places, places):
			found = append(found, other)
		default:
			closeAll(other)
		}
	}
	return found, nil
}

// AlsoPrivate returns patterns for what a workspace's live sandboxes cover beyond the setting,
// such as the target of a private link. Whoever reads files for them must keep those back too.
func AlsoPrivate(root string) (patterns filetree.Patterns, err error) {
	registry, err := openRegistry()
	if err != nil {
		return nil, err
	}
	defer closeAll(registry.folder)
	root = workspace.Resolve(root)
	sandboxes, err := registry.live(ofSandbox, []string{root})
	defer closeAll(sandboxes...)
	for _, sandbox := range sandboxes {
		for _, path := range sandbox.unmatched {
			if strings.HasPrefix(path, root+"/") {
				patterns = append(patterns, filetree.Literal(path[len(root):]))
			}
		}
	}
	return patterns, err
}

func readRecord(path string) (*record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &record{path: path, file: file}
	if lock(file, unix.LOCK_SH|unix.LOCK_NB) == nil {
		r.remove()
		return nil, fs.ErrNotExist
	}
	content, err := io.ReadAll(file)
	parts := unpack(string(content))
	if err != nil || len(parts) < 3 {
		closeAll(file)
		return nil, fault.WithHint(errors.New(path+" is damaged"), "end the sandboxes that are running, and try again")
	}
	r.places, r.covered, r.unmatched = unpack(parts[0]), unpack(parts[1]), unpack(strings.Join(parts[2:], ""))
	return r, nil
}

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(a string) bool {
		return slices.ContainsFunc(others, func(b string) bool { return workspace.Within(a, b) || workspace.Within(b, a) || sameFile(a, b) })
	})
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
