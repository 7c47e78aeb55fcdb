package tray

import (
	"context"
	"os"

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
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	stop := listen(a.signals, 2, giveUp)
	defer func() { a.keptSignal = stop() }()
	return protocol.Submit.Call(ctx, a.store, envelope)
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

// listen calls end at the nth signal, unless stop is called first. That returns the last to have come.
func listen(signals <-chan os.Signal, n int, end func()) (stop func() os.Signal) {
	stopped, result := make(chan struct{}), make(chan os.Signal, 1)
	go func() {
		var last os.Signal
		defer func() { result <- last }()
		for range n {
			select {
			case last = <-signals:
			case <-stopped:
				return
			}
		}
		end()
	}()
	return func() os.Signal {
		close(stopped)
		return <-result
	}
}
