package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A server that is killed takes its runs with it, and logs no end. So each request is noted in
// a file before it is submitted, and the next server logs the ends of those that started. The
// log alone cannot tell them from the runs of another server that is alive. Servers that share
// a log keep these notes in their database.

var (
	errAbandoned = errors.New("its outcome is unknown: the server died, or could not log it")
	errRetried   = errors.New("another try at the same statement is under way")
)

// A start is a statement that may have been allowed.
type start struct {
	Account   statement.AccountID `json:"account"`
	Statement string              `json:"statement"`
	// From is the log's size before it was submitted.
	From uint64 `json:"from"`
}

// A note keeps a start from being taken for abandoned, for as long as its server has the run.
type note struct{ letGo func(settled bool) }

// fileNote is a note in a file, which is locked.
func fileNote(lock *flock.Flock, path string) *note {
	return &note{func(settled bool) {
		if settled {
			_ = os.Remove(path) // one that stays is found to be settled
		}
		_ = lock.Unlock()
	}}
}

func (r *Runner) notes() string {
	return filepath.Join(bind.HostFolder(r.store.Workspace()), "starts")
}

func (r *Runner) noteStart(ctx context.Context, s *statement.Statement) (*note, error) {
	checkpoint, err := r.store.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(start{s.SignedBy, s.ID, checkpoint.Size})
	if err != nil {
		return nil, err
	}
	if r.peers != nil {
		end, err := r.peers.Begin(ctx, jobName(s), content)
		if err != nil {
			return nil, err
		}
		return &note{end}, nil
	}
	if err := atomicfile.MkdirAll(r.notes()); err != nil {
		return nil, err
	}
	path := filepath.Join(r.notes(), rand.Text()+".json")
	var n *note
	// It is locked before it has its name, so that nobody takes it for a dead server's.
	err = atomicfile.Write(path, 0o600, func(temp, path string) error {
		held := flock.New(temp)
		if err := held.Lock(); err != nil {
			return err
		}
		n = fileNote(held, path)
		return atomicfile.Publish(temp, path)
	}, atomicfile.Bytes(content))
	if err != nil {
		n.close(true)
		return nil, err
	}
	return n, nil
}

// close lets go of a note. One that is not settled stays, for settleAbandoned.
func (n *note) close(settled bool) {
	if n != nil {
		n.letGo(settled)
	}
}

// takeNote returns nil if a server holds it.
func takeNote(path string) *note {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if free, _ := lock.TryLock(); !free {
		return nil
	}
	return fileNote(lock, path)
}

func (r *Runner) notePaths() (paths []string) {
	entries, _ := os.ReadDir(r.notes())
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			paths = append(paths, filepath.Join(r.notes(), entry.Name()))
		}
	}
	return paths
}

// heldElsewhere reports whether a server holds another note of a statement. A try that finds
// the store busy leaves its note behind, and the run is then that of a later try.
func (r *Runner) heldElsewhere(s start, own string) bool {
	return slices.ContainsFunc(r.notePaths(), func(path string) bool {
		var other start
		content, _ := os.ReadFile(path) // one that has gone is not held
		if path == own || json.Unmarshal(content, &other) != nil || other.Account != s.Account || other.Statement != s.Statement {
			return false
		}
		n := takeNote(path)
		n.close(false)
		return n == nil
	})
}

// settleAbandoned logs the end of each run that no server has any more.
func (r *Runner) settleAbandoned(ctx context.Context) {
	for _, path := range r.notePaths() {
		n := takeNote(path)
		if n == nil {
			continue
		}
		err := r.settle(ctx, path)
		if err != nil && !fault.IsAny(err, fs.ErrNotExist, errRetried) {
			r.log.Error("the end of an abandoned run is not logged", "note", path, "cause", err.Error())
		}
		n.close(err == nil)
	}
}

func (r *Runner) settle(ctx context.Context, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return r.settleStart(ctx, content, path)
}

// settleStart takes a note's content, and its path if it is a file.
func (r *Runner) settleStart(ctx context.Context, content []byte, path string) error {
	var s start
	if err := json.Unmarshal(content, &s); err != nil {
		return err
	}
	entry, found, err := r.search(ctx, kernel.LogFilter{Account: s.Account, Kind: statement.KindRequest, From: s.From},
		func(e kernel.LogEntry) bool { return e.Statement.ID == s.Statement })
	if !found || !entry.Unfinished {
		return err
	}
	// Only now: a note is held from before its start is logged until after its end is.
	if r.heldElsewhere(s, path) {
		return errRetried
	}
	r.log.Warn("a run was left with no end", "run", entry.Seq, "account", s.Account)
	return r.store.AsRunner(s.Account).Finish(ctx, kernel.Decision{Record: entry.Seq, Requester: s.Account}, statement.NoExitCode, errAbandoned)
}

// search returns a record that matches, and looks at the oldest first.
func (r *Runner) search(ctx context.Context, filter kernel.LogFilter, match func(kernel.LogEntry) bool) (_ kernel.LogEntry, found bool, _ error) {
	const stretch = 500
	checkpoint, err := r.store.Checkpoint(ctx)
	for ; err == nil && filter.From < checkpoint.Size; filter.From = filter.Before {
		filter.Before = filter.From + stretch
		var page kernel.Page[kernel.LogEntry]
		page, err = r.store.ListRecords(ctx, filter, stretch)
		if i := slices.IndexFunc(page.Items, match); i >= 0 {
			return page.Items[i], true, nil
		}
	}
	return kernel.LogEntry{}, false, err
}

// loggedEnd returns what the log says of a run that this runner does not have.
func (r *Runner) loggedEnd(ctx context.Context, allowed kernel.LogEntry) (*protocol.End, error) {
	if allowed.Statement == nil || !allowed.Request().ForRunner() || allowed.Verdict != statement.Allow {
		return nil, fault.New(kernel.ErrNotFound, "`kgov runner list` shows them", "record %d is not a run on the runner", allowed.Seq)
	}
	r.settleAbandoned(ctx)
	entry, found, err := r.search(ctx, kernel.LogFilter{Account: allowed.Account, Kind: statement.KindFinish, From: allowed.Seq},
		func(e kernel.LogEntry) bool { return e.Observation.Finish.Start == allowed.Seq })
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fault.New(kernel.ErrNotFound, "if another server has it, attach there; do not ask for it again until you know",
			"the run %d has no end in the log, and is not this server's", allowed.Seq)
	}
	finish := entry.Observation.Finish
	end := &protocol.End{Forgotten: true, Started: true, ExitCode: finish.ExitCode}
	switch {
	case finish.Error == errTimedOut.Error():
		end.TimedOut = true
	case strings.HasPrefix(finish.Error, errCancelled.Error()+" by "):
		end.Cancelled = true
	default:
		end.Error = finish.Error
	}
	return end, nil
}
