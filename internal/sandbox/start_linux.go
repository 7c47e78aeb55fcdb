package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
)

// defences are how a sandbox is built. The program only ever uses allDefences. Tests
// take one away, to show that it is what stops them.
type defences struct {
	namespaces uintptr
	// fence is set if the kernel can fence off sockets. If not, a connector does.
	fence bool
	// served is set if it has the machine's network.
	served bool
	// alter, if set, gives what to send in place of each step.
	alter func(message) []message
}

func allDefences() defences {
	return defences{
		namespaces: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWNET,
		fence:      canFenceSockets(),
	}
}

// A Sandbox is a confined program that is running.
type Sandbox struct {
	defences
	pid     int
	control channel
	sending sync.Mutex

	broker, proxy net.Listener
	streams       streams
	lookout       lookout
	// closers undo what was set up outside, once nothing is left inside.
	closers []func()

	ended, stopped chan struct{}
	outcome        Outcome
	err            error
}

// Start runs a program in a new sandbox. The context's end kills everything in it, and so
// does the end of this process. If the program is not found inside, the error is an
// exec.ErrNotFound.
func Start(ctx context.Context, spec Spec) (*Sandbox, error) {
	d := allDefences()
	if !spec.Served {
		return start(ctx, spec, d, spare.Swap(nil))
	}
	return start(ctx, spec, d.forServer(), nil)
}

func (d defences) forServer() defences {
	d.namespaces &^= unix.CLONE_NEWNET
	d.served = true
	return d
}

// A spawned is a first process that waits for its plan, once it is ready.
type spawned struct {
	ready   chan struct{}
	sandbox *Sandbox
	err     error
}

func spawnInBackground(d defences) *spawned {
	first := &spawned{ready: make(chan struct{}), sandbox: &Sandbox{defences: d, ended: make(chan struct{}), stopped: make(chan struct{})}}
	go func() {
		first.err = first.sandbox.spawn()
		close(first.ready)
	}()
	return first
}

// spare is what Prepare has left for the next Start.
var spare atomic.Pointer[spawned]

// Prepare makes the namespaces for the next Start while the caller does other work. Call
// it at most once. If no Start follows, they end with this process.
func Prepare() { spare.Store(spawnInBackground(allDefences())) }

// errMoved means that a file was moved between the search for it and its cover.
var errMoved = errors.New("the workspace keeps changing")

const startTries = 3

