package pgtest

import (
	"os"
	"syscall"
)

// nobody owns the cluster if the tests run as root, which PostgreSQL refuses to do.
const nobody = 65534

func handOver(path string) error {
	if os.Getuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

// asOwner also ends the process with a test that is killed.
func asOwner() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}
