//go:build unix

package cli

import (
	"os"
	"syscall"
)

// forwarded are the signals that a running command gets in kgov's place.
var forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
