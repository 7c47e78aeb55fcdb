//go:build !linux

package warm

// probeWaiting has nothing to try out here.
func probeWaiting() {}
