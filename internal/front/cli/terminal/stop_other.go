//go:build !linux && !darwin

package terminal

import "time"

// BeforeStopping does nothing on this system.
func BeforeStopping(func() (resume func()), time.Duration) {}
