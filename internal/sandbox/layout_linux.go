package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// What covers are made of, inside.
const (
	emptyFile      = ownFolder + "/covers/empty"
	unreadableFile = ownFolder + "/covers/unreadable"
	emptyFolder    = ownFolder + "/covers/folder"
	// pinsFolder is in one that only the first process can enter.
	pinsFolder = ownFolder + "/closed/pins"
)

const (
	systemFolders = "/usr /etc /opt /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /run/current-system /snap /home/linuxbrew/.linuxbrew " +
		"/var/lib/alternatives /var/lib/ca-certificates /sys/devices/system /sys/fs/cgroup"
	devices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty"
)

// A layout says what is mounted where. Everything is at the same path as outside.
type layout struct {
	root, dir string
	served    bool
	// home is the user's home, where the private one goes.
	home string
	// places are the folders that the program can write and the user later uses.
	places []string
	// written are all the folders that any sandbox has been able to write.
	written []string
	hidden  []string
	// wanted are the real paths that are shown, and asked those of them that the Spec names.
	wanted, asked []string
	// prefixes are installations within them.
	prefixes []string
	mounts   []message
	links    []message
	// variables are those that the toolchains need.
	variables map[string]string
	// layers is the locked folder that takes what is written to the caches.
	layers *os.File
}

func refuse(hint, format string, paths ...string) error {
	var words []any
	for _, path := range paths {
		words = append(words, text.Word(path))
	}
	return fault.New(ErrRefused, hint, format, words...)
}

func planLayout(spec Spec) (*layout, error) {
	if len(spec.Argv) == 0 {
		return nil, refuse("name one after --", "there is no program to run")
	}
	for _, path := range slices.Concat([]string{spec.Root, spec.Home}, spec.Read, spec.Hide) {
		if !filepath.IsAbs(path) {
			return nil, refuse("give its whole path", "%s is not an absolute path", path)
		}
	}
	state, err := workspace.StateDir()
	if err != nil {
		return nil, err
	}
	l := &layout{root: workspace.Resolve(spec.Root), served: spec.Served, home: "/home/sandbox", variables: map[string]string{}}
	l.dir, l.places = workspace.Resolve(cmp.Or(spec.Dir, spec.Root)), writablePlaces(l.root)
	home := os.Getenv("HOME")
	if filepath.IsAbs(home) && workspace.Resolve(home) != "/" {
		l.home = workspace.Resolve(home)
		l.addLinks(home)
	}
	ownHome := workspace.Resolve(spec.Home)
	for _, path := range append([]string{state, ownHome, ownHome + ".caches", os.Getenv("SSH_AUTH_SOCK"), serviceFolder}, spec.Hide...) {
		if filepath.IsAbs(path) {
			l.hidden = append(l.hidden, workspace.Resolve(path))
		}
	}
	if l.served {
		l.places = []string{l.root} // a copy's own files name no other
	}
	for _, place := range l.places {
		if !l.served && !l.mayShow(place) || slices.ContainsFunc([]string{l.home, ownHome, workspace.Resolve(state)}, func(path string) bool { return workspace.Within(place, path) }) {
			return nil, refuse("use a project's own folder", "%s cannot be a sandbox's workspace: it overlaps your home, kgov's own files or the system's", place)
		}
		l.mounts = append(l.mounts, say(doWorkspace, place))
	}
	l.written, err = noteWritten(l.places)
	if err != nil {
		return nil, fault.Wrap(err, "recording the workspace")
	}
	l.written = append(l.written, workspace.Resolve(state), ownHome) // the private homes
	l.addLinks(spec.Root)
	err = os.MkdirAll(ownHome, 0o700)
	if err != nil {
		return nil, fault.Wrap(err, "making the sandbox's home")
	}
	l.addSystem()
	if l.served {
		l.show("/etc/resolv.conf") // which is often a link into /run
	}
	l.mounts = append(l.mounts, say(doHome, l.home, ownHome))
	if spec.Program != "" && !l.inPlace(l.follow(spec.Program).Real) {
		spec.Read = append(slices.Clip(spec.Read), spec.Program)
	}
	for _, path := range spec.Read {
		err = l.addRead(path)
		if err != nil {
			return nil, err
		}
	}
	l.addKgov()
	err = l.addCaches(l.addToolchains(), ownHome+".caches")
	if err != nil {
		l.unlock()
		return nil, fault.Wrap(err, "making the sandbox's caches")
	}
	l.dropNeedless()
	return l, nil
}

