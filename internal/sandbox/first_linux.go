package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// firstName is the name by which a process knows that it is a sandbox's first.
	firstName = "kgov-sandbox"
	// controlFd is its socket to the kgov that started it.
	controlFd = 3
)

// initialised says that this program, started again, would become a first process. Any
// other would do its own work a second time.
var initialised atomic.Bool

// Init must be the first call in main. If this process was started as the first of a
// sandbox, it does that work and never returns.
func Init() {
	if len(os.Args) != 1 || os.Args[0] != firstName || os.Getpid() != 1 {
		initialised.Store(true)
		return
	}
	control, err := channelOn(os.NewFile(controlFd, "control"))
	if err != nil {
		os.Exit(1)
	}
	runtime.LockOSThread() // so that the thread which gives up its privileges is another
	f := &first{control: control, starter: newStarter()}
	f.workspace.stop = f.stop
	f.serve()
	// The kernel ends every other process of the namespace along with this one.
	syscall.Exit(0)
}

// first is a sandbox's first process. It keeps the privileges of its user namespace.
type first struct {
	control   channel
	view      view
	workspace guarded
	connector *connector
	terminal  *os.File
	starter   *starter
	// stopped says why the sandbox was ended for want of a cover.
	stopped atomic.Pointer[string]
}

// A starter is the thread that restricts itself, while the others mount, and then starts the program.
type starter struct {
	tasks chan func()
	// failed is the first step that did, and err is why. No task runs after it.
	failed message
	err    error
}

func newStarter() *starter {
	s := &starter{tasks: make(chan func(), 4)}
	go func() {
		runtime.LockOSThread() // never unlocked: the thread ends with this goroutine
		for task := range s.tasks {
			task()
		}
	}()
	return s
}

func (s *starter) add(step message, task func() error) {
	s.tasks <- func() {
		if s.err == nil {
			s.failed, s.err = step, task()
		}
	}
}

// finish waits for all the tasks.
func (s *starter) finish() {
	done := make(chan struct{})
	s.tasks <- func() { close(done) }
	close(s.tasks)
	<-done
}

func (f *first) serve() {
	// No process inside may then trace this one, or use its files through /proc.
	if unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil {
		return
	}
	for {
		step, err := f.control.receive()
		if err != nil {
			return
		}
		if step.verb == doRun {
			f.run(step)
			return
		}
		err = f.do(step)
		if err != nil {
			f.fail(step, err)
			return
		}
	}
}

func (f *first) do(step message) error {
	switch step.verb {
	case doSealDescriptors:
		return unix.CloseRange(controlFd, ^uint(0)>>1, unix.CLOSE_RANGE_CLOEXEC)
	case doForbidNesting:
		return os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0)
	case doListen:
		return f.listen()
	case doTerminal:
		return f.openTerminal(step)
	case doWorkspace:
		mount, err := f.view.bind(step.arg(0), step.arg(0), writable)
		f.workspace.mounts = append(f.workspace.mounts, mount)
		return err
	case doCover, doFreeze, doPin:
		return f.workspace.guard(step)
	case doServeHolds:
		f.workspace.listener, f.workspace.record = step.files[0], step.files[1]
	case doStartHeld:
		return f.workspace.holdUntilUnlocked(step.files[0])
	case doDropPrivileges:
		f.starter.add(step, dropPrivileges)
	case doFilterCalls:
		f.starter.add(step, filterCalls)
	case doFenceSockets:
		f.starter.add(step, fenceSockets)
	case doConnectForIt:
		f.connector = &connector{served: step.arg(0) == "true"}
		f.starter.add(step, f.connector.start)
	case doScopeSockets:
		f.starter.add(step, scopeSockets)
	default:
		return f.view.do(step)
	}
	return nil
}

func (f *first) report(m message) {
	_ = f.control.send(m) // if kgov has gone, the next receive ends the sandbox
}

// A stepError is of an earlier step than the one that found it.
type stepError struct {
	step message
	error
}

