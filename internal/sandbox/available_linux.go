package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Available returns nil if this system can confine, and otherwise an ErrUnavailable with
// the cause and the remedy. It finds out by trying. Start gives the same error, so
// there is no need to ask first.
func Available() error {
	s := &Sandbox{defences: allDefences()}
	err := s.spawn()
	if err != nil {
		return err
	}
	defer s.reap()
	// With no program in it, a plan that has worked fails at its very last step.
	s.send(s.basics()...)
	s.send(say(doProc, "/proc"), say(doDevice, os.DevNull), say(doWrite, emptyFile))
	s.send(s.entry()...)
	s.send(say(doRun, "/", "", "1", "/none"))
	err = s.awaitStart()
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	return nil
}

// unavailable words the failure of something that every sandbox needs.
func unavailable(failure error) error {
	cause, remedy := diagnose(failure, func(path string) (string, bool) {
		content, err := os.ReadFile(path)
		return strings.TrimSpace(string(content)), err == nil
	})
	return fault.New(ErrUnavailable, remedy, "the sandbox cannot run here: %s (%v)", cause, failure)
}

// diagnose finds the likeliest cause of a failure from the system's files.
func diagnose(failure error, read func(path string) (content string, exists bool)) (cause, remedy string) {
	is := func(path, value string) bool {
		content, _ := read(path)
		return content == value
	}
	exists := func(path string) bool {
		_, found := read(path)
		return found
	}
	var major, minor int
	release, _ := read("/proc/sys/kernel/osrelease")
	_, unknown := fmt.Sscanf(release, "%d.%d", &major, &minor)
	switch {
	case exists(ownFolder + "/gitconfig"):
		return "this is a sandbox already, and they do not nest", "run the program as it is"
	case unknown == nil && (major < 5 || major == 5 && minor < 12):
		return "it needs Linux 5.12, and this is " + release, "upgrade the kernel"
	case errors.Is(failure, unix.EBUSY):
		return "this kernel needs a seccomp listener to keep the program from your sockets, and WSL's mirrored networking or a container has taken the only one",
			"set networkingMode=NAT in .wslconfig and run `wsl --shutdown`, or run kgov outside the container"
	case is(ptraceScope, noPtrace) && errors.Is(failure, unix.EPERM):
		return "kernel.yama.ptrace_scope is 3, so kgov cannot check the program's connections", "set it to 2 in /etc/sysctl.d, and restart the machine"
	case exists("/.dockerenv") || exists("/run/.containerenv") || exists("/var/run/secrets/kubernetes.io/serviceaccount/namespace"):
		return "this container does not allow namespaces of its own",
			"run kgov on the host, or start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor allows user namespaces only to programs that have a profile",
			"install kgov in /usr/local/bin, copy docs/kgov.apparmor from its archive to /etc/apparmor.d/kgov, and run `sudo apparmor_parser -r /etc/apparmor.d/kgov`"
	case is("/proc/sys/kernel/unprivileged_userns_clone", "0"):
		return "user namespaces are turned off for ordinary users", "run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case is("/proc/sys/user/max_user_namespaces", "0"):
		return "user namespaces are turned off", "run `sudo sysctl user.max_user_namespaces=15000`"
	case errors.Is(failure, unix.ENOSPC):
		return "a limit on namespaces is reached", "end some sandboxes or containers, or raise the limits in /proc/sys/user"
	}
	return "the kernel or a security policy refuses", "run kgov outside any container, chroot or other sandbox, on a kernel with user namespaces and seccomp"
}
