package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// The kernel does not tell an ordinary user who made a file. So a private file or a named pipe is
// covered after the start only if it came under a hold, or while a lookout found the sandbox quiet.

// Survey notes a workspace's private files and named pipes, and returns a test for those that
// are new or written since. Under a hold, no sandbox has had a hand in them.
func Survey(ctx context.Context, root string, private filetree.Patterns) (written func(path string) bool, err error) {
	root = workspace.Resolve(root)
	registry, err := openRegistry()
	if err != nil {
		return nil, err
	}
	defer closeAll(registry.folder)
	sandboxes, err := registry.live(ofSandbox, []string{root})
	closeAll(sandboxes...)
	if err != nil || len(sandboxes) == 0 {
		// One that starts under the hold has no files of its own to spare.
		return func(string) bool { return true }, err
	}
	s, err := newSearch(root, "", private)
	if err != nil {
		return nil, err
	}
	finds, err := s.runLate(ctx)
	return s.versions(finds).lacks, err
}

// A version changes when a file is written, also through a link. A folder's does not, since each
// file in it has its own, unless it cannot be searched.
type version struct{ own, target fileVersion }

type fileVersion struct {
	inode, size   uint64
	born, changed unix.StatxTimestamp
}

func versionOf(path string) version {
	of := func(flags int) fileVersion {
		var stat unix.Statx_t
		_ = unix.Statx(unix.AT_FDCWD, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat)
		kind := stat.Mode & unix.S_IFMT
		if kind == unix.S_IFIFO || kind == unix.S_IFDIR && unix.Access(path, unix.R_OK|unix.X_OK) == nil {
			return fileVersion{inode: stat.Ino, born: stat.Btime}
		}
		return fileVersion{stat.Ino, stat.Size, stat.Btime, stat.Ctime}
	}
	return version{of(unix.AT_SYMLINK_NOFOLLOW), of(0)}
}

// versions are of files, wherever their folders have moved since.
type versions map[version]bool

func (v versions) lacks(path string) bool { return !v[versionOf(path)] }

func (s *search) versions(finds []find) versions {
	all := versions{}
	for _, f := range finds {
		all[versionOf(filepath.Join(s.top, f.path))] = true
	}
	return all
}

// runLate returns the finds that may need a cover after the start.
func (s *search) runLate(ctx context.Context) ([]find, error) {
	finds, err := s.run(ctx)
	return slices.DeleteFunc(finds, func(f find) bool {
		return !isLateGit(f) && (f.marks&(isPrivate|isPipe|isSealed) == 0 || f.marks&steersGit != 0)
	}), err
}

// lateFiles are finds that are to be covered, each with what was at its path when it was chosen.
type lateFiles map[find]identity

func identityAt(path string) identity {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return ""
	}
	return identityOf(filepath.Base(path), &stat)
}

// choose picks finds by their real paths.
func (s *search) choose(finds []find, chosen func(path string) bool) lateFiles {
	files := lateFiles{}
	for _, f := range finds {
		files[f] = identityAt(filepath.Join(s.top, f.path))
	}
	maps.DeleteFunc(files, func(f find, _ identity) bool { return !chosen(filepath.Join(s.top, f.path)) })
	return files
}

// planLate plans the covers of files, and takes out of them those that need none.
func planLate(l *layout, s *search, files lateFiles) *covers {
	c := newLateCovers(l)
	for _, f := range slices.SortedFunc(maps.Keys(files), func(a, b find) int { return cmp.Compare(a.path, b.path) }) {
		path := filepath.Join(s.top, f.path)
		if isLateGit(f) {
			c.considerLateGit(path, f.marks&isPrivate != 0 || s.private.Match(".git/", "config"))
		} else {
			c.consider(s, f)
		}
		if c.guards[path].verb != doCover && identityAt(path) == files[f] {
			delete(files, f)
		}
	}
	s.remember(slices.Concat(s.remembered, c.covered))
	return c
}

