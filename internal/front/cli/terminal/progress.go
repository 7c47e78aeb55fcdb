package terminal

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
)

// Progress shows on standard error that a long task is alive, from its first
// second on. Print nothing else until stop is called.
func (t *Terminal) Progress(task string) (report func(done, total uint64), stop func()) {
	return t.ProgressOf(task, "records")
}

// ProgressOf is Progress for a task that counts something other than records.
func (t *Terminal) ProgressOf(task, unit string) (report func(done, total uint64), stop func()) {
	var done, total atomic.Uint64
	finished, quiet := make(chan struct{}), make(chan struct{})
	start := time.Now()
	showing := time.AfterFunc(time.Second, func() {
		defer close(quiet)
		for {
			line, pause := task, 5*time.Second
			if n, of := done.Load(), total.Load(); of > 0 {
				line += fmt.Sprintf(": %d of %d %s", n, max(n, of), unit)
			} else if n > 0 {
				line += fmt.Sprintf(": %d %s", n, unit)
			}
			line += " (" + present.Span(time.Since(start)) + ")"
			if t.Err.IsTerminal {
				pause = 200 * time.Millisecond
				line = "\r\x1b[K" + line
			} else {
				line += "\n"
			}
			fmt.Fprint(os.Stderr, line)
			select {
			case <-finished:
				if t.Err.IsTerminal {
					fmt.Fprint(os.Stderr, "\r\x1b[K")
				}
				return
			case <-time.After(pause):
			}
		}
	})
	report = func(n, of uint64) {
		done.Store(n)
		total.Store(of)
	}
	stop = func() {
		if !showing.Stop() {
			close(finished)
			<-quiet
		}
	}
	return report, stop
}

// While runs a task that may be long and has no count to show.
func (t *Terminal) While(task string, fn func() error) error {
	_, stop := t.Progress(task)
	defer stop()
	return fn()
}
