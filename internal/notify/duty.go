package notify

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
)

// A post is where the duty of telling one receiver is to be had, with its position. It keeps a
// second process with the same receiver from telling it everything twice.
type post struct {
	// name is the receiver's in the group, if there is one.
	name string
	// files is the path, but for its ending, of the receiver's files on this machine.
	files string
	group peers.Group
}

// postOf keeps the receiver's id from the database, whose readers could try guesses of its URL against it.
func postOf(ctx context.Context, r Receiver, options Options) (post, error) {
	p := post{files: filepath.Join(options.Folder, r.id()), group: options.Peers}
	if p.group == nil {
		return p, nil
	}
	alias, err := p.group.Alias(ctx, r.id())
	p.name = string(r.format) + "-" + alias
	return p, err
}

func (p post) positionFile() string { return p.files + ".json" }
func (p post) secretFile() string   { return p.files + ".secret" }
func (p post) secretName() string   { return "secret of " + p.name }

// take returns nil while another process has the duty.
func (p post) take(ctx context.Context) (peers.Duty, error) {
	if p.group != nil {
		return p.takeFromGroup(ctx)
	}
	lock := flock.New(p.files + ".lock")
	locked, err := lock.TryLock()
	if !locked {
		return nil, err
	}
	saved, err := readIfThere(p.positionFile())
	if err != nil {
		return nil, fault.Combine(p.unreadable(err), lock.Unlock())
	}
	return fileDuty{lock, p.positionFile(), saved}, nil
}

// takeFromGroup moves this machine's position to the group, if that has none. One that stayed
// here would have everything since told again, should the log come back to this machine.
func (p post) takeFromGroup(ctx context.Context) (peers.Duty, error) {
	duty, err := p.group.Take(ctx, p.name)
	if duty == nil || err != nil {
		return nil, err
	}
	own, err := readIfThere(p.positionFile())
	if own != nil && duty.Saved() == nil {
		err = duty.Save(ctx, own)
		duty = movedDuty{duty, own}
	}
	if own != nil && err == nil {
		err = os.Remove(p.positionFile())
	}
	if err != nil {
		duty.Release()
		return nil, err
	}
	return duty, nil
}

func (p post) unreadable(err error) error {
	const then = "; the receiver then hears again of the tickets that are open"
	if p.group != nil {
		return fault.WithHint(fault.Wrap(err, "reading the position in the database"), "delete the row '"+p.name+"' of the table kgov_duties"+then)
	}
	return fault.WithHint(fault.Wrapf(err, "reading the position in %s", p.positionFile()), "remove that file"+then)
}

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// A fileDuty is held by a lock on this machine, which only its process's end can take away.
type fileDuty struct {
	lock  *flock.Flock
	path  string
	saved []byte
}

func (fileDuty) Held() context.Context { return context.Background() }
func (d fileDuty) Saved() []byte       { return d.saved }
func (d fileDuty) Release()            { _ = d.lock.Unlock() }

func (d fileDuty) Save(_ context.Context, state []byte) error {
	return atomicfile.Write(d.path, 0o600, atomicfile.Replace, atomicfile.Bytes(state))
}

type movedDuty struct {
	peers.Duty
	saved []byte
}

func (d movedDuty) Saved() []byte { return d.saved }