func (l *layout) addSystem() {
	for folder := range strings.FieldsSeq(systemFolders) {
		l.show(folder)
	}
	for path := range strings.FieldsSeq(devices) {
		l.mounts = append(l.mounts, say(doDevice, path))
	}
	l.mounts = append(l.mounts, say(doProc, "/proc"), say(doTerminals, "/dev/pts"), say(doScratch, "/dev/shm"), say(doScratch, "/tmp"), say(doScratch, "/var/tmp"))
	l.links = append(l.links, say(doLink, "/dev/ptmx", "pts/ptmx"), say(doLink, "/dev/fd", "/proc/self/fd"))
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		l.links = append(l.links, say(doLink, "/dev/"+name, pathOf(fd)))
	}
}

// addKgov shows this program and its companions where they are, and on the PATH.
func (l *layout) addKgov() {
	self, err := os.Executable()
	if err != nil {
		return
	}
	l.showNamed(self)
	for _, name := range []string{"kgov", "kgovd"} {
		program := filepath.Join(filepath.Dir(self), name)
		if exists(program) {
			l.showNamed(program)
			l.links = append(l.links, say(doLink, ownFolder+"/bin/"+name, program))
		}
	}
}

func (l *layout) addRead(path string) error {
	route := l.follow(path)
	info, err := os.Stat(route.Real)
	switch {
	case err != nil:
		return fault.As(ErrRefused, "name a file or folder that exists", err)
	case l.inPlace(route.Real):
		return refuse("leave it out, or move it out; to hide a file, add it to the setting private",
			"%s is in the workspace or its repository, which the sandbox can write, so it cannot be shown read-only", path)
	case route.Controlled && route.Real != filepath.Clean(path):
		return refuse("name its real path, if you mean to show that", "%s leads through a link in the workspace of a sandbox, to %s", path, route.Real)
	case route.Unreliable || !l.mayShow(route.Real):
		return refuse("name only the files or folders that the program needs", "%s cannot be shown: the sandbox hides it, or has one of its own", path)
	case !info.IsDir() && !info.Mode().IsRegular():
		return refuse("name a file or a folder", "%s is a socket, pipe or device, which would be a way out", path)
	}
	l.asked = append(l.asked, route.Real)
	l.showNamed(filepath.Clean(path))
	return nil
}

// showNamed is show for a path that may lie in another sandbox's workspace, if no link leads there.
func (l *layout) showNamed(path string) {
	if exists(path) && workspace.Resolve(path) == path && !l.inPlace(path) && l.mayShow(path) {
		l.mounts = append(l.mounts, say(doShow, path))
	} else {
		l.show(path)
	}
}

func withinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return workspace.Within(folder, path) })
}

func (l *layout) inPlace(path string) bool { return withinAny(l.places, path) }

// mayShow reports whether a real path is neither hidden nor in the way of the sandbox's own folders.
func (l *layout) mayShow(path string) bool {
	return !withinAny(l.hidden, path) && !slices.Contains([]string{l.home, "/tmp", "/var/tmp", "/dev", "/dev/shm"}, path) &&
		!withinAny([]string{"/proc", "/dev/pts", ownFolder}, path) && !workspace.Within(path, ownFolder)
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// locate returns the real path of a file or folder that can be shown, and sees to the
// links on its way. It never goes where a sandbox has had a say.
func (l *layout) locate(path string) (real string, ok bool) {
	var stat unix.Stat_t
	if !filepath.IsAbs(path) || unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return "", false
	}
	route := l.follow(path)
	if route.Controlled || route.Unreliable || !l.mayShow(route.Real) {
		return "", false
	}
	if route.Real != path {
		l.addLinks(path)
	}
	return route.Real, true
}

// show adds a path read-only, if it exists and may be shown.
func (l *layout) show(path string) {
	real, ok := l.locate(path)
	if ok {
		l.mounts = append(l.mounts, say(doShow, real))
	}
}

// addLinks repeats the links on the way to a path, so that it has the same spellings inside.
func (l *layout) addLinks(path string) {
	for hops, at := 0, filepath.Clean(path); at != "/" && hops < 40; at = filepath.Dir(at) {
		target, err := os.Readlink(at)
		if err != nil {
			continue
		}
		hops++
		link := filepath.Join(workspace.Resolve(filepath.Dir(at)), filepath.Base(at))
		known := slices.ContainsFunc(l.links, func(step message) bool { return step.arg(0) == link })
		if known {
			continue
		}
		l.links = append(l.links, say(doLink, link, workspace.Resolve(at)))
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		l.addLinks(target) // a link that is shown as it is needs the rest of its chain
	}
}

