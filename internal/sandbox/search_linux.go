package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An identity is a file's inode and last name. The program cannot rename a covered file,
// but it can move the folder that holds it to where no pattern matches.
type identity = string

func identityOf(name string, stat *unix.Stat_t) identity {
	return strconv.FormatUint(stat.Ino, 10) + "/" + name
}

// The marks that a search gives to a name.
type marks byte

const (
	isFolder marks = 1 << iota
	// isPrivate means that a pattern matches it.
	isPrivate
	// wasPrivate means that it has the name of a file that was covered before.
	wasPrivate
	// isPipe is of a named pipe.
	isPipe
	// runsLater means that something obeys it unasked.
	runsLater
	// steersGit is of git's config and hooks, and what says where they are.
	steersGit
	// steersBare is of the config of a repository that is not in a .git, and what says where its worktrees are.
	steersBare
	// isSealed is of a folder that cannot be searched.
	isSealed
)

// A find is a name that has marks.
type find struct {
	path  string // from the top
	marks marks
}

// A search walks every folder under a top. No folder is left out, but one that is
// unchanged since the last search costs only a stat.
type search struct {
	top string
	// as is the path by which patterns know the top: "" for a workspace, ".git/" for a repository.
	as               string
	private, autorun *filetree.Matcher
	// anywhere has the private patterns that hold whatever folder a path is moved to.
	anywhere func() *filetree.Matcher
	// remembered are the files that were covered before, and names their last names.
	remembered []identity
	names      map[string]bool

	file, header string
	// listings has, by a folder's path, its stamp and its marked names, packed.
	listings map[string]string
	dirty    bool
}

const (
	// settleTime is how old a change must be before another is sure to get a later time.
	settleTime = 2500 * time.Millisecond
	// maxPathBytes leaves room in the kernel's limit for one more name.
	maxPathBytes = unix.PathMax - 512
	stampBytes   = 16
	// indexFormat changes with the layout of the index, and with what is marked.
	indexFormat = "kgov sandbox index 3"
)

// newSearch loads what the last search of a top left. The index is outside the
// workspace. If it is missing, damaged or for other patterns, every folder is read.
func newSearch(top, as string, private filetree.Patterns) (*search, error) {
	folder, err := sandboxState("index")
	if err != nil {
		return nil, err
	}
	s := &search{top: top, as: as, private: private.Matcher(), autorun: autorunPatterns().Matcher(), names: map[string]bool{}, listings: map[string]string{}}
	s.anywhere = sync.OnceValue(func() *filetree.Matcher { return private.Anywhere().Matcher() })
	s.file = filepath.Join(folder, string(statement.DigestOf(pack([]byte(top+"\x00"), private...))[:32]))
	s.header = indexFormat + release.Name()
	content, _ := os.ReadFile(s.file)
	end := len(content) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(content[:end]) != binary.BigEndian.Uint32(content[end:]) {
		return s, nil
	}
	fields := unpack(string(content[:end]))
	if len(fields) < 2 {
		return s, nil
	}
	s.remembered = unpack(fields[1])
	for _, id := range s.remembered {
		s.names[filepath.Base(id)] = true
	}
	if fields[0] == s.header {
		s.listings = make(map[string]string, len(fields)/2)
		for i := 2; i+1 < len(fields); i += 2 {
			s.listings[fields[i]] = fields[i+1]
		}
	}
	return s, nil
}

// remember sets the files that stay private wherever they are moved.
func (s *search) remember(ids []identity) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	s.dirty = s.dirty || !slices.Equal(ids, s.remembered)
	s.remembered = ids
	for _, id := range ids {
		s.names[filepath.Base(id)] = true
	}
}

// learn remembers files that no pattern may match. The listings have not marked a new name.
func (s *search) learn(ids []identity) {
	if slices.ContainsFunc(ids, func(id identity) bool { return !s.names[filepath.Base(id)] }) {
		clear(s.listings)
	}
	s.remember(slices.Concat(s.remembered, ids))
}

