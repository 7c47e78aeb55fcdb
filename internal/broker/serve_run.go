package broker

import (
	"context"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// run runs a command outside, with its streams in notes. It is stopped if its caller goes,
// unless it was approved and kgov itself has ended the sandbox: half a deploy is worse than a whole one.
func (s server) run(ctx context.Context, in runInput) (tray.Result, error) {
	select {
	case s.runs <- struct{}{}:
		defer func() { <-s.runs }()
	default:
		return tray.Result{}, fault.As(kernel.ErrRefused, "", fault.New(kernel.ErrCapped, "try again when one has ended", "%d commands are running or waiting already", maxRuns))
	}
	call := ctx
	ctx, stop := context.WithCancelCause(context.WithoutCancel(call))
	defer stop(nil)
	var approved atomic.Bool
	defer context.AfterFunc(call, func() {
		if approved.Load() && s.wasStopped() {
			select {
			case <-s.abandoned:
			case <-ctx.Done():
			}
		}
		stop(context.Cause(call))
	})()
	caller := remote.CallerOf(ctx)
	tellDecision := func(name string) func(kernel.Decision) {
		return func(decision kernel.Decision) {
			body, _ := json.Marshal(decision, jsontext.AllowInvalidUTF8(true)) // with that, it cannot fail
			_ = caller.Tell(name, body)                                        // a caller that has gone ends ctx
		}
	}
	signals, input := make(chan os.Signal, 8), make(chan []byte, 1)
	go sortNotes(ctx, stop, caller, signals, input)
	_ = caller.Tell(noteAccepted, nil)
	options := tray.RunOptions{
		Attachments: in.Attachments, Wait: in.Wait, WaitTimeout: time.Duration(in.WaitNanos), Input: in.Input,
		Stdout: noteWriter{caller, noteStdout}, Stderr: noteWriter{caller, noteStderr},
		Waiting: tellDecision(noteWaiting),
		Starting: func(decision kernel.Decision) {
			approved.Store(decision.Cause == statement.CauseTicket)
			tellDecision(noteStarting)(decision)
		},
		Notice: func(line string) { _ = caller.Tell(noteNotice, []byte(line)) },
		Signals: func() <-chan os.Signal {
			_ = caller.Tell(noteCatch, nil)
			return signals
		},
	}
	if in.HasStdin {
		// With a file, the command's end does not wait for the end of its input.
		reader, writer, err := os.Pipe()
		if err != nil {
			return tray.Result{}, err
		}
		defer func() { _ = reader.Close() }()
		go fetchInput(ctx, caller, input, writer)
		options.Stdin = reader
	}
	return s.desk.Run(ctx, in.Words, options)
}

// wasStopped waits a moment, since a caller's end is noticed before its sandbox's.
func (s server) wasStopped() bool {
	select {
	case <-s.stopped:
		return true
	case <-time.After(500 * time.Millisecond):
		return false
	}
}

// sortNotes drops what was not asked for, and the signals that kgov does not pass on.
func sortNotes(ctx context.Context, stop context.CancelCauseFunc, caller *remote.Caller, signals chan<- os.Signal, input chan<- []byte) {
	for {
		select {
		case <-ctx.Done():
			return
		case note := <-caller.Notes():
			switch {
			case note.Name == noteStop && len(note.Body) > 0:
				stop(tray.ErrStop)
			case note.Name == noteStop:
				stop(nil)
			case note.Name == noteStdin:
				offer(input, note.Body)
			case note.Name == noteSignal && len(note.Body) == 1 && slices.Contains(launch.Forwarded(), os.Signal(syscall.Signal(note.Body[0]))):
				offer(signals, os.Signal(syscall.Signal(note.Body[0])))
			}
		}
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// fetchInput asks for one piece at a time, so that unread input never holds up a signal.
func fetchInput(ctx context.Context, caller *remote.Caller, input <-chan []byte, pipe io.WriteCloser) {
	// If the caller goes, the pipe stays open a while: a command that is being stopped must
	// not take the part that it got for the whole.
	context.AfterFunc(ctx, func() { time.AfterFunc(2*launch.StopGrace, func() { _ = pipe.Close() }) })
	for caller.Tell(noteRead, nil) == nil {
		select {
		case <-ctx.Done():
			return
		case piece := <-input:
			if _, err := pipe.Write(piece); err != nil || len(piece) == 0 {
				_ = pipe.Close()
				return
			}
		}
	}
}

type noteWriter struct {
	caller *remote.Caller
	name   string
}

func (w noteWriter) Write(p []byte) (int, error) {
	_ = w.caller.Tell(w.name, p) // whether the command goes on without its caller is settled in run
	return len(p), nil
}