func start(ctx context.Context, spec Spec, d defences, first *spawned) (*Sandbox, error) {
	for tries := 1; ; tries++ {
		if first == nil || tries > 1 {
			first = spawnInBackground(d)
		}
		<-first.ready
		if first.err != nil {
			return nil, first.err
		}
		s := first.sandbox
		stop := context.AfterFunc(ctx, func() { _ = s.control.CloseWrite() })
		s.closers = append(s.closers, func() { stop() })
		changes, err := s.setUp(ctx, spec)
		if err == nil {
			go s.supervise(changes)
			return s, nil
		}
		s.reap()
		if !errors.Is(err, errMoved) || tries == startTries {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
}

// spawn starts the first process, which gets ready while its plan is worked out.
func (s *Sandbox) spawn() error {
	if !initialised.Load() {
		return fault.New(ErrUnavailable, "call tray.EnableSandbox first in its main function", "this program has not enabled the sandbox")
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFd(pair[1])
	s.control, err = channelOn(os.NewFile(uintptr(pair[0]), "control"))
	if err != nil {
		return err
	}
	uid, gid := os.Geteuid(), os.Getegid()
	const closed = ^uintptr(0) // Go's runtime opens the null device in its place
	s.pid, err = syscall.ForkExec("/proc/self/exe", []string{firstName}, &syscall.ProcAttr{
		Dir:   "/",
		Files: []uintptr{closed, closed, closed, uintptr(pair[1])},
		Sys: &syscall.SysProcAttr{
			Cloneflags:  s.namespaces,
			Setsid:      true,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
			AmbientCaps: []uintptr{
				unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_RESOURCE, unix.CAP_SETPCAP,
				unix.CAP_SYS_PTRACE,                                    // for the connector, and to name a file that fails a hold
				unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN, // for the caches' layers
			},
		},
	})
	if err != nil {
		closeAll(s.control)
		return unavailable(fault.Wrap(err, "making namespaces"))
	}
	return nil
}

// send ignores a failure, since the first process's last report says what went wrong.
func (s *Sandbox) send(steps ...message) {
	s.sending.Lock()
	defer s.sending.Unlock()
	for _, step := range steps {
		sent := []message{step}
		if s.alter != nil {
			sent = s.alter(step)
		}
		for _, m := range sent {
			if s.control.send(m) != nil {
				_ = s.control.CloseWrite() // no later step may be taken without this one
			}
		}
	}
}

// basics are the steps that come before any mount.
func (d defences) basics() []message {
	steps := []message{say(doSealDescriptors), say(doDropPrivileges), say(doFilterCalls)}
	if !d.fence {
		steps = append(steps, say(doConnectForIt, strconv.FormatBool(d.served)))
	}
	return append(steps, say(doForbidNesting), say(doRoot))
}

// entry has the steps that come after the layout.
func (d defences) entry() []message {
	steps := []message{say(doEnter)}
	if !d.served {
		steps = append(steps, say(doListen))
	}
	if d.fence {
		steps = append(steps, say(doFenceSockets))
	}
	if d.fence && d.served {
		steps = append(steps, say(doScopeSockets))
	}
	return steps
}

// setUp sends the plan, and returns a function that lists the changes since.
func (s *Sandbox) setUp(ctx context.Context, spec Spec) (changes func() ([]Change, error), err error) {
	layout, err := planLayout(spec)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, layout.unlock)
	s.lookout.root, err = os.Stat(layout.root)
	if err != nil {
		return nil, err
	}
	s.send(s.basics()...)
	s.send(layout.steps()...)
	s.send(s.entry()...)

	registry, err := openRegistry()
	if err != nil {
		return nil, err
	}
	defer closeAll(registry.folder)
	peers, err := registry.live(ofSandbox, layout.places)
	if err != nil {
		return nil, err
	}
	defer closeAll(peers...)
	covers, err := planCovers(ctx, layout, spec.Private, peers)
	if err != nil {
		return nil, err
	}
	s.send(covers.steps()...)
	s.send(layout.userSteps()...)
	s.send(covers.gitSettings()...)
	err = s.register(registry, layout.places, covers, spec.Holder)
	if err != nil {
		return nil, fault.Wrap(err, "recording the sandbox")
	}

	run, err := s.streams.open(spec)
	if err != nil {
		return nil, err
	}
	s.send(s.streams.terminalSteps()...)
	run.args = append([]string{layout.dir, run.arg(0), strconv.Itoa(len(spec.Argv))}, spec.Argv...)
	run.args = append(run.args, layout.environment(spec.Env)...)
	s.send(run)
	closeAll(run.files...)
	err = s.awaitStart()
	if err != nil {
		return nil, err
	}
	s.streams.relay()
	if !s.served {
		s.lookout.layout, s.lookout.private, s.lookout.send = layout, spec.Private, s.send
		s.lookout.changes = spec.PrivateChanges
		looking, stop := context.WithCancel(ctx)
		s.closers = append(s.closers, stop)
		go s.lookout.run(looking)
	}
	return covers.changes, nil
}

// register lets holders find the sandbox, and joins the holds that there are.
func (s *Sandbox) register(registry registry, places []string, c *covers, holder *Held) error {
	own := registry.newRecord(ofSandbox, places)
	own.covered, own.unmatched = c.covered, c.unmatched
	s.closers = append(s.closers, own.remove)
	s.lookout.record = own
	listener, err := listenAt(unix.AF_UNIX, &unix.SockaddrUnix{Name: registry.socket(own)})
	if err != nil {
		return err
	}
	defer closeAll(listener)
	err = own.publish()
	if err != nil {
		return err
	}
	s.send(say(doServeHolds).with(listener, own.file))
	holds, err := registry.live(ofHold, places)
	for _, hold := range holds {
		if holder == nil || hold.path != holder.record {
			s.send(say(doStartHeld).with(hold.file))
		}
	}
	closeAll(holds...)
	return err
}

func (s *Sandbox) awaitStart() error {
	for {
		report, err := s.control.receive()
		if err != nil && s.lookout.processes != nil {
			return nil // the program may have run, and killed it, so its changes must be listed
		}
		if err != nil {
			return unavailable(fault.Wrap(err, "its first process ended"))
		}
		switch report.verb {
		case saidListening:
			var errBroker, errProxy error
			s.broker, errBroker = net.FileListener(report.files[0])
			s.proxy, errProxy = net.FileListener(report.files[1])
			closeAll(report.files...)
			if errBroker != nil || errProxy != nil {
				return errors.Join(errBroker, errProxy)
			}
		case saidTerminal:
			s.streams.terminal.master = report.files[0]
		case saidStarting:
			s.lookout.processes = report.files[0]
			s.closers = append(s.closers, func() { closeAll(report.files...) })
		case saidStarted:
			return nil
		default:
			return stepFailure(verb(report.arg(0)), report.arg(1), report.arg(2), syscall.Errno(report.number(3)))
		}
	}
}

func stepFailure(step verb, path, cause string, errno syscall.Errno) error {
	path, cause = text.Word(path), text.Line(cause)
	switch step {
	case doRun:
		if errno == unix.ENOENT {
			return fault.New(exec.ErrNotFound, "put its folder on your PATH, or show the sandbox what it needs with --read; a script must have LF line endings",
				"%s, or its interpreter, is not found in the sandbox", path)
		}
		return fault.WithHint(fmt.Errorf("starting %s in the sandbox: %s", path, cause),
			"check that it is executable (`chmod +x`), and is built for this machine or begins with a line such as #!/bin/sh")
	case doCover, doFreeze, doPin:
		switch errno {
		case unix.ESTALE, unix.ENOENT, unix.ELOOP, unix.ENOTDIR:
			return fault.New(errMoved, "try again when it is quiet", "%s was moved while the sandbox was starting", path)
		case unix.EMFILE, unix.ENOSPC:
			return fault.New(ErrRefused, "raise fs.inotify.max_user_instances and max_user_watches with sysctl", "cannot watch %s: %s", path, cause)
		}
		return fault.New(ErrRefused, "move it out of the workspace", "cannot %s %s: %s", step, path, cause)
	case doShow, doHome, doWorkspace, doCache, doLink, doWrite:
		return fault.New(ErrRefused, "check that you can read it, and that nothing in the sandbox's own home is in its way", "cannot show %s in the sandbox: %s", path, cause)
	}
	if errno != 0 {
		return unavailable(fmt.Errorf("trying to %s: %w", step, errno))
	}
	return unavailable(fmt.Errorf("trying to %s: %s", step, cause))
}

// reap kills the first process, and waits until the kernel has ended all the others.
func (s *Sandbox) reap() {
	_ = unix.Kill(s.pid, unix.SIGKILL)
	s.awaitFirst()
	s.close()
}

func (s *Sandbox) awaitFirst() {
	for {
		_, err := unix.Wait4(s.pid, nil, 0, nil)
		if err != unix.EINTR {
			return
		}
	}
}

func (s *Sandbox) close() {
	closeAll(s.control)
	for _, listener := range []net.Listener{s.broker, s.proxy} {
		if listener != nil {
			closeAll(listener)
		}
	}
	for _, undo := range s.closers {
		undo()
	}
	s.streams.close()
}

func (s *Sandbox) supervise(changes func() ([]Change, error)) {
	defer close(s.ended)
	report, err := s.control.receive()
	for ; err == nil && report.verb == saidStopped; report, err = s.control.receive() {
		if s.streams.terminal.suspend() {
			s.Signal(unix.SIGCONT)
		}
	}
	if err != nil {
		s.reap()
		s.outcome.Code, s.err = 128+int(unix.SIGKILL), errors.New("the sandbox's first process was killed, and everything in it")
	} else {
		// Nothing else is left inside, so nobody need wait while the kernel takes it apart.
		go s.awaitFirst()
		s.close()
		s.outcome.Code = report.number(0)
		s.outcome.CtrlC = s.streams.terminal.endedByCtrlC(s.outcome.Code)
	}
	if report.arg(1) != "" {
		close(s.stopped)
		s.err = fault.New(ErrCoverLost, "start it again, which makes its covers afresh", "the sandbox was stopped: %s", text.Line(report.arg(1)))
	}
	s.outcome.Changes, err = changes()
	s.err = fault.Combine(s.err, fault.Wrap(err, "listing changes to what runs by itself"))
}

// Broker returns the listener that is at BrokerSocket inside. It closes when the sandbox ends.
func (s *Sandbox) Broker() net.Listener { return s.broker }

// Proxy returns the listener that is at ProxyAddress inside. It closes when the sandbox ends.
func (s *Sandbox) Proxy() net.Listener { return s.proxy }

// Stopped is closed if the sandbox is ended for want of a cover.
func (s *Sandbox) Stopped() <-chan struct{} { return s.stopped }

// Signal sends a signal to the program's process group.
func (s *Sandbox) Signal(signal os.Signal) {
	number, known := signal.(syscall.Signal)
	if known {
		s.send(say(doSignal, strconv.Itoa(int(number))))
	}
}

// Wait returns once everything inside has ended and its output is written. The outcome
// has the changes even if there is an error, such as an ErrCoverLost.
func (s *Sandbox) Wait() (Outcome, error) {
	<-s.ended
	return s.outcome, s.err
}