func (s *search) remembers(id identity) bool {
	_, found := slices.BinarySearch(s.remembered, id)
	return found
}

// save writes the index. It is not synced: the checksum catches what a crash leaves.
func (s *search) save() error {
	if !s.dirty {
		return nil
	}
	content := pack(nil, s.header, string(pack(nil, s.remembered...)))
	for path, listing := range s.listings {
		content = pack(content, path, listing)
	}
	err := atomicfile.Write(s.file, 0o600, os.Rename, atomicfile.Bytes(binary.BigEndian.AppendUint32(content, crc32.ChecksumIEEE(content))))
	s.dirty = err != nil
	return err
}

// A walk is one run of a search.
type walk struct {
	*search
	ctx     context.Context
	top     int
	settled int64
	finds   []find
}

// run returns the marked names, each folder before what is in it.
func (s *search) run(ctx context.Context) ([]find, error) {
	top, err := openPlain(unix.AT_FDCWD, s.top, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: s.top, Err: err}
	}
	defer closeFd(top)
	w := &walk{search: s, ctx: ctx, top: top, settled: time.Now().Add(-settleTime).UnixNano()}
	w.checkListings()
	err = w.visit("")
	if err != nil {
		return nil, err
	}
	return w.finds, nil
}

// checkListings stats the known folders on all cores, which is most of a search's work.
func (w *walk) checkListings() {
	const share = 256
	prefixes := slices.Collect(maps.Keys(w.listings))
	good := make([]bool, len(prefixes))
	workers := min(runtime.GOMAXPROCS(0), 1+len(prefixes)/share)
	var checking sync.WaitGroup
	for worker := range workers {
		checking.Go(func() {
			for i := worker; i < len(prefixes); i += workers {
				stamp, _, err := w.stamp(prefixes[i])
				good[i] = err == nil && strings.HasPrefix(w.listings[prefixes[i]], string(stamp[:]))
			}
		})
	}
	checking.Wait()
	for i, prefix := range prefixes {
		if !good[i] {
			delete(w.listings, prefix)
			w.dirty = true
		}
	}
}

// stamp returns what any change to a folder's names moves on, and nobody can set back.
func (w *walk) stamp(prefix string) (stamp [stampBytes]byte, settled bool, err error) {
	var stat unix.Stat_t
	// The dot makes it fail for a folder that can be listed but not entered.
	err = unix.Fstatat(w.top, prefix+".", &stat, 0)
	binary.NativeEndian.PutUint64(stamp[:], stat.Ino)
	binary.NativeEndian.PutUint64(stamp[8:], uint64(stat.Ctim.Nano()))
	return stamp, stat.Ctim.Nano() < w.settled, err
}

// visit searches a folder, whose prefix is empty or ends in a slash.
func (w *walk) visit(prefix string) error {
	listing, err := w.list(prefix)
	switch {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP):
		return nil // it was there a moment ago
	case prefix != "" && (errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENAMETOOLONG)):
		w.finds = append(w.finds, find{strings.TrimSuffix(prefix, "/"), isFolder | isSealed})
		return nil
	case err != nil:
		return &fs.PathError{Op: "search", Path: filepath.Join(w.search.top, prefix), Err: err}
	}
	for _, entry := range unpack(listing) {
		m, path := marks(entry[0]), prefix+entry[1:]
		if m != isFolder {
			w.finds = append(w.finds, find{path, m})
		}
		if m&isFolder != 0 {
			err = w.visit(path + "/")
			if err != nil {
				return err
			}
		}
	}
	return w.ctx.Err()
}

