//go:build linux || darwin

package terminal

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// BeforeStopping has pause called whenever the terminal is about to stop the process:
// at Ctrl-Z, or when a background job uses it. What pause returns is called when the
// process goes on. With a delay, the process cannot be stopped that way until it has passed.
func BeforeStopping(pause func() (resume func()), delay time.Duration) {
	caught := slices.DeleteFunc([]os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU},
		func(s os.Signal) bool { return !stops(s.(syscall.Signal)) })
	switch {
	case len(caught) == 0:
	case delay == 0:
		pauseAt(caught, pause)
	default:
		signal.Ignore(caught...)
		time.AfterFunc(delay, func() { pauseAt(caught, pause) })
	}
}

func pauseAt(caught []os.Signal, pause func() (resume func())) {
	stopping, continued := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stopping, caught...)
	go func() {
		for cause := range stopping {
			signal.Notify(continued, syscall.SIGCONT)
			resume := pause()
			// A long pause can outlast the stop that it was for.
			if len(continued) == 0 {
				stopBy(cause.(syscall.Signal))
			}
			// A read of the terminal repeats its signal until the process has stopped.
			discard(stopping)
			discard(continued)
			signal.Notify(stopping, caught...)
			resume()
		}
	}()
}

func discard(signals chan os.Signal) {
	signal.Stop(signals)
	if len(signals) > 0 {
		<-signals
	}
}
