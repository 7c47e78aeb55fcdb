// Package peers is what the servers of one log have in common beside the log. A server
// on its own has no [Group].
package peers

import (
	"context"
	"iter"
	"time"
)

// A Group is one server's way to the others. It is safe for concurrent use. While it cannot
// reach them, its errors are a storage.ErrBusy.
//
// Only the servers can read the values that it carries, and it returns none but one that a server
// gave it under that name. Whoever writes the database can withhold one, or put an older one back.
type Group interface {
	// Alias returns what every server calls a secret, and nobody else can test a guess against.
	// The database shows the names given to Agree and Take, so use it for a secret in those.
	Alias(ctx context.Context, secret string) (string, error)

	// Agree returns the first value that any server proposed under a name.
	Agree(ctx context.Context, name string, proposal []byte) ([]byte, error)

	// Claim reports whether no server has claimed a name before, and keeps it claimed for at
	// least its life. The name may be a secret. A server that has heard of a claim holds to it,
	// even if the database forgets.
	Claim(ctx context.Context, name string, life time.Duration) (first bool, err error)
	// Note keeps a value with a claim, in place of any other, and does nothing if there is no such claim.
	Note(ctx context.Context, name string, value []byte) error
	// Noted returns the value that is kept with a claim, if there is one.
	Noted(ctx context.Context, name string) ([]byte, error)
	// End drops the value of a claim that has at most this life left. A server that has heard of
	// that holds to it, even if the database has the value again.
	End(ctx context.Context, name string, life time.Duration) error

	// Take returns a duty, or nil while another server has it.
	Take(ctx context.Context, name string) (Duty, error)

	// Kept returns the saved states of all duties, and all agreed values, by name.
	Kept(ctx context.Context) (duties, agreed map[string][]byte, err error)

	// Answer has a function answer the other servers' questions from now on. Call it once.
	Answer(ctx context.Context, answer func(ctx context.Context, question []byte) []byte) error
	// Ask puts a question to each other server that answers, and yields the answers as they
	// come. It passes over a server that turns out to be gone. No server answers it twice.
	Ask(ctx context.Context, question []byte) iter.Seq2[[]byte, error]

	// Begin notes a job that this server may start, and needs Answer to have been called. Unless
	// it is ended as settled, it becomes abandoned when it ends or this server is gone.
	Begin(ctx context.Context, name string, state []byte) (end func(settled bool), err error)
	// Unsettled reports whether any server has begun a job of this name that is not settled.
	Unsettled(ctx context.Context, name string) (bool, error)
	// Abandoned returns the jobs whose name no server is working on any more.
	Abandoned(ctx context.Context) ([]Job, error)
	// Settle forgets an abandoned job.
	Settle(ctx context.Context, id string) error
}

// A Job is one server's note of something that it may have started.
type Job struct {
	ID    string
	State []byte
}

// A Duty is work that one server does for all, until it lets go, dies or is cut off.
type Duty interface {
	// Held ends before any other server can take the duty.
	Held() context.Context
	// Saved is what was last saved before the duty was taken, if anything was.
	Saved() []byte
	// Save keeps a state for whoever has the duty next. It fails once another has.
	Save(ctx context.Context, state []byte) error
	// Release lets another server take the duty at once.
	Release()
}
