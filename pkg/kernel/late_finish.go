package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// finishWait is how long a finish waits for a busy store before it is put aside.
const finishWait = 3 * time.Second

// A lateFinish is one that found the store busy. It waits in a file of its OS user's,
// and only that user's processes log it. They can write the store's file anyway, so
// this gives nobody a say that they lacked, and the rules judge it like any finish.
type lateFinish struct {
	Finish statement.Finish `json:"finish"`
	Ended  time.Time        `json:"ended"`
}

func (f *file) lateFolder() string {
	return filepath.Join(workspace.HostFolder(f.store.Path()), "finishes")
}

// finish logs an outcome now, or keeps it for the next chance.
func (f *file) finish(ctx context.Context, finish statement.Finish) error {
	observation, late := statement.Observation{Finish: &finish}, lateFinish{finish, f.now()}
	if _, err := observation.Check(); err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, finishWait)
	defer cancel()
	_, err := f.observe(brief, observation)
	if err == nil {
		f.sweepInPassing(ctx)
	}
	if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) && !fault.IsAny(err, shared.ErrUnavailable, ErrTampered, errCannotFollow) {
		return err
	}
	if f.putAside(late) == nil {
		return nil
	}
	_, err = f.observe(ctx, observation)
	return err
}

func (f *file) putAside(late lateFinish) error {
	content, err := json.Marshal(late)
	if err != nil {
		return err
	}
	if err := atomicfile.MkdirAll(f.lateFolder()); err != nil {
		return err
	}
	if info, err := os.Lstat(f.lateFolder()); err != nil || !atomicfile.Own(info) {
		return fault.Combine(err, fs.ErrPermission)
	}
	// The name keeps finishes in order, and one account's from displacing another's.
	name := fmt.Sprintf("%020d-%s.json", late.Ended.UnixMicro(), statement.DigestOf(content)[:16])
	return atomicfile.Write(filepath.Join(f.lateFolder(), name), 0o600, atomicfile.Publish, atomicfile.Bytes(content))
}

// A lateLooks says which writes look for late finishes: each that is alone, and among
// those that overlap, one in a millisecond.
type lateLooks struct {
	writes atomic.Int64
	last   atomic.Pointer[time.Time]
}

// begin counts a write until its end is called, and reports whether it is to look.
func (l *lateLooks) begin() bool {
	alone := l.writes.Add(1) == 1
	if last := l.last.Load(); !alone && last != nil && time.Since(*last) < time.Millisecond {
		return false
	}
	l.last.Store(new(time.Now()))
	return true
}

func (l *lateLooks) end() { l.writes.Add(-1) }

// logLateFinishes is done on the way to something else, so it reports nothing. What it
// cannot log for now stays for the next time.
func (f *file) logLateFinishes(ctx context.Context) {
	if info, err := os.Lstat(f.lateFolder()); err != nil || !atomicfile.Own(info) {
		return
	}
	entries, _ := os.ReadDir(f.lateFolder())
	for _, entry := range entries {
		path := filepath.Join(f.lateFolder(), entry.Name())
		late, ok := readLateFinish(path)
		if !ok {
			continue
		}
		if f.logLate(ctx, late) != nil {
			return
		}
		_ = os.Remove(path) // if it stays, the rules refuse it a second time
	}
}

func readLateFinish(path string) (late lateFinish, ok bool) {
	info, err := os.Lstat(path)
	if err != nil || filepath.Ext(path) != ".json" || !info.Mode().IsRegular() || !atomicfile.Own(info) {
		return late, false
	}
	content, err := os.ReadFile(path)
	return late, err == nil && json.Unmarshal(content, &late) == nil
}

// logLate returns nil once a finish is settled: logged, or refused for good.
func (f *file) logLate(ctx context.Context, late lateFinish) error {
	ctx, cancel := context.WithTimeout(ctx, finishWait)
	defer cancel()
	return f.order.extend(ctx, func(tx *storage.Tx) error {
		// After a restore, a later run can have the same position. Record times tell
		// that, unless they are ahead of the clock.
		start, _ := readEntry(audit.In(tx), late.Finish.Start)
		if start.Time.After(late.Ended) && !start.Time.After(f.now()) {
			return nil
		}
		_, refusal := f.appendAfterExpiries(tx, statement.Record{Observation: &statement.Observation{Finish: &late.Finish}}, nil)
		if fault.IsAny(refusal, ErrRefused, ErrMalformed) {
			return nil
		}
		return refusal
	})
}
