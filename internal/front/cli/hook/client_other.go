//go:build !unix

package hook

func nobodyListens() bool { return false }
