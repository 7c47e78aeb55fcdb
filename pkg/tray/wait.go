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
	stopListening, stopWatching := func() {}, func() (changed []string) { return nil }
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
	case gaveUp && len(changed) > 0:
		pending.Reason = fmt.Sprintf("%s changed while the ticket %s waited, so that is stale and takes no approval", difference{paths: changed}, pending.Ticket.Short())
		pending.Next = "make the request again, which replaces it"
		return pending, nil
	case gaveUp && timer != nil:
		return pending, nil
	}
	return a.explain(decision), err
}

// watchFiles calls onStale if a ticket goes stale. Its result ends the watch, and says what had changed.
func (t *Tray) watchFiles(id statement.TicketID, onStale func()) (stop func() (changed []string)) {
	ctx, cancel := context.WithCancel(t.ctx)
	var changed []string
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if changed = t.AwaitStale(ctx, id); len(changed) > 0 {
			onStale()
		}
	})
	return func() []string {
		cancel()
		watcher.Wait()
		return changed
	}
}

// lookPause is the least time between two looks at a ticket's files.
const lookPause = 2 * time.Second

// AwaitStale returns what has changed under a pending ticket, once two looks in a row find
// something: a file that a tool makes and removes again is no cause to give up. It returns nil
// when ctx ends, and for a ticket that cannot go stale. It spends a twentieth of its time on looking, at most.
func (t *Tray) AwaitStale(ctx context.Context, id statement.TicketID) []string {
	t = t.WithContext(ctx)
	var command *statement.Command
	var wasStale bool
	for pause := lookPause; id != ""; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		start := time.Now()
		if command == nil {
			command = t.commandOf(id)
		}
		if command == nil || command.Entry.Run == statement.RunSnapshot {
			return nil
		}
		changed, _ := t.ChangedFiles(command) // what cannot be compared is not known to be stale
		if wasStale && len(changed) > 0 {
			standing, err := t.store.Standing(ctx, id)
			if err == nil && standing.Status == statement.Pending && (standing.Lasting == nil || !standing.Lasting.AnyContent) {
				return changed
			}
		}
		wasStale, pause = len(changed) > 0, max(lookPause, 20*time.Since(start))
	}
	return nil
}