// moved finds again those of the files that have left their paths. A cover goes by its path,
// so one whose folder was moved before it came has missed.
func (s *search) moved(ctx context.Context, files lateFiles) (lateFiles, error) {
	var lost []identity
	for f, id := range files {
		if id != "" && identityAt(filepath.Join(s.top, f.path)) != id {
			lost = append(lost, id)
		}
	}
	if len(lost) == 0 {
		return nil, nil
	}
	s.learn(lost)
	finds, err := s.run(ctx)
	return s.choose(finds, func(path string) bool { return slices.Contains(lost, identityAt(path)) }), err
}

// lateFields is how many fields each step has in a request for more covers.
const lateFields = 4

func (c *covers) lateRequest() message {
	request := say(doCoverMore)
	for _, step := range slices.SortedFunc(maps.Values(c.guards), byPath) {
		source := step.arg(2)
		if source == emptyFile {
			source = unreadableFile // git has not been told to ignore it, and would commit an empty one
		}
		if i := slices.IndexFunc(c.copies, func(write message) bool { return write.arg(0) == source }); i >= 0 {
			source = copyMark + c.copies[i].arg(1)
		}
		request.args = append(request.args, string(step.verb), step.arg(0), step.arg(1), source)
	}
	return request
}

// Cover covers those of a workspace's private files and named pipes that are chosen, by their
// real paths, in its live sandboxes. If the search or a cover fails, they are stopped.
func Cover(ctx context.Context, root string, private filetree.Patterns, chosen func(path string) bool) error {
	root = workspace.Resolve(root)
	registry, err := openRegistry()
	if err != nil {
		return err
	}
	defer closeAll(registry.folder)
	places := writablePlaces(root)
	sandboxes, err := registry.live(ofSandbox, places)
	if err != nil || len(sandboxes) == 0 {
		return err
	}
	defer closeAll(sandboxes...)
	var finds []find
	s, err := newSearch(root, "", private)
	if err == nil {
		finds, err = s.runLate(ctx)
	}
	if err != nil {
		return registry.stop(ctx, sandboxes, "the search for new private files failed: "+err.Error())
	}
	files := s.choose(finds, chosen)
	l := &layout{root: root, places: places}
	failures := registry.cover(ctx, sandboxes, planOwnGit(l, allGitFiles(l), private, versions{}))
	for tries := 0; len(files) > 0 && err == nil; tries++ {
		if tries == coverTries {
			err = errMoved
			break
		}
		failures = errors.Join(failures, registry.cover(ctx, sandboxes, planLate(l, s, files)), s.save())
		files, err = s.moved(ctx, files)
	}
	if err != nil {
		return errors.Join(failures, registry.stop(ctx, sandboxes, "new private files could not be covered: "+err.Error()))
	}
	return failures
}

// coverTries is how often a cover follows a folder that is being moved.
const coverTries = 5

// cover has sandboxes carry out a late plan, and stops any that cannot.
func (r registry) cover(ctx context.Context, sandboxes []*record, c *covers) (failures error) {
	if len(c.guards) == 0 {
		return nil
	}
	for _, sandbox := range sandboxes {
		err := errors.Join(sandbox.addUnmatched(c.unmatched), r.tell(ctx, sandbox, c.lateRequest()))
		if err != nil {
			failures = errors.Join(failures, r.stop(ctx, []*record{sandbox}, "new private files could not be covered: "+err.Error()))
		}
	}
	return failures
}

// stop ends sandboxes. One that does not answer in time finds the request when it next runs.
func (r registry) stop(ctx context.Context, sandboxes []*record, why string) (err error) {
	for _, sandbox := range sandboxes {
		err = errors.Join(err, r.tell(context.WithoutCancel(ctx), sandbox, say(doStop, why)))
	}
	return err
}

// tell returns once a sandbox has done what is asked, or has ended.
func (r registry) tell(ctx context.Context, sandbox *record, request message) error {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	conn, _, err := ask(ctx, r.socket(sandbox), sandbox, request)
	if conn.UnixConn != nil {
		closeAll(conn)
	}
	return err
}