func (f *first) fail(step message, err error) {
	earlier, isEarlier := errors.AsType[stepError](err)
	if isEarlier {
		step, err = earlier.step, earlier.error
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	if errors.Is(err, exec.ErrNotFound) {
		errno = unix.ENOENT
	}
	f.report(say(saidFailed, string(step.verb), step.arg(0), err.Error(), strconv.Itoa(int(errno))))
}

// listen makes the two ways out, and hands their listening ends to kgov.
func (f *first) listen() error {
	address := netip.MustParseAddrPort(ProxyAddress)
	err := raiseLoopback()
	if err != nil {
		return err
	}
	broker, err := listenAt(unix.AF_UNIX, &unix.SockaddrUnix{Name: BrokerSocket})
	if err != nil {
		return err
	}
	proxy, err := listenAt(unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())})
	if err != nil {
		return err
	}
	if f.connector != nil {
		f.connector.admit(descriptor(broker))
	}
	f.report(say(saidListening).with(broker, proxy))
	closeAll(broker, proxy)
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFd(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func listenAt(family int, address unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.Bind(fd, address)
	if err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		closeFd(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "listener"), nil
}

// openTerminal makes a terminal like the user's, and makes it this session's.
func (f *first) openTerminal(step message) error {
	master, err := os.OpenFile("/dev/pts/ptmx", os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer closeAll(master)
	err = errors.Join(unix.IoctlSetPointerInt(descriptor(master), unix.TIOCSPTLCK, 0), applyTerminal(descriptor(master), step.arg(1)))
	if err != nil {
		return err
	}
	fd, err := unix.Open("/dev/pts/0", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	f.terminal = os.NewFile(uintptr(fd), "terminal")
	f.report(say(saidTerminal).with(master))
	return unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0)
}

// run starts the program, and reports its end once nothing is left inside.
func (f *first) run(step message) {
	proc, err := openPlain(unix.AT_FDCWD, "/proc", unix.O_PATH)
	processes := os.NewFile(uintptr(proc), "processes")
	err = cmp.Or(err, f.view.seal(), f.workspace.start())
	if err != nil {
		f.fail(say(doEnter), err)
		return
	}
	argv, env := step.args[3:3+step.number(2)], step.args[3+step.number(2):]
	var program int
	f.starter.add(say(doRun, argv[0]), func() (err error) {
		f.report(say(saidStarting).with(processes))
		program, err = f.fork(step, argv, env)
		return err
	})
	f.starter.finish()
	if f.starter.err != nil {
		f.fail(f.starter.failed, f.starter.err)
		return
	}
	if f.stopped.Load() != nil { // when there was no program to kill yet
		killAll()
	}
	// A stray `pkill kgov` inside should not end the session. Any sooner, the program would inherit this.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	closeAll(append(step.files, f.terminal)...)
	f.report(say(saidStarted))
	closeAll(processes)
	f.workspace.watchFromNow()
	go f.obey(program)
	code := f.await(program)
	ended := say(saidEnded, strconv.Itoa(code))
	why := f.stopped.Load()
	if why != nil {
		ended.args = append(ended.args, *why)
	}
	f.report(ended)
}

// The letters that say what each of the program's three streams is.
const (
	streamNull     = 'n'
	streamTerminal = 't'
	streamPipe     = 'p' // the next of the step's files
)

// fork starts the program, and returns its process id.
func (f *first) fork(step message, argv, env []string) (int, error) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer closeFd(null)
	attributes := &syscall.ProcAttr{Env: env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if f.terminal != nil {
		attributes.Sys.Foreground, attributes.Sys.Ctty = true, int(f.terminal.Fd())
	}
	pipes := step.files
	for _, stream := range step.arg(1) {
		switch stream {
		case streamTerminal:
			attributes.Files = append(attributes.Files, f.terminal.Fd())
		case streamPipe:
			attributes.Files, pipes = append(attributes.Files, pipes[0].Fd()), pipes[1:]
		default:
			attributes.Files = append(attributes.Files, uintptr(null))
		}
	}
	err = os.Chdir(step.arg(0))
	if err != nil {
		return 0, fmt.Errorf("its folder is not there: %s", err.Error())
	}
	for _, variable := range env {
		path, isPath := strings.CutPrefix(variable, "PATH=")
		if isPath {
			_ = os.Setenv("PATH", path)
		}
	}
	program, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, errors.Unwrap(err)
	}
	return syscall.ForkExec(program, argv, attributes)
}

// obey adds covers, passes on signals, and ends everything when kgov has gone.
func (f *first) obey(program int) {
	for {
		m, err := f.control.receive()
		if err != nil {
			killAll()
			return
		}
		switch m.verb {
		case doCoverMore:
			f.workspace.coverMore(m)
		case doStop:
			f.workspace.stop(m.arg(0))
		default:
			_ = unix.Kill(-program, syscall.Signal(m.number(0)))
		}
	}
}

// await reaps processes until the program has ended, and then all the others.
func (f *first) await(program int) (code int) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		switch {
		case err == unix.EINTR:
		case err != nil:
			return code
		case pid != program:
		case status.Stopped():
			f.report(say(saidStopped))
		default:
			code, program = status.ExitStatus(), 0
			if status.Signaled() {
				code = 128 + int(status.Signal())
			}
			killAll()
		}
	}
}

func (f *first) stop(why string) {
	f.stopped.CompareAndSwap(nil, &why)
	killAll()
}

// killAll ends every other process of the sandbox: Init has made sure that this is the
// first of a process namespace.
func killAll() { _ = unix.Kill(-1, unix.SIGKILL) }
