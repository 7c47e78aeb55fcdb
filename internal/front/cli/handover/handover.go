// Package handover passes a command line from kgov to kgovd.
//
// kgovd gets the person's keys and terminal, so it is only ever the file beside
// the running kgov. kgov asks it for its release, and then becomes it:
//
//	kgovd release
//	kgovd --from-kgov=RELEASE ARGS...
//
// Each side compares the releases, since an upgrade can come between the two.
// Keep both forms as they are: they are how different releases find that out.
package handover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

const (
	releaseCommand = "release"
	senderFlag     = "--from-kgov="

	installHint = "install both programs into one folder: run `make install` or `go install ./cmd/...` in kgov's source, or copy both from one archive"
	// patience is long, because a system may scan a new program before its first run.
	patience = 30 * time.Second
)

// Give has kgovd run this process's command line. On Unix it returns only if that
// cannot be done; on Windows it also returns kgovd's exit code.
func Give(s *session.Session) error {
	w, err := s.Workspace()
	if err != nil && !errors.Is(err, workspace.ErrNone) { // an auditor has only a file
		return err
	}
	kgovd, err := findFor(w)
	if err != nil {
		return err
	}
	theirs, err := askRelease(s.Ctx, kgovd)
	if err != nil {
		return cannotRun(kgovd, err)
	}
	if err := CheckReleases(release.ID(), theirs); err != nil {
		return err
	}
	return Become(kgovd, slices.Concat([]string{senderFlag + release.ID()}, os.Args[1:]))
}

// Take returns the release of the kgov that started kgovd with these arguments,
// and the command line that it handed over. Ok is false if none did.
func Take(args []string) (sender string, commandLine []string, ok bool) {
	if len(args) == 0 {
		return "", nil, false
	}
	sender, ok = strings.CutPrefix(args[0], senderFlag)
	return sender, args[1:], ok
}

// ReleaseCommand builds the hidden command by which kgovd tells kgov its release.
func ReleaseCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use: releaseCommand, Hidden: true,
		Run: func(*cobra.Command, []string) { s.Out.Raw(release.ID() + "\n") },
	}
}

// CheckReleases refuses two programs that were not built together.
func CheckReleases(kgov, kgovd string) error {
	if kgov == kgovd {
		return nil
	}
	mismatch := fmt.Errorf("kgov and kgovd are of different releases: kgov is %s, and kgovd is %s", text.Clip(kgov, 200), text.Clip(kgovd, 200))
	return fault.WithHint(mismatch, installHint)
}

// findFor is find, for a command in this folder.
func findFor(w workspace.Workspace) (string, error) {
	// --db can name another store than that of the workspace around this folder,
	// whose files are no more to be trusted.
	if around, err := workspace.Find("."); err == nil {
		w.Roots = slices.Concat(w.Roots, around.Roots)
	}
	return find(w)
}

// find returns the real path of the kgovd beside the real kgov.
func find(w workspace.Workspace) (string, error) {
	kgov, err := os.Executable()
	if err == nil {
		kgov, err = filepath.EvalSymlinks(kgov)
	}
	if err != nil {
		return "", fault.WithHint(fault.Wrap(err, "finding kgov's own file"), installHint)
	}
	folder := filepath.Dir(kgov)
	beside := filepath.Join(folder, "kgovd")
	if runtime.GOOS == "windows" {
		beside += ".exe"
	}
	route := w.Follow(beside)
	if !trusted(w, folder, route) {
		return "", fault.New(kernel.ErrRefused, installHint,
			"%s is a link that agents may have a say in: it leads into or through the workspace, or cannot be followed", beside)
	}
	if _, err := os.Stat(route.Real); errors.Is(err, fs.ErrNotExist) {
		return "", fault.WithHint(fmt.Errorf("this command needs kgovd beside kgov, and there is no %s", beside), installHint)
	}
	return route.Real, nil
}

// trusted reports whether the kgovd at the end of a route is as safe from agents
// as the kgov that is running from folder.
func trusted(w workspace.Workspace, folder string, route workspace.Route) bool {
	switch {
	case route.Unreliable:
		return false
	case !route.Controlled:
		return true
	case !w.Touches(folder):
		return false
	}
	// kgov is in the workspace itself, so whoever can write its folder could have
	// replaced it too. That says nothing of the workspace's other folders.
	return filepath.Dir(route.Real) == folder || !w.Touches(route.Real)
}

func askRelease(ctx context.Context, kgovd string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	command := exec.CommandContext(ctx, kgovd, releaseCommand)
	command.WaitDelay = time.Second
	answer, err := command.Output()
	return strings.TrimSpace(string(answer)), err
}

func cannotRun(kgovd string, err error) error {
	return fault.WithHint(fault.Wrapf(err, "running %s", kgovd), installHint)
}
