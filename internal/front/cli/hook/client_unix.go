//go:build unix

package hook

import "golang.org/x/sys/unix"

// nobodyListens reports whether the other end of standard output has been closed.
func nobodyListens() bool {
	output := []unix.PollFd{{Fd: 1}}
	_, err := unix.Poll(output, 0)
	return err == nil && output[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