// list returns a folder's marked names, packed, each after its marks.
func (w *walk) list(prefix string) (string, error) {
	listing, known := w.listings[prefix]
	if known {
		return listing[stampBytes:], nil
	}
	if len(w.search.top)+len(prefix) > maxPathBytes {
		return "", unix.ENAMETOOLONG
	}
	stamp, settled, err := w.stamp(prefix)
	if err == nil {
		listing, err = w.read(prefix, stamp[:])
	}
	if err != nil {
		return "", err
	}
	if settled {
		w.listings[prefix], w.dirty = listing, true
	}
	return listing[stampBytes:], nil
}

func (w *walk) read(prefix string, stamp []byte) (string, error) {
	fd, err := openPlain(w.top, prefix+".", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return "", err
	}
	folder := os.NewFile(uintptr(fd), filepath.Join(w.search.top, prefix))
	defer closeAll(folder)
	entries, err := folder.ReadDir(-1)
	if err != nil {
		return "", err
	}
	known := w.as + prefix
	var all marks
	if w.private.MatchPath(known) {
		all |= isPrivate
	}
	if w.autorun.MatchPath(known) {
		all |= runsLater
	}
	git := gitPartOf(known, entries)
	listing := slices.Clone(stamp)
	for _, entry := range entries {
		m := git.mark(entry.Name(), all|w.mark(known, entry))
		if m != 0 {
			listing = pack(listing, string([]byte{byte(m)})+entry.Name())
		}
	}
	return string(listing), nil
}

func (w *walk) mark(prefix string, entry fs.DirEntry) (m marks) {
	if entry.IsDir() {
		m |= isFolder
	}
	if entry.Type() == fs.ModeNamedPipe {
		m |= isPipe
	}
	if w.private.Match(prefix, entry.Name()) {
		m |= isPrivate
	}
	if w.names[entry.Name()] {
		m |= wasPrivate
	}
	if w.autorun.Match(prefix, entry.Name()) {
		m |= runsLater
	}
	return m
}

// A gitPart says what a folder is to git.
type gitPart int

const (
	notGit gitPart = iota
	// gitTop holds a repository's config, or may.
	gitTop
	// gitBare is a repository that is not in a .git, such as a test's. Git obeys it only from within.
	gitBare
	gitHooks
	// gitRefs has names that are branches', whatever else they look like.
	gitRefs
)

func gitPartOf(prefix string, entries []fs.DirEntry) gitPart {
	at := strings.LastIndex("/"+prefix, "/.git/")
	if at < 0 {
		has := func(name string) bool {
			return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
		}
		if has("HEAD") && (has("refs") || has("commondir")) {
			return gitBare
		}
		return notGit
	}
	inside := prefix[at+len(".git"):]
	switch {
	case strings.Contains(inside, "/refs/heads/") || strings.Contains(inside, "/refs/tags/") || strings.Contains(inside, "/refs/remotes/"):
		return gitRefs
	case inside == "/":
		return gitTop
	case strings.HasPrefix(inside, "/modules/") || strings.HasPrefix(inside, "/worktrees/"):
		if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return !entry.IsDir() && (entry.Name() == "config" || entry.Name() == "commondir")
		}) {
			return gitTop
		}
	}
	if strings.Contains(inside, "/hooks/") {
		return gitHooks
	}
	return notGit
}

// mark adjusts the marks of a name in the folder.
func (part gitPart) mark(name string, m marks) marks {
	steers := name == "config" || name == "config.worktree" || name == "commondir" || name == "hooks" || name == "gitdir"
	switch {
	case name == ".git" && m&isFolder != 0:
		return m | steersGit
	case name == ".git" || part == gitTop && steers:
		return m | steersGit | runsLater
	case part == gitBare && (name == "config" || name == "gitdir"):
		return m | runsLater | steersBare
	case part == gitBare && steers, part == gitHooks && !isSample(name):
		return m | runsLater
	case part == gitRefs:
		return m &^ (isPrivate | runsLater)
	}
	return m
}

func isSample(hook string) bool { return strings.HasSuffix(hook, ".sample") }
