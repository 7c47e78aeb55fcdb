package notify

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	// readPause lets a busy log be read a page at a time, and not once for each write.
	readPause = 50 * time.Millisecond
	// troublePause follows a failure of the store or the disk.
	troublePause = 5 * time.Second
)

// A follower keeps one receiver told. Only its own goroutine uses it.
type follower struct {
	kernel   *kernel.Client
	receiver Receiver
	courier  *courier
	link     func(statement.TicketID) string
	log      *slog.Logger
	post     post
	// duty is nil while another process tells the receiver.
	duty peers.Duty

	position
	// unsaved is set if the receiver has been told more than the saved position says.
	unsaved bool
	project string
	sweeps  schedule
}

func newFollower(ctx context.Context, k *kernel.Client, r Receiver, options Options) (*follower, error) {
	at, err := postOf(ctx, r, options)
	if err != nil {
		return nil, err
	}
	log := options.Logger.With("receiver", r.String())
	courier, err := newCourier(ctx, r, at, options.Timeout, log)
	if err != nil {
		return nil, err
	}
	f := &follower{kernel: k, receiver: r, courier: courier, link: options.Link, log: log, post: at}
	taken, err := f.takeOver(ctx)
	if err == nil && !taken {
		log.Info("another process notifies this receiver; this one takes over when that stops")
	}
	return f, err
}

// takeOver takes the duty and the saved position, unless another process has them.
func (f *follower) takeOver(ctx context.Context) (taken bool, err error) {
	f.duty, err = f.post.take(ctx)
	if f.duty == nil {
		return false, err
	}
	f.sweeps, f.unsaved = schedule{}, false
	f.position, err = parsePosition(f.duty.Saved())
	err = f.post.unreadable(err)
	if err == nil {
		_, err = f.findPlace(ctx)
	}
	if err == nil {
		err = f.save(ctx)
	}
	if err != nil {
		f.letGo()
	}
	return err == nil, err
}

func (f *follower) letGo() {
	if f.duty != nil {
		f.duty.Release()
		f.duty = nil
	}
}

func (f *follower) run(ctx context.Context) {
	defer f.letGo()
	var reported string
	for pause := time.Duration(0); sleep(ctx, pause) == nil; {
		err := f.step(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errGone):
			f.log.Error("the receiver answered 410 Gone, and is told nothing more until kgov is started again")
			return
		case err == nil:
			pause, reported = readPause, ""
		case f.post.group != nil && errors.Is(err, storage.ErrBusy): // the server's log tells of its database
			pause = time.Second
		case err.Error() != reported:
			f.log.Error("notifications are held up", "error", err.Error())
			pause, reported = troublePause, err.Error()
		}
	}
}

// step does the duty for a while, if this process has it or can take it.
func (f *follower) step(ctx context.Context) error {
	if f.duty == nil {
		taken, err := f.takeOver(ctx)
		if !taken {
			return fault.Combine(err, sleep(ctx, time.Second))
		}
		f.log.Info("this process now notifies the receiver")
	}
	held, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.duty.Held(), cancel)()
	err := f.tellAll(held)
	if f.duty.Held().Err() == nil {
		return err
	}
	f.log.Warn("this process was cut off, and leaves the receiver to whichever takes over")
	f.letGo()
	return nil
}

// tellAll tells all that there is to tell, and then waits until there may be more.
func (f *follower) tellAll(ctx context.Context) error {
	size, err := f.findPlace(ctx)
	if err != nil {
		return err
	}
	err = f.readUpTo(ctx, size)
	if err != nil {
		return err
	}
	if f.sweeps.due(f.kernel.Now()) {
		err = f.sweep(ctx)
		if err != nil {
			return err
		}
	}
	bounded, cancel := context.WithTimeout(ctx, f.sweeps.wait(f.kernel.Now()))
	defer cancel()
	_, err = f.kernel.WaitForRecord(bounded, f.Next)
	if bounded.Err() != nil || errors.Is(err, kernel.ErrNotFound) { // the second, if the store was restored
		return nil
	}
	return err
}

// findPlace makes sure that the position is one in this log, and returns the log's size.
func (f *follower) findPlace(ctx context.Context) (size uint64, err error) {
	overview, err := f.kernel.Overview(ctx)
	if err != nil {
		return 0, err
	}
	f.project, size = overview.Settings.Project, overview.Checkpoint.Size
	if f.Store != overview.Checkpoint.Store {
		// A new receiver is spared the history. The first sweep finds what is open.
		last, err := f.kernel.Record(ctx, size-1)
		if err != nil {
			return 0, err
		}
		f.position = position{Store: overview.Checkpoint.Store, Next: size, Time: last.Time, Open: map[statement.TicketID]statement.TicketStatus{}, Allowances: allowances{}}
		f.sweeps = schedule{}
		return size, nil
	}
	last, err := f.kernel.Record(ctx, min(f.Next, size)-1)
	if err != nil || f.Next <= size && last.Time.Equal(f.Time) {
		return size, err
	}
	return size, f.rewind(ctx, size)
}

// rewind goes back to the last record that a restore has kept of those already read.
func (f *follower) rewind(ctx context.Context, size uint64) error {
	for entry, err := range f.kernel.Log(ctx, kernel.LogFilter{Before: min(f.Next, size)}) {
		if err != nil {
			return err
		}
		if !entry.Time.After(f.Time) || entry.Seq == 0 {
			f.Next, f.Time, f.sweeps = entry.Seq+1, entry.Time, schedule{}
			break
		}
	}
	f.log.Warn("the log has lost records, as in a restore; going on from the last that it kept", "record", f.Next-1)
	return nil
}

func (f *follower) readUpTo(ctx context.Context, size uint64) error {
	if f.Next >= size {
		return nil
	}
	f.sweeps.logGrew()
	for entry, err := range f.kernel.Watch(ctx, f.Next) {
		if err == nil {
			err = f.read(ctx, entry)
		}
		if err != nil {
			return err
		}
		f.Next, f.Time = entry.Seq+1, entry.Time
		err = f.saveIfTold(ctx)
		if err != nil || f.Next >= size {
			return err
		}
	}
	return nil
}

func (f *follower) saveIfTold(ctx context.Context) error {
	if !f.unsaved {
		return nil
	}
	err := f.save(ctx)
	f.unsaved = err != nil
	return err
}
