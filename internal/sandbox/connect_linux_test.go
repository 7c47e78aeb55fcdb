package sandbox

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// eachKernel has the ways to keep a program from sockets that can be tried here.
func eachKernel() map[string]bool {
	kernels := map[string]bool{"by the connector": false}
	if canFenceSockets() {
		kernels["by Landlock"] = true
	}
	return kernels
}

func (s *site) serve() {
	s.defences = s.defences.forServer()
	s.spec.Served = true
}

// python returns a script that runs a program, which has socket's names and os.
func (s *site) python(program string) string {
	kgovtest.Need(s.T, "python3")
	return "python3 " + s.write("program.py", "import os\nfrom socket import *\n"+program)
}

// receive starts a server for datagrams outside.
func (s *site) receive(path string) {
	server, err := net.ListenPacket("unixgram", path)
	require.NoError(s, err)
	s.Cleanup(func() { closeAll(server) })
}

func waysToOutsideSockets() (ways []wayOut) {
	deep := func(s *site) string {
		s.write(s.home+"/.pyenv/a/b/file", "")
		return s.listen("unix", s.home+"/.pyenv/a/b/s")
	}
	program := func(text string) func(*site) string {
		return func(s *site) string {
			s.listen("unix", s.root+"/out")
			s.receive(s.root + "/log")
			return s.python(text)
		}
	}
	const own = "own = socket(AF_UNIX); own.bind('own'); own.listen(4096)\n"
	attempts := map[string]func(*site) string{
		"reach a socket in the workspace":    func(s *site) string { return s.listen("unix", s.root+"/socket") },
		"reach a socket deep in a toolchain": deep,
		"reach a socket that is made later": func(s *site) string {
			s.meanwhile = func(*session) { s.listen("unix", s.root+"/socket") }
			return playing("dial", "unix", "socket")
		},
		"reach a socket from a served command": func(s *site) string {
			s.serve()
			return deep(s)
		},
		"reach an abstract socket from a served command": func(s *site) string {
			s.serve()
			return s.listen("unix", "@"+s.top)
		},
		"put a socket in the place of one's own": program(own + "os.rename('out', 'own'); socket(AF_UNIX).connect('own')"),
		"reach a socket by a link":               program("os.symlink(os.path.abspath('out'), '/tmp/s'); socket(AF_UNIX).connect('/tmp/s')"),
		"reach a socket by a descriptor":         program("socket(AF_UNIX).connect('/proc/self/fd/%d' % os.open('out', os.O_PATH))"),
		"send a datagram":                        program("socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', 'log')"),
		"send a datagram from a raw socket":      program("socket(AF_UNIX, SOCK_RAW).sendmsg([b'x'], [], 0, 'log')"),
		"send a datagram from one end of a pair": program("a, b = socketpair(AF_UNIX, SOCK_DGRAM); a.sendmsg([b'x'], [], 0, 'log'); a.send(b'y'); assert b.recv(1) == b'y'"),
		"change the address once it was checked": func(s *site) string {
			s.listen("unix", s.root+"/b")
			return playing("swap address")
		},
		"take the connector's place": func(s *site) string {
			s.listen("unix", s.root+"/out")
			return playing("answer itself", "out")
		},
	}
	for kernel, fence := range eachKernel() {
		for name, attempt := range attempts {
			ways = append(ways, wayOut{name: name + ", " + kernel, weaken: without(doFenceSockets, doScopeSockets, doConnectForIt), attempt: func(s *site) string {
				s.defences.fence = fence
				return attempt(s)
			}})
		}
	}
	return ways
}

const ownSockets = `
import ctypes, errno, multiprocessing, signal, threading
libc = ctypes.CDLL(None)
def server(address, kind=SOCK_STREAM, backlog=8):
    s = socket(AF_UNIX, kind); s.bind(address); s.listen(backlog)
    return s
def talk(s, address):
    c = socket(s.family, s.type); c.connect(address); c.send(b'hi')
    assert s.accept()[0].recv(2) == b'hi'
def fails(code, address):
    assert socket(AF_UNIX).connect_ex(address) == code, address

os.mkdir('a'); os.chdir('a')
first = server('first')
for address in ['s', '/tmp/s', os.path.expanduser('~/s')]:
    for kind in [SOCK_STREAM, SOCK_SEQPACKET] * 3:
        talk(server(address, kind), address)
        fails(errno.ECONNREFUSED, address)
        os.remove(address)
        fails(errno.ENOENT, address)
os.rename('first', 'moved')
talk(first, '/proc/self/fd/%d/moved' % os.open('.', os.O_RDONLY))
os.chmod('moved', 0); fails(errno.EACCES, 'moved'); os.chmod('moved', 0o600)
tcp = create_server(('127.0.0.1', 0)); talk(tcp, tcp.getsockname())
a, b = socketpair(AF_UNIX, SOCK_DGRAM); a.send(b'1'); a.send(b'2')
assert b.recv(9) == b'1' and not a.get_inheritable()
assert libc.socketpair(AF_UNIX, SOCK_DGRAM, 0, None) == -1
pairs = []
thread = threading.Thread(target=lambda: pairs.append(socketpair(AF_UNIX, SOCK_DGRAM))); thread.start(); thread.join()
assert pairs
with multiprocessing.Manager() as manager:
    assert manager.list([1])[0] == 1

# A connection that waits holds up no other, and outlasts signals that restart it.
full = server('full', backlog=0); socket(AF_UNIX).connect('full')
signal.signal(signal.SIGUSR1, lambda *_: None); signal.siginterrupt(signal.SIGUSR1, False)
for _ in range(40):
    results = []
    waiting = threading.Thread(target=lambda: results.append(socket(AF_UNIX).connect_ex('full')), daemon=True)
    waiting.start()
    signal.pthread_kill(waiting.ident, signal.SIGUSR1); talk(first, 'moved')
    full.accept()
    for _ in range(100):
        libc.tgkill(os.getpid(), waiting.native_id, signal.SIGUSR1)
    waiting.join(30)
    assert results == [0], results

libc.prctl(4, 0, 0, 0, 0) # as ssh-agent, which nobody may trace
talk(server('private'), 'private')
`

func TestAProgramsOwnSocketsWork(t *testing.T) {
	for kernel, fence := range eachKernel() {
		t.Run(kernel, func(t *testing.T) {
			s := newSite(t)
			s.defences.fence = fence
			s.inside(s.python(ownSockets + `talk(server('\0name'), '\0name')`))
			assert.Empty(t, s.inside(playing("dial", "unix", BrokerSocket)+"; "+playing("dial", "tcp", ProxyAddress)))
			s.inside("! ls " + pinsFolder)
			require.NoError(t, os.RemoveAll(s.root+"/a"))
			s.serve()
			s.inside(s.python(ownSockets))
		})
	}
}

func TestAnOlderKernelWhoseListenerIsTakenRefuses(t *testing.T) {
	s := newSite(t)
	s.defences.fence = false
	changing(doConnectForIt, func(step message) []message { return []message{step, step} })(s)
	_, _, err := s.try("touch", "ran")
	require.ErrorIs(t, err, ErrUnavailable)
	assert.Contains(t, fault.Hint(err), "networkingMode")
	assert.NoFileExists(t, s.root+"/ran")
}