// addCaches mounts each cache under a layer of its own. Two sandboxes cannot share
// layers, so each takes the first set that is free.
func (l *layout) addCaches(caches []string, folder string) error {
	for _, cache := range caches {
		real, ok := l.locate(cache)
		if !ok || overlap([]string{real}, l.places) || workspace.Within(real, l.home) || slices.ContainsFunc(l.mounts, func(m message) bool { return m.verb == doCache && m.arg(0) == real }) {
			continue
		}
		for set := 0; l.layers == nil; set++ {
			err := l.tryLayers(filepath.Join(folder, strconv.Itoa(set)))
			if err != nil {
				return err
			}
		}
		layer := filepath.Join(l.layers.Name(), string(statement.DigestOf([]byte(real))[:16]))
		err := errors.Join(os.MkdirAll(layer+"/upper", 0o700), os.MkdirAll(layer+"/work", 0o700))
		if err != nil {
			return err
		}
		l.mounts = append(l.mounts, say(doCache, real, layer))
	}
	return nil
}

func (l *layout) tryLayers(path string) error {
	err := os.MkdirAll(path, 0o700)
	if err != nil {
		return err
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	err = lock(folder, unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		l.layers = folder
		return nil
	}
	closeAll(folder)
	if err == unix.EWOULDBLOCK {
		return nil
	}
	return err
}

func (l *layout) unlock() { closeAll(l.layers) }

// byPath puts the steps for a folder before those for what is in it.
func byPath(a, b message) int { return cmp.Compare(a.arg(0), b.arg(0)) }

// dropNeedless puts the mounts in order, and leaves out what shows through another.
func (l *layout) dropNeedless() {
	all := l.mounts
	slices.SortStableFunc(all, byPath)
	l.mounts = nil
	for _, mount := range all {
		if mount.verb == doShow {
			l.wanted = append(l.wanted, mount.arg(0))
		}
		if mount.verb != doShow || !l.shows(mount.arg(0)) {
			l.mounts = append(l.mounts, mount)
		}
	}
	l.links = slices.DeleteFunc(l.links, func(link message) bool { return l.shows(link.arg(0)) })
}

// shows reports whether what is at a real path outside is there inside too. The mounts must be in order.
func (l *layout) shows(path string) bool {
	for _, mount := range slices.Backward(l.mounts) {
		if workspace.Within(mount.arg(0), path) {
			return mount.verb == doShow || mount.verb == doWorkspace || mount.verb == doCache
		}
	}
	return false
}

func writeStep(path, content string, mode int) message {
	return say(doWrite, path, content, strconv.Itoa(mode))
}

func (l *layout) steps() []message {
	var caches, others []message
	for _, mount := range l.mounts {
		if mount.verb == doCache {
			caches = append(caches, mount)
		} else {
			others = append(others, mount)
		}
	}
	return slices.Concat(caches, others, l.links, []message{
		writeStep(emptyFile, "", 0o444), writeStep(unreadableFile, "", 0), writeStep(emptyFolder, "", unix.S_IFDIR|0o555),
		writeStep(pinsFolder, "", unix.S_IFDIR), writeStep(filepath.Dir(pinsFolder), "", unix.S_IFDIR),
	})
}

// userSteps give a name inside to a user whom only a directory service knows, since its socket is not there.
func (l *layout) userSteps() []message {
	const file, copied = "/etc/passwd", ownFolder + "/passwd"
	users, name, id := readSmall(file), os.Getenv("USER"), strconv.Itoa(os.Geteuid())
	if users == "" || name == "" || strings.ContainsAny(name+l.home, ":\n") || workspace.Resolve(file) != file {
		return nil
	}
	for line := range strings.Lines(users) {
		fields := strings.Split(line, ":")
		if len(fields) > 2 && fields[2] == id {
			return nil
		}
	}
	own := strings.Join([]string{name, "x", id, strconv.Itoa(os.Getegid()), "", l.home, "/bin/sh\n"}, ":")
	return []message{writeStep(copied, own+users, 0o444), say(doCover, file, "", copied)}
}

// toHide returns what would show and must not, other than the workspace's private files.
func (l *layout) toHide() (paths []string) {
	for _, path := range l.hidden {
		if l.shows(path) {
			paths = append(paths, path)
		}
	}
	// Root needs no privilege to read the system's secrets, since it owns them. Nor does a server for its own.
	if os.Geteuid() == 0 || l.served {
		paths = append(paths, slices.DeleteFunc(notForAll("/etc"), func(path string) bool {
			return l.inPlace(path) || unix.Access(path, unix.R_OK) != nil && unix.Access(path, unix.X_OK) != nil
		})...)
	}
	return paths
}

// notForAll returns what is in a folder that not every user can read.
func notForAll(folder string) (paths []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Mode()&0o004 != 0 {
			return nil
		}
		paths = append(paths, path)
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}
