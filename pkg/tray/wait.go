package tray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ask submits the request, and waits for its approval if the options say so.
func (a *attempt) ask(signer ssh.Signer, build func() (kernel.Request, error)) (kernel.Decision, error) {
	if !a.options.Wait && a.options.WaitTimeout == 0 {
		if _, err := build(); err != nil {
			return kernel.Decision{}, err
		}
		decision, err := a.submitter().Authorize(a.ctx, signer, a.request)
		return a.explain(decision), err
	}
	waiting, stopWaiting := context.WithCancel(a.ctx)
	defer stopWaiting()
	var pending kernel.Decision
	var timer *time.Timer
	var deadline time.Time
	stopListening, stopWatching := func() {}, func() (changed string) { return "" }
	decision, err := a.submitter().Await(waiting, signer, func() (kernel.Request, error) {
		stopListening()
		stopWatching()
		// The limit is on the wait for votes, and must not cut into spending them.
		if timer != nil && !timer.Stop() {
			return a.request, context.Canceled
		}
		return build()
	}, func(decision kernel.Decision) {
		a.letGo()
		stopListening = a.listen(stopWaiting) // signals are caught if another caller spent an approval first
		pending = a.explain(decision)
		stopWatching = a.watchFiles(pending.Ticket, stopWaiting)
		if a.options.Waiting != nil {
			a.options.Waiting(pending)
		}
		if a.options.WaitTimeout > 0 {
			deadline = cmp.Or(deadline, time.Now().Add(a.options.WaitTimeout)) // one limit for all of the waits
			timer = time.AfterFunc(time.Until(deadline), stopWaiting)
		}
	})
	stopListening()
	changed := stopWatching()
	gaveUp := errors.Is(err, context.Canceled) && a.ctx.Err() == nil && a.keptSignal == nil
	switch {
	case gaveUp && changed != "":
		pending.Reason = fmt.Sprintf("%s changed while the ticket %s waited, so that is stale", changed, pending.Ticket.Short())
		pending.Next = "make the request again, which replaces it"
		return pending, nil
	case gaveUp && timer != nil:
		return pending, nil
	}
	return a.explain(decision), err
}

// watchFiles calls onStale if a ticket goes stale. Its result ends the watch, and says what had changed.
func (t *Tray) watchFiles(id statement.TicketID, onStale func()) (stop func() (changed string)) {
	var command *statement.Command
	return WatchStale(t.ctx, onStale, func(ctx context.Context) string {
		t := t.WithContext(ctx)
		if command == nil && id != "" {
			command = t.commandOf(id)
		}
		if command == nil {
			return ""
		}
		changed, _ := t.ChangedFiles(command) // what cannot be compared is not known to be stale
		if len(changed) == 0 {
			return ""
		}
		standing, err := t.store.Standing(ctx, id)
		if err != nil || standing.Status != statement.Pending || standing.Lasting != nil && standing.Lasting.AnyContent {
			return ""
		}
		return difference{paths: changed}.String()
	})
}

// lookPause is the least time between two looks at a ticket's files.
const lookPause = 2 * time.Second

// WatchStale calls onStale once two looks in a row say what has changed: a file that a tool makes and removes
// again is no cause to give up a wait. Looking takes a twentieth of the time at most. Its result ends the
// watch, and returns what the last look said if onStale was called.
func WatchStale(ctx context.Context, onStale func(), look func(context.Context) (changed string)) (stop func() (changed string)) {
	ctx, cancel := context.WithCancel(ctx)
	var found string
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for pause, before := lookPause, ""; found == ""; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			start := time.Now()
			now := look(ctx)
			if before != "" {
				found = now
			}
			pause, before = max(lookPause, 20*time.Since(start)), now
		}
		onStale()
	})
	return func() string {
		cancel()
		watcher.Wait()
		return found
	}
}
