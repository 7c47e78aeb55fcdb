//go:build !linux

package pgtest

import "syscall"

func handOver(string) error { return nil }

func asOwner() *syscall.SysProcAttr { return nil }
