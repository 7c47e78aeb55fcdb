package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// maxGuards is far below the kernel's limit on mounts, and keeps a start under a second or so.
const maxGuards = 10_000

// covers is the plan of what is hidden or read-only, and the record of what runs by itself.
type covers struct {
	layout   *layout
	searches []*search
	// guards has the step for each path, and copies the files that some of them show instead.
	guards map[string]message
	copies []message
	// covered are the private files that are covered, and expected those that must be.
	covered, expected []identity
	// unmatched are the paths of those that no pattern matches.
	unmatched []string
	// ignored are the covers' paths from the root, and ignoredNames those that are private in any folder.
	ignored, ignoredNames []string
	// named are the folders of hooks, and what git's own files lead to if they are links.
	named []string
	// namedFiles are the paths at which git would obey a file, and not a folder.
	namedFiles []string
	before     fingerprints
	// leadsTo has where each path in git's settings led at the start.
	leadsTo map[string]string
	// configs are those of git's that have been read.
	configs map[string]bool
	// checkouts are the folders that have a .git, and repositories those that have a config of git's.
	checkouts, repositories []string
	// These have the hook paths and drivers in the system's config, the user's and each repository's.
	systemsGit, usersGit []gitconfig.Setting
	repositoriesGit      map[string][]gitconfig.Setting
	// indexes has git's index of each folder that was asked about, or nil if it is no checkout.
	indexes map[string][]byte
}

// planCovers searches the writable places. Its peers are the live sandboxes that can write there too.
func planCovers(ctx context.Context, l *layout, private filetree.Patterns, peers []*record) (*covers, error) {
	c := &covers{
		layout: l, guards: map[string]message{}, before: fingerprints{},
		indexes: map[string][]byte{}, configs: map[string]bool{}, leadsTo: map[string]string{},
	}
	hidden := l.toHide()
	for _, path := range hidden {
		if !l.inPlace(path) {
			c.guard(doCover, path)
		}
	}
	err := c.coverStrays(ctx, private)
	if err != nil {
		return nil, err
	}
	if l.served {
		return c, nil // a copy has no private file, and nobody works in it afterwards
	}
	// A peer could move a folder about during the search, so all that it covers must turn up.
	var known []identity
	for _, peer := range peers {
		known = append(known, peer.covered...)
		if peer.places[0] == l.root {
			c.expected = append(c.expected, peer.covered...)
		}
	}
	for i, place := range l.places {
		s, err := newSearch(place, []string{"", ".git/"}[i], private)
		if err != nil {
			return nil, err
		}
		c.searches = append(c.searches, s)
		s.learn(known)
		for _, path := range hidden {
			var stat unix.Stat_t
			if workspace.Within(place, path) && !c.isCovered(path) && unix.Lstat(path, &stat) == nil {
				c.coverUnmatched(s, path, &stat)
			}
		}
		finds, err := s.run(ctx)
		if err != nil {
			return nil, fault.Wrap(err, "searching for private files")
		}
		for _, f := range finds {
			c.consider(s, f)
		}
		c.before.addFinds(place, finds)
		// A file that was not found is forgotten only if it cannot have been kept out of sight.
		if len(peers) > 0 || slices.ContainsFunc(finds, func(f find) bool { return f.marks&isSealed != 0 }) {
			s.remember(slices.Concat(s.remembered, c.covered))
		} else {
			s.remember(c.covered)
		}
		err = s.save()
		if err != nil {
			return nil, fault.Wrap(err, "recording the private files")
		}
	}
	c.freezeHookPaths()
	c.named = slices.Compact(slices.Sorted(slices.Values(c.named)))
	c.before.addTrees(c.named...)
	c.before.addFiles(c.namedFiles)
	for _, id := range c.expected {
		if !slices.Contains(c.covered, id) {
			return nil, fault.As(errMoved, "end the other sandbox of this workspace, or try again when it is quiet",
				refuse("", "another sandbox covers a file named %s, which cannot be found now", filepath.Base(id)))
		}
	}
	if len(c.guards) > maxGuards {
		return nil, fault.New(ErrRefused, "keep them in a folder that the setting `private` matches, which takes one cover",
			"the workspace has %d files to cover, and the limit is %d", len(c.guards), maxGuards)
	}
	return c, nil
}

func (c *covers) consider(s *search, f find) {
	path := filepath.Join(s.top, f.path)
	if f.marks&^(isFolder|runsLater) == 0 || c.isCovered(path) {
		return
	}
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return
	}
	id := identityOf(filepath.Base(path), &stat)
	private := f.marks&isPrivate != 0 || s.remembers(id)
	switch {
	case stat.Mode&unix.S_IFMT == unix.S_IFSOCK: // it is out of reach, and a server inside may need to replace it
	case f.marks&(isSealed|isPipe) != 0:
		c.guardAs(doCover, path, &stat, "")
	case f.marks&steersGit != 0:
		c.guardGit(s, path, &stat, private || s.private.Match(".git/", "config"))
	case f.marks&steersBare != 0 && !private && filepath.Base(path) == "gitdir":
		c.keepWorktree(path, &stat)
	case f.marks&steersBare != 0 && private && isBareConfig(path, &stat) && !c.gitHas(path):
		plain, _ := readConfigFile(path).withoutSecrets()
		c.coverWith(c.addCopy(plain), path, &stat)
	case private && (slices.Contains(c.expected, id) || !c.isPublic(s, f, id, &stat)):
		c.coverPrivate(s, path, &stat)
	}
}

