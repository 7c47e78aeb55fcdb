package statement

import (
	"path"
	"slices"
	"strings"
	"time"
)

// DefaultProgram is the program of an entry that names none.
const DefaultProgram = "zqk"

// An Entry is a command as the tray manifest declares it, with the digests of
// the files that it pins. A command that has no entry is one with no Name.
type Entry struct {
	Name      string            `json:"name,omitempty"`
	Program   string            `json:"program,omitempty"`
	Argv      []string          `json:"argv,omitempty"`
	Dir       string            `json:"dir,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	PassEnv   []string          `json:"pass_env,omitempty"`
	Files     []string          `json:"files,omitempty"`
	Approvals int               `json:"approvals,omitzero"`
	Timeout   string            `json:"timeout,omitempty"`
	Pins      []Pin             `json:"pins,omitempty"`

	Run RunMode `json:"run,omitempty"`
	// Secrets are passed on like PassEnv, but a ticket binds only their names.
	Secrets []string `json:"secrets,omitempty"`
	// Inputs are like Files, but each ticket pins them and no signature does.
	Inputs []string `json:"inputs,omitempty"`
	// Outputs are what is copied back from a snapshot.
	Outputs []string `json:"outputs,omitempty"`
	// Runner is set if only the server's runner may run it. Its Secrets are then the server's.
	Runner bool `json:"runner,omitzero"`

	SignedBy  AccountID `json:"signed_by,omitempty"`
	Signature string    `json:"signature,omitempty"`
}

// A Pin is the state of one workspace path at the time of a request.
type Pin struct {
	// Path is relative to the workspace root, with forward slashes.
	Path string `json:"path"`
	// SHA256 hashes the file's content; for many files, their pins. A link to a
	// folder has none, and nor has what is missing.
	SHA256 Digest `json:"sha256,omitempty"`
	// Link is where Path really leads, if a symbolic link is on the way.
	Link string `json:"link,omitempty"`
	// Files is set when this one pin stands for a large folder or glob.
	Files int `json:"files,omitzero"`
	// Decides is set, among a Command's own pins, on those that are known to decide
	// what it does. The entry's signature does not cover them.
	Decides bool `json:"decides,omitzero"`
	// Keyed is set if the file is private, and SHA256 is a keyed digest. It is then the
	// same only for one user of one machine.
	Keyed bool `json:"keyed,omitzero"`
}

// Digest identifies what the entry runs, whoever signed it.
func (e Entry) Digest() Digest {
	e.SignedBy, e.Signature = "", ""
	return DigestOf(canonical(e))
}

// SignedBytes returns what an entry signature covers. Naming the project keeps
// a signature from being carried to another one.
func (e Entry) SignedBytes(project string) []byte {
	e.Signature = ""
	return canonical(struct {
		Entry   Entry  `json:"entry"`
		Project string `json:"project"`
	}{e, project})
}

// PlainZQK reports whether the entry uses only the fields that ZQK knows, and
// runs a zqk from outside the workspace.
func (e Entry) PlainZQK() bool {
	return e.Name != "" && e.Program == "" && e.Dir == "" && e.Approvals == 0 && e.Timeout == "" &&
		e.Run == "" && len(e.Env)+len(e.PassEnv)+len(e.Files)+len(e.Pins)+len(e.Secrets)+len(e.Inputs)+len(e.Outputs) == 0
}

// Passed returns the names of the variables that are passed on from the caller.
func (e Entry) Passed() []string { return slices.Concat(e.PassEnv, e.Secrets) }

// TimeLimit returns the entry's timeout, or zero if it has none.
func (e Entry) TimeLimit() time.Duration {
	limit, _ := time.ParseDuration(e.Timeout)
	return limit
}

// Check reports the first thing wrong with the entry's shape.
func (e Entry) Check() error {
	if e.Name != "" {
		if err := CheckEntryName(e.Name); err != nil {
			return err
		}
	} else if e.SignedBy != "" || e.Signature != "" {
		return malformed("give it a name", "a command without a name cannot carry a signature")
	}
	switch {
	case e.Program == "" && len(e.Argv) == 0:
		return malformed("give it a program, or argv for zqk", "the entry runs nothing")
	case e.Approvals < 0 || e.Approvals > MaxApprovals:
		return malformed("", "approvals must be from 0 to %d, not %d", MaxApprovals, e.Approvals)
	case e.Timeout != "" && e.TimeLimit() <= 0:
		return malformed("write it like 90s, 10m or 2h", "timeout %q is not a length of time", e.Timeout)
	case len(e.Outputs) > 0 && e.Run != RunSnapshot:
		return malformed("set run to snapshot; in place, a command writes its files itself", "only a snapshot has outputs")
	case e.Runner && (e.Name == "" || e.Run != RunSnapshot):
		return malformed("set run to snapshot", "the runner runs only entries that are snapshots")
	case e.Runner && len(e.PassEnv) > 0:
		return malformed("list the server's variables under secrets, and set others under env", "the runner passes on none of a requester's variables")
	}
	return firstError(
		checkTexts("the program", e.Program), checkTexts("an argument", e.Argv...),
		checkLocal("dir", e.Dir), checkLocal("files", e.Files...), checkLocal("inputs", e.Inputs...), checkLocal("outputs", e.Outputs...),
		e.Run.Check(), e.checkEnvironment(), checkPins(e.Pins),
		checkText("signed_by", string(e.SignedBy), MaxIDBytes), checkText("the signature", e.Signature, MaxSignatureBytes))
}

func (e Entry) checkEnvironment() error {
	for name, value := range e.Env {
		if err := firstError(CheckVariable(name), checkTexts("the value of "+name, value)); err != nil {
			return err
		}
	}
	for _, name := range e.Passed() {
		if err := CheckVariable(name); err != nil {
			return err
		}
		if _, set := e.Env[name]; set {
			return malformed("keep one of them", "%s is in both env and pass_env or secrets", name)
		}
		if strings.EqualFold(name, "PATH") {
			return malformed("the command gets PATH without its workspace parts; set another under env", "PATH cannot be passed as it is")
		}
	}
	return nil
}

func checkLocal(field string, paths ...string) error {
	for _, p := range paths {
		if path.IsAbs(p) {
			return malformed("write it relative to the workspace root", "%s: %q is an absolute path, which counts as outside the workspace", field, p)
		}
		if clean := path.Clean(p); clean == ".." || strings.HasPrefix(clean, "../") {
			return malformed("write it relative to the workspace root, and keep it inside", "%s: %q is outside the workspace", field, p)
		}
	}
	return checkTexts(field, paths...)
}

func checkPins(pins []Pin) error {
	for _, pin := range pins {
		if err := pin.check(); err != nil {
			return err
		}
	}
	return nil
}

func (p Pin) check() error {
	if p.Path == "" || p.Files < 0 || p.Files > 1<<30 {
		return malformed("", "a pin lacks its path, or has an impossible count of files")
	}
	err := checkTexts("a pinned path", p.Path, p.Link)
	if err == nil && p.SHA256 != "" {
		err = p.SHA256.Check()
	}
	return err
}
