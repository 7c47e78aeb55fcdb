package session

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// CatchInterrupt turns Ctrl-C, or the loss of the terminal, into the end of s.Ctx, for
// commands that have something to clean up. Call what it returns when they are done.
func (s *Session) CatchInterrupt() func() {
	s.letGoBeforeStopping(0)
	earlier := s.Ctx
	ctx, stopHangUps := earlier, func() {}
	// A hang-up often comes twice, from the shell and from the system. Under nohup it must do nothing.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stopHangUps = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C is not caught, in case the first found a read that waits.
	context.AfterFunc(ctx, stop)
	s.Ctx = ctx
	return func() {
		stop()
		stopHangUps()
		s.Ctx = earlier
	}
}

// briefRun is longer than most runs take that wait for nothing.
const briefRun = 20 * time.Millisecond

// letGoBeforeStopping keeps Ctrl-Z from freezing the store for everyone else. Catching it takes
// three threads, so a run that is in a hurry ignores it for the delay, or until catchStopsNow.
func (s *Session) letGoBeforeStopping(delay time.Duration) {
	if s.endStopDelay == nil {
		s.endStopDelay = terminal.BeforeStopping(storage.Pause, delay)
	}
}

// catchStopsNow must come before the terminal is read, or a program is started that may read it.
func (s *Session) catchStopsNow() {
	if s.endStopDelay != nil {
		s.endStopDelay()
	}
}

// surviveClosedPipe keeps `| head` from ending the process with a temporary store left behind.
func surviveClosedPipe() { signal.Ignore(syscall.SIGPIPE) }
