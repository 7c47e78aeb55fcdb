package hook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A probe is a call that the hook takes as far as the store, and then refuses unlogged.
const (
	ProbeTool   = "kgov_probe"
	ProbeAnswer = "kgov: the hook works"
)

// A Status says whether a client's calls come through kgov.
type Status struct {
	// File holds the hook. Managed is set if it is the admins'.
	File      string `json:"file"`
	Installed bool   `json:"installed"`
	Managed   bool   `json:"managed"`
	// LastCall is when the client itself last started the hook, in any folder.
	LastCall time.Time `json:"last_call,omitzero"`
	// Problem is why its calls may not be decided. Untrusted is set if it is only that
	// the client is not known to trust the hook.
	Problem   error `json:"-"`
	Untrusted bool  `json:"-"`
}

// An offSwitch is a setting that turns a client's hooks off, when the value at pointer holds off.
type offSwitch struct {
	pointer, off string
	// It counts in the admins' file. Unless managedOnly is set, it also counts in the
	// user's, in these beside that, and in these of a project.
	managedOnly     bool
	beside, project []string
}

// Installed reports whether the user's or the admins' file has the hook.
func (c Client) Installed() bool {
	s, err := c.Settings()
	return err == nil && s.checkReadable() == nil && s.line() != "" || c.ManagedLine() != ""
}

// Status looks at the client's settings, and runs the hook's line in a workspace as the client would.
func (c Client) Status(ctx context.Context, root string) Status {
	status := Status{LastCall: modified(c.lastCallFile())}
	s, err := c.Settings()
	if err != nil {
		status.Problem = err
		return status
	}
	own, line := s.line(), c.ManagedLine()
	status.File, status.Managed = c.ManagedFile(), line != ""
	if !status.Managed {
		status.File, line = s.path, own
	}
	status.Installed = line != ""
	install := "run `kgov hook install " + c.Name + "`"
	switch {
	case !status.Installed:
		status.Problem = fault.WithHint(fmt.Errorf("%s has no hook of kgov's for every tool", text.Word(s.path)), install)
	case status.Managed && own != "":
		status.Problem = fault.WithHint(fmt.Errorf("%s has the hook too, so each call is asked for twice", text.Word(s.path)), install)
	case status.Managed:
		status.Problem = c.probe(ctx, line, root)
	default:
		status.Problem = fault.Combine(cmp.Or(s.checkReadable(), s.checkWaits(), c.checkSwitches(s.path, root)), c.probe(ctx, line, root))
	}
	// Only a call shows that a hook is trusted, and either file can undo that.
	if status.Problem == nil && c.trustFile != "" && !status.Managed &&
		(status.LastCall.Before(modified(s.path)) || status.LastCall.Before(modified(filepath.Join(filepath.Dir(s.path), c.trustFile)))) {
		status.Untrusted = true
		status.Problem = fault.WithHint(fmt.Errorf("%s skips a hook in silence until you trust it, and has not started this one since its settings last changed", c.Title),
			"start "+c.Title+", trust kgov's hooks in /hooks, and let it run a command; `kgov hook status "+c.Name+"` then confirms it")
	}
	return status
}

func (c Client) checkSwitches(settings, root string) error {
	for _, s := range c.switches {
		files := []string{c.ManagedFile()}
		if !s.managedOnly {
			files = append(files, settings)
		}
		for _, name := range s.beside {
			files = append(files, filepath.Join(filepath.Dir(settings), name))
		}
		for _, name := range s.project {
			files = append(files, filepath.Join(root, name))
		}
		for _, path := range files {
			d, err := readDocument(path)
			if err != nil {
				continue // nor can the client read it
			}
			if found := d.root.Find(s.pointer); found != nil && bytes.Contains(standard(*found), []byte(s.off)) {
				name := strings.ReplaceAll(s.pointer[1:], "/", ".")
				return fault.WithHint(fmt.Errorf("%s in %s turns the hook off", name, text.Word(path)), "remove that setting; `kgov hook managed "+c.Name+"` prints a hook that users cannot turn off")
			}
		}
	}
	return nil
}

func (c Client) probe(ctx context.Context, line, root string) error {
	input, err := json.Marshal(map[string]string{"hook_event_name": c.before, "tool_name": ProbeTool, "cwd": root})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*DecideWithin)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	command.Dir, command.Stdin, command.WaitDelay = root, bytes.NewReader(input), time.Second
	// This may itself run under a client that began elsewhere.
	command.Env = append(os.Environ(), "CLAUDE_PROJECT_DIR=", "GEMINI_PROJECT_DIR=", "COPILOT_PROJECT_DIR=")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	err = command.Run()
	said := stderr.Bytes()
	if bytes.Contains(said, []byte(ProbeAnswer)) && command.ProcessState.ExitCode() == Blocks {
		return nil
	}
	first, _, _ := strings.Cut(string(said), "\n")
	cause := "the hook blocks every call: " + text.Line(strings.TrimPrefix(first, notRun))
	if err == nil {
		cause = "the hook lets every call in " + text.Word(root) + " pass, since it finds no store for that folder"
	}
	_, next, _ := strings.Cut(string(said), forUserLabel)
	next, _, _ = strings.Cut(next, "\n")
	return fault.WithHint(errors.New(cause), cmp.Or(next, "run `kgov status`, and then `kgov hook install "+c.Name+"`"))
}

func (c Client) lastCallFile() string {
	state, err := workspace.StateDir()
	if err != nil {
		return ""
	}
	return filepath.Join(state, "hooks", c.Name+".last-call")
}

// NoteCall keeps the time at which the client started the hook. Only Status needs
// that, so it reports nothing.
func (c Client) NoteCall() {
	path, now := c.lastCallFile(), time.Now()
	if err := os.Chtimes(path, now, now); errors.Is(err, fs.ErrNotExist) && path != "" {
		_ = atomicfile.MkdirAll(filepath.Dir(path))
		_ = os.WriteFile(path, nil, 0o600)
		_ = os.Chtimes(path, now, now)
	}
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
