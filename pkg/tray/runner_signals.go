package tray

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The server starts a run before it answers. A Ctrl-C that ended this process meanwhile would
// leave the run going, so signals are caught before a request that is likely to start one.

// submitToRunner keeps one signal for when the answer is in. A second gives up on the answer.
func (a *attempt) submitToRunner(ctx context.Context, envelope statement.Envelope) (kernel.Decision, error) {
	if a.options.Signals != nil && a.signals == nil {
		foreseen, err := a.store.Check(ctx, a.as, a.request)
		if err == nil && (foreseen.Allowed() || foreseen.Status == statement.Approved) {
			a.catchSignals()
		}
	}
	asking, giveUp := context.WithCancel(ctx)
	defer giveUp()
	stop := a.listen(func() {
		a.notice("waiting for the server's answer, since it may have started the run; a second Ctrl-C gives up")
	}, giveUp)
	decision, err := protocol.Submit.Call(asking, a.store, envelope)
	stop()
	switch {
	case err != nil && asking.Err() != nil && ctx.Err() == nil:
		return decision, fault.New(ErrDetached, "`kgov runner list` shows whether it did; do not ask for it a second time", "stopped waiting for the server, which may have started the run")
	case a.keptSignal != nil && (err == nil && !decision.Allowed() || errors.Is(err, kernel.ErrCapped)): // nothing started
		return decision, context.Canceled
	}
	return decision, err
}

func (a *attempt) catchSignals() {
	if a.options.Signals != nil && a.signals == nil {
		a.signals = a.options.Signals()
	}
}

// nextSignal gives the kept signal, or else the next to come. It is nil if none are caught.
func (a *attempt) nextSignal() <-chan os.Signal {
	if a.keptSignal == nil {
		return a.signals
	}
	kept := make(chan os.Signal, 1)
	kept <- a.keptSignal
	return kept
}

// listen keeps the first signal to come, and calls one more of its functions for each, until stop is called.
func (a *attempt) listen(onEach ...func()) (stop func()) {
	stopped := make(chan struct{})
	var listening sync.WaitGroup
	listening.Go(func() {
		for _, act := range onEach {
			select {
			case signal := <-a.signals:
				a.keptSignal = cmp.Or(a.keptSignal, signal)
				act()
			case <-stopped:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		listening.Wait()
	})
}
