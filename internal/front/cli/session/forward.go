package session

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/cli/warm"
)

// Catching signals takes Go three threads and a seventh of a short run's time. So a run that is
// likely to start a command catches them on another core, while it decides. Until the command
// starts they must still end kgov, and so one that comes sooner is only held back, and briefly.

// ExpectCommand says, before the store is opened, that this run will probably start a command.
// Call what it returns when the run is over.
func (s *Session) ExpectCommand() (done func()) {
	s.ExpectWrite()
	s.willRun = runtime.GOOS != "windows" // where a signal cannot be raised again
	return s.forwarded.letGo
}

// Signals is for just before a command starts. It returns the signals to pass on to it.
func (s *Session) Signals() <-chan os.Signal {
	s.catchStopsNow() // the command would inherit their being ignored
	return s.forwarded.take()
}

// catchEarly gives the idle core its work in the order in which the run needs it.
func (s *Session) catchEarly() {
	go func() {
		warm.Meet(warm.Writing)
		s.catchStopsNow()
		s.forwarded.holdBack()
		warm.Meet(warm.Running)
	}()
}

// forwarded is the signals that a command gets in kgov's place.
type forwarded struct {
	mu      sync.Mutex
	signals chan os.Signal
	// settled is set once they have been taken or let go. Nothing is held back after that.
	settled bool
}

func (f *forwarded) holdBack() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.settled {
		f.catch()
		time.AfterFunc(briefRun, f.letGo)
	}
}

func (f *forwarded) letGo() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.settled && f.signals != nil {
		f.raiseHeld()
	}
	f.settled = true
}

func (f *forwarded) take() <-chan os.Signal {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.settled && f.signals != nil && f.anyCame() {
		f.raiseHeld()
	}
	f.settled = true
	if f.signals == nil {
		f.catch()
	}
	return f.signals
}

func (f *forwarded) catch() {
	f.signals = make(chan os.Signal, 8)
	// Catching a signal that nohup ignores would stop the child ignoring it.
	if caught := slices.DeleteFunc(launch.Forwarded(), signal.Ignored); len(caught) > 0 {
		signal.Notify(f.signals, caught...)
	}
}

// anyCame counts signals that are still on their way to the channel, since Stop waits for those.
func (f *forwarded) anyCame() bool {
	another := make(chan os.Signal, 1)
	signal.Notify(another, syscall.SIGTERM)
	signal.Stop(another)
	return len(f.signals) > 0
}

// raiseHeld stops catching, and lets each signal that has come do what it would have done.
func (f *forwarded) raiseHeld() {
	signal.Stop(f.signals)
	close(f.signals)
	for held := range f.signals {
		// Go does nothing about the others.
		if slices.Contains([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, held) {
			terminal.Raise(held)
		}
	}
	f.signals = nil
}
