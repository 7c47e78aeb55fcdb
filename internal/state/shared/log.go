// Package shared says what several servers need of a database, to keep one log and its
// stored files there. Start at [Log].
//
// The database only keeps and orders. A Log returns only records and changes that a server has
// appended at that place. Package kernel checks them again, and that nothing it saw is lost.
package shared

import (
	"context"
	"errors"
	"iter"

	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The kinds of error that a Log returns.
var (
	// ErrEmpty means that the database holds no log.
	ErrEmpty = errors.New("the database holds no log")
	// ErrUnavailable means that the database cannot be used for now.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrInDoubt means that a commit was sent, and may or may not stand.
	ErrInDoubt = errors.New("the commit is in doubt")
	// ErrDiverged means that the database has lost or changed something.
	ErrDiverged = errors.New("the database has diverged")
	// ErrCannotJoin means that this server lacks the database's key, or has joined another database.
	ErrCannotJoin = errors.New("cannot join the database")
)

// A Log is the records and stored files that several servers share. It is safe for
// concurrent use. Whatever was committed before a call began shows in its answer.
type Log interface {
	// Fill gives an empty database its log, whole or not at all. It reports false, and takes
	// no batch, if the database has one.
	Fill(ctx context.Context, store statement.Digest, batches iter.Seq2[Batch, error]) (head Head, filled bool, err error)
	// Head says how far the log has got.
	Head(ctx context.Context) (Head, error)
	// Records returns some of the records from a position on, as an export has them.
	Records(ctx context.Context, from uint64) ([][]byte, error)
	// Changes describes some of the files whose last change came after a given one, in order of change.
	Changes(ctx context.Context, after uint64) ([]Listed, error)
	// Contents returns those of the files that are still stored. One call of Changes names no more than it can carry.
	Contents(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error)
	// Turn waits until no other server is appending, and keeps them waiting in its turn.
	Turn(ctx context.Context) (Turn, error)
	// Woken gets a value when another server may have appended. Nothing may depend on it.
	Woken() <-chan struct{}

	// Hashes returns the SHA-256 of each of some of the records from a position on.
	Hashes(ctx context.Context, from uint64) ([][]byte, error)
	// Listing describes some of the files whose digests follow a given one, in order of digest.
	// It checks their contents too.
	Listing(ctx context.Context, after statement.Digest) ([]Listed, error)
	// LastChange returns the number of a file's last change, or zero if it has had none.
	LastChange(ctx context.Context, digest statement.Digest) (uint64, error)

	// Stop sets the head's Stopped, and Leave its LeftTo, unless that is set already.
	Stop(ctx context.Context, cause string) error
	Leave(ctx context.Context, to string) error
}

// A Turn is one server's chance to append. It saves the work of folds that would lose their
// position. Safety rests only on the condition in Append.
type Turn interface {
	// Head is the log's head, which stays as it is unless the turn is lost.
	Head() Head
	// Append commits a batch if the log is still at Head, and ends the turn. After an error
	// the batch may stand or not; once a later turn has begun, that can no longer change.
	Append(ctx context.Context, batch Batch) error
	// Release ends the turn, if Append has not. It fails if the turn may have been lost before.
	Release() error
}

// A Position is how far a log and its stored files have got.
type Position struct {
	statement.Head
	// Files is the number of the last change to a stored file.
	Files uint64
}

// Covers reports whether p is at least as far as another position.
func (p Position) Covers(other Position) bool { return p.Size >= other.Size && p.Files >= other.Files }

// A Head is the state of a database's log.
type Head struct {
	Position
	// Database is a random name that the database got when it was filled.
	Database string
	// Stopped is what a server found wrong with the database, if one did.
	Stopped string
	// LeftTo is set once the log has gone back to a store's file. It is that file's Mark.Leaving.
	LeftTo string
}

// A Batch is what one commit adds.
type Batch struct {
	Records [][]byte
	// Root is that of the log with those records.
	Root statement.Digest
	// Files take the next numbers of change, in this order.
	Files []File
}

// After returns the position that a batch leads to.
func (b Batch) After(before Position) Position {
	return Position{statement.Head{Size: before.Size + uint64(len(b.Records)), Root: b.Root}, before.Files + uint64(len(b.Files))}
}

// A Listed is a stored file as its last change left it, without its content.
type Listed struct {
	Digest statement.Digest
	Change uint64
	stored.State
}

// A File is a Listed with its content, or with nil if the database has that already.
type File struct {
	Listed
	Content []byte
}
