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
	s.letGoBeforeStopping()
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

// letGoBeforeStopping keeps Ctrl-Z from freezing the store for everyone else. Catching it
// takes two threads, so a Brief run ignores it at first, and mostly ends before it needs them.
func (s *Session) letGoBeforeStopping() {
	var delay time.Duration
	if s.Brief {
		delay = 20 * time.Millisecond
	}
	s.catchStops.Do(func() { terminal.BeforeStopping(storage.Pause, delay) })
}

// surviveClosedPipe keeps `| head` from ending the process with a temporary store left behind.
func surviveClosedPipe() { signal.Ignore(syscall.SIGPIPE) }
