package kernel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
)

// errCannotFollow is the kind of a fault that is not the database's, and ends a follower all the same.
var errCannotFollow = errors.New("cannot follow")

const recoveryHint = "keep the servers' files, which have the log as it was; to go on, see \"When the servers stop\" in docs/postgres.md"

// diverged says that the database no longer has what a server saw there.
func diverged(format string, args ...any) error {
	return fault.As(ErrTampered, "", fault.New(shared.ErrDiverged, recoveryHint, format, args...))
}

// fromLog gives an error of a shared.Log the kind that it has here.
func fromLog(err error) error {
	switch {
	case errors.Is(err, shared.ErrDiverged) && !errors.Is(err, ErrTampered):
		return diverged("%v", err)
	case errors.Is(err, shared.ErrCannotJoin):
		return fault.As(errCannotFollow, "", err)
	}
	return err
}

// head reads the log's head, and refuses one that cannot come after what was seen before.
func (f *follower) head(ctx context.Context) (shared.Head, error) {
	before := f.furthestSeen()
	head, err := f.log.Head(ctx)
	return head, f.checkHead(before, head, err)
}

// checkHead takes what was seen before the head was asked for, since more may have come meanwhile.
func (f *follower) checkHead(before shared.Position, head shared.Head, unread error) error {
	switch {
	case errors.Is(unread, shared.ErrEmpty):
		return diverged("the database has lost the whole log, of %d records", before.Size)
	case unread != nil:
		return fromLog(unread)
	case head.Database != f.database:
		return fault.New(errCannotFollow, "check the address of --log, and start the server again", "the database is no longer the one that this server joined")
	}
	if err := checkOpen(head, f.leaving); err != nil {
		return err
	}
	switch {
	case head.Size < before.Size:
		return diverged("the database was rolled back: it has %d records, and had %d", head.Size, before.Size)
	case head.Size == before.Size && head.Root != before.Root:
		return rewritten(head.Size)
	case head.Files < before.Files:
		return diverged("the database was rolled back: it has lost the last %d changes to stored files", before.Files-head.Files)
	}
	f.see(head.Position)
	return nil
}

func rewritten(size uint64) error {
	return diverged("the database was rolled back or edited: its first %d records are not the ones that it had", size)
}

// checkOpen refuses a log that has ended. A file that is taking it back gives its mark's Leaving.
func checkOpen(head shared.Head, leaving string) error {
	switch {
	case head.Stopped != "":
		return fault.New(ErrTampered, recoveryHint, "a server has found a fault in the database, and stopped them all: %.500q", head.Stopped)
	case head.LeftTo != "" && head.LeftTo != leaving:
		return logHasLeft()
	}
	return nil
}

func logHasLeft() error {
	return fault.New(errCannotFollow, "serve that file with neither --log nor KGOV_LOG_URL, or give it an empty database; if it is lost, see \"Move out\" in docs/postgres.md",
		"the log has left this database: `kgov db detach` took it back to a store's file")
}

// announce tells the other servers of a loss, since one that never saw what was lost could not
// tell. It returns the error, which matters more than whether they could be told.
func (f *follower) announce(ctx context.Context, err error) error {
	err = fromLog(err)
	if !errors.Is(err, shared.ErrDiverged) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if untold := f.log.Stop(ctx, err.Error()); untold != nil && !errors.Is(untold, shared.ErrEmpty) {
		return fmt.Errorf("%w; the other servers could not be told", err)
	}
	return err
}

func (f *follower) furthestSeen() shared.Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen
}

func (f *follower) see(at shared.Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if at.Size > f.seen.Size {
		f.seen.Head = at.Head
	}
	f.seen.Files = max(f.seen.Files, at.Files)
}
