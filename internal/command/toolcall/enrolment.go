package toolcall

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// An Enrolment says as whom one user's client asks of one store. It is kept beside the
// store, so that the client's own settings are the same for every workspace.
type Enrolment struct {
	Agent statement.AccountID `json:"agent"`
	Key   string              `json:"key"`
	// WaitMillis is how long a call waits for a vote.
	WaitMillis int64 `json:"wait_ms"`
}

// Wait returns WaitMillis as a duration.
func (e Enrolment) Wait() time.Duration { return time.Duration(e.WaitMillis) * time.Millisecond }

// ErrNotEnrolled means that a client has no account in a store.
var ErrNotEnrolled = errors.New("not enrolled")

func enrolmentFile(w workspace.Workspace, client string) string {
	return filepath.Join(workspace.HostFolder(w.DB), "hook-"+client+".json")
}

// Enrolled returns a client's enrolment.
func Enrolled(w workspace.Workspace, client string) (e Enrolment, err error) {
	path := enrolmentFile(w, client)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return e, fault.New(ErrNotEnrolled, installHint(w, client), "%s is governed, and %s has no account there", text.Word(w.Root), client)
	}
	if err == nil {
		err = json.Unmarshal(content, &e)
	}
	return e, fault.WithHint(fault.Wrapf(err, "reading %s", path), installHint(w, client))
}

func installHint(w workspace.Workspace, client string) string {
	return fmt.Sprintf("a person runs `kgov hook install %s` in %s", client, text.Word(w.Root))
}

// Save makes e the client's enrolment.
func (e Enrolment) Save(w workspace.Workspace, client string) error {
	path := enrolmentFile(w, client)
	content, err := json.Marshal(e)
	if err == nil {
		err = atomicfile.MkdirAll(filepath.Dir(path))
	}
	if err == nil {
		err = atomicfile.Write(path, 0o600, atomicfile.Replace, atomicfile.Bytes(content))
	}
	return fault.Wrapf(err, "writing %s", path)
}
