// Package session holds what the commands of one run share: the global flags, the
// open store and the keys. No other package of the CLI opens a store.
package session

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Session is one run of the program. A function that only prints takes its
// Output instead.
type Session struct {
	*output.Output
	Ctx context.Context

	// The flags that every command takes.
	Dir, DB, Key string
	// The flags of commands that write.
	Prepare, NotSecret bool
	As, Reason         string

	// Started is set once the command line has been accepted.
	Started bool

	// Brief is set for a run that mostly ends within milliseconds, and never reads the terminal.
	Brief bool

	willWrite  bool
	opened     *kernel.Kernel
	broker     *broker.Client
	catchStops sync.Once
	// keys are the open key files, by path.
	keys sync.Map
}

// New returns a session on the process's own streams, with no store open yet.
func New() *Session {
	return &Session{Output: &output.Output{Terminal: terminal.New()}, Ctx: context.Background()}
}

// Proposal returns a change set with what the flags say of it.
func (s *Session) Proposal(changes []statement.Change, base uint64) *statement.Proposal {
	return &statement.Proposal{Changes: changes, Reason: s.Reason, Base: base, NotSecret: s.NotSecret}
}

// Enter applies the flags that every command takes.
func (s *Session) Enter() error {
	s.DB = cmp.Or(s.DB, os.Getenv("KGOV_DB"))
	s.Key = cmp.Or(s.Key, os.Getenv("KGOV_KEY"))
	if s.Dir == "" {
		return nil
	}
	dir := s.Dir
	s.Dir = ""
	return fault.WithHint(os.Chdir(dir), "give -C a folder that exists")
}
