package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A confinedSite is a workspace of an ordinary user, who has a repository, a private
// file, and a cache of Go's and of npm's.
type confinedSite struct {
	*site
	// user is set if the benchmark runs as root. It is an id that nobody has.
	user *syscall.Credential
}

func (b *bench) newConfinedSite(files int) (*confinedSite, error) {
	defer func(shared string) { _ = os.Setenv("XDG_STATE_HOME", shared) }(os.Getenv("XDG_STATE_HOME"))
	kept, err := b.keptStore(b.small.shape())
	if err != nil {
		return nil, err
	}
	made, err := b.newSite(func(home string) (string, error) {
		db := filepath.Join(home, "store.db")
		return db, errors.Join(copyFile(db, kept), os.Setenv("XDG_STATE_HOME", filepath.Join(home, ".local", "state")))
	})
	if err != nil {
		return nil, err
	}
	s := &confinedSite{site: made}
	err = errors.Join(writeSources(s.root, files), writeFile(s.root+"/.env", "TOKEN=1\n"), writeProgram(s.root+"/program"),
		os.MkdirAll(s.file("go/pkg/mod"), 0o700), os.MkdirAll(s.file(".npm/_cacache"), 0o700))
	if err == nil && os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: 199_999, Gid: 199_999}
		err = errors.Join(os.Chmod(b.scratch, 0o711), filepath.WalkDir(s.home, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, int(s.user.Uid), int(s.user.Gid)))
		}))
	}
	if err != nil {
		return nil, err
	}
	_, _, err = b.run(s.outside("sh", "-ec", "git init -q; git add module* program"))
	time.Sleep(3 * time.Second) // kgov does not trust the stamp of a folder that is new
	return s, err
}

func (s *confinedSite) outside(program string, args ...string) command {
	return command{program: program, args: args, dir: s.root, prepare: func(process *exec.Cmd) {
		process.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "KGOV_KEY=" + s.keyFile(agent)}
		process.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	}}
}

func (s *confinedSite) inside(words ...string) command {
	return s.outside(s.kgov, append([]string{"sandbox", "--agent", string(agent), "--"}, words...)...)
}

func (b *bench) sandboxStart() error {
	const what, peer, most = "`kgov sandbox -- true`, whole process", "bubblewrap with the same mounts", 2.0
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		b.skip(what, peer, err)
		return nil
	}
	small, err := b.newConfinedSite(200)
	if err != nil {
		return err
	}
	large, err := b.newConfinedSite(b.treeFiles)
	if err != nil {
		return err
	}
	first, _, err := b.run(large.inside("true"))
	if err != nil {
		return err
	}
	args, err := small.sameMounts()
	if err != nil {
		return err
	}
	results, err := b.race(b.processes, b.processSide("kgov", always(small.inside("true"))),
		b.processSide("bubblewrap", always(small.outside(bubblewrap, append(args, "true")...))), b.processSide("large", always(large.inside("true"))))
	if err != nil {
		return err
	}
	b.add(within(most, what, results[0], peer, results[1]))
	b.add(line{
		what: "The same, in a workspace of " + count(b.treeFiles) + " files", kgov: duration(results[2].median()),
		beside: "itself, above: " + duration(results[0].median()), result: times(ratio(results[2].median(), results[0].median())) + " the time",
	}.noting("at first " + duration(first)))
	return nil
}

// sameMounts reads the mounts of a sandbox, and returns bubblewrap's options for them.
func (s *confinedSite) sameMounts() ([]string, error) {
	_, table, err := s.run(s.inside("cat", "/proc/self/mountinfo"))
	if err != nil {
		return nil, err
	}
	args := strings.Fields("--unshare-user --unshare-pid --unshare-ipc --unshare-net --disable-userns --new-session --die-with-parent --dev /dev")
	shown := map[string]bool{} // by id: read-only mounts, which bring those below them along
	for entry := range strings.Lines(table) {
		fields := strings.Fields(entry)
		if len(fields) < 9 {
			continue
		}
		id, parent, source, path, kind := fields[0], fields[1], fields[3], fields[4], fields[len(fields)-3]
		switch {
		case path == "/" || strings.HasPrefix(path, "/dev/") && path != "/dev/shm":
		case kind == "proc":
			args = append(args, "--proc", path)
		case strings.HasSuffix(source, "/covers/folder"):
			args = append(args, "--tmpfs", path)
		case strings.Contains(source, "/covers/"):
			args = append(args, "--ro-bind", os.DevNull, path)
		case shown[parent]:
			shown[id] = true
		case strings.HasPrefix(fields[5], "ro") || kind == "overlay":
			args, shown[id] = append(args, "--ro-bind", path, path), true
		case kind == "tmpfs" && source == "/":
			args = append(args, "--tmpfs", path)
		case path == s.home:
			homes, _ := filepath.Glob(s.file(".local/state/kgov/sandbox/homes/*/*/home"))
			args = append(args, "--bind", strings.Join(homes, ""), path)
		default:
			args = append(args, "--bind", path, path)
		}
	}
	return append(args, "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64", "--remount-ro", "/"), nil
}

func (b *bench) sandboxBuild() error {
	const most = 1.05
	s, err := b.newConfinedSite(200)
	if err != nil {
		return err
	}
	build := []string{"-s", "-B", "-j2", "-C", "program"}
	results, err := b.race(b.builds, b.processSide("inside", always(s.inside(append([]string{"make"}, build...)...))),
		b.processSide("outside", always(s.outside("make", build...))))
	if err != nil {
		return err
	}
	b.add(within(most, fmt.Sprintf("`make` of %d C files in the sandbox, with its start", programFiles), results[0], "outside", results[1]))
	return nil
}

const programFiles = 100

// writeProgram writes many small files, so that its build is mostly the starting of
// processes and opening of files, which is what a sandbox could slow down.
func writeProgram(folder string) error {
	err := errors.Join(writeFile(folder+"/Makefile", "CFLAGS = -O2\nmain: $(patsubst %.c,%.o,$(wildcard *.c))\n"),
		writeFile(folder+"/main.c", "int main(void) { return 0; }\n"))
	for i := 1; i < programFiles; i++ {
		source := fmt.Sprintf("#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\nvoid part%d(char *s) { puts(strchr(s, atoi(s))); }\n", i)
		err = errors.Join(err, writeFile(fmt.Sprintf("%s/part%d.c", folder, i), source))
	}
	return err
}