// isCovered reports whether a path, or a folder above it, has a cover already.
func (c *covers) isCovered(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if c.guards[path].verb == doCover {
			return true
		}
	}
	return false
}

// guard adds a step for whatever is at a path.
func (c *covers) guard(how verb, path string) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil {
		c.guardAs(how, path, &stat, "")
	}
}

// guardAs adds a step that fails unless this very file is at the path, if there is no
// stricter one. A cover with no source is an empty one.
func (c *covers) guardAs(how verb, path string, stat *unix.Stat_t, source string) {
	strictness := []verb{"", doPin, doFreeze, doCover}
	if slices.Index(strictness, how) <= slices.Index(strictness, c.guards[path].verb) {
		return
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		source = emptyFolder
	} else if source == "" {
		source = emptyFile
	}
	c.guards[path] = say(how, path, strconv.FormatUint(stat.Ino, 10), source)
	relative, inRoot := strings.CutPrefix(path, c.layout.root+"/")
	if how == doCover && inRoot {
		c.ignored = append(c.ignored, relative)
	}
}

// target returns where a link leads, if that is within a writable place.
func (c *covers) target(link string) (string, bool) {
	real := workspace.Resolve(link)
	return real, real != link && c.layout.inPlace(real) && !workspace.Within(real, link)
}

func (c *covers) coverPrivate(s *search, path string, stat *unix.Stat_t) {
	source, name := "", filepath.Base(path)
	index, tracked := c.indexOf(path)
	switch ownName := s.anywhere().Match("", name); {
	case mayTrack(index, tracked):
		source = unreadableFile // git would commit an empty one over the tracked file
	case !ownName && strings.HasPrefix(path, s.top+"/") && s.private.MatchPath(s.as+filepath.Dir(path[len(s.top)+1:])):
		source = unreadableFile // it may be new code in a tracked folder, and a build must not pass without it
	case ownName && stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		c.ignoredNames = append(c.ignoredNames, name) // wherever its folder is moved, and in any repository
	}
	c.coverWith(source, path, stat)
	c.anchor(s, path)
	if stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		return
	}
	real, ok := c.target(path)
	if ok && !c.isCovered(real) && unix.Lstat(real, stat) == nil && !c.gitHas(real) {
		c.coverUnmatched(s, real, stat)
	}
}

// anchor pins the folders whose names make a covered file private. The broker goes by paths,
// so under any other it would store the file, or let a permitted command read it.
func (c *covers) anchor(s *search, path string) {
	name, inside := strings.CutPrefix(path, s.top+"/")
	if !inside {
		return
	}
	if !s.private.MatchPath(s.as + name) {
		c.unmatched = append(c.unmatched, path)
	}
	for folder := filepath.Dir(path); folder != s.top; folder = filepath.Dir(folder) {
		if s.anywhere().MatchPath(path[len(folder)+1:]) {
			return
		}
		c.guard(doPin, folder)
	}
}

// coverUnmatched covers a file that no pattern need match.
func (c *covers) coverUnmatched(s *search, path string, stat *unix.Stat_t) {
	s.learn([]identity{identityOf(filepath.Base(path), stat)})
	c.coverPrivate(s, path, stat)
}

// coverWith covers a private file, and notes it for later searches and for peers.
func (c *covers) coverWith(source, path string, stat *unix.Stat_t) {
	if c.guards[path].verb != doCover {
		c.covered = append(c.covered, identityOf(filepath.Base(path), stat))
		c.guardAs(doCover, path, stat, source)
	}
}

// addCopy returns the path of a new file for a cover to show.
func (c *covers) addCopy(content string) string {
	path := ownFolder + "/covers/config-" + strconv.Itoa(len(c.copies))
	c.copies = append(c.copies, writeStep(path, content, 0o444))
	return path
}

// steps puts each folder's guard before those in it, and leaves out what a cover hides.
func (c *covers) steps() []message {
	var guards []message
	for path, step := range c.guards {
		if !c.isCovered(filepath.Dir(path)) {
			guards = append(guards, step)
		}
	}
	slices.SortFunc(guards, byPath)
	if exists("/proc/keys") { // it lists the user's keyrings
		guards = append(guards, say(doCover, "/proc/keys", "", emptyFile))
	}
	return append(c.copies, guards...)
}
