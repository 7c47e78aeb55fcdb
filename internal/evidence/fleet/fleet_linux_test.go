package fleet

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	state, err := os.MkdirTemp("", "kgov-state-")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(state) }()
	kgovtest.Main(m)
}

// patience is for a machine that is very busy. No test waits it out and passes.
const patience = 3 * time.Minute

const password = "hunter2-of-the-database"

var key = kgovtest.Key

func second[T any](_ T, err error) error { return err }

// A fleet is a world's store in a database, with servers behind a balancer that gives each call to the next.
type fleet struct {
	*kgovtest.World
	schema   pgtest.Schema
	servers  []*server
	balancer *httptest.Server
	// flags and env are given to every server.
	flags, env []string
}

// A server has a file, a socket and a proxy to the database, all of which outlast its processes.
type server struct {
	*fleet
	name, db, socket string
	proxy            *pgtest.Proxy
	log              buffer

	process *exec.Cmd
	exited  chan struct{}
}

func newFleet(t *testing.T, schema pgtest.Schema, servers int, more ...[]statement.Change) *fleet {
	f := &fleet{World: kgovtest.New(t, more...), schema: schema}
	sockets, err := os.MkdirTemp("", "kgov-") // the test's own folder makes too long a name
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(sockets)) })
	for i := range servers {
		s := &server{fleet: f, name: strconv.Itoa(i), db: filepath.Join(t.TempDir(), "store.db")}
		s.socket = filepath.Join(sockets, s.name)
		s.proxy, err = schema.Cluster.NewProxy()
		require.NoError(t, err)
		t.Cleanup(func() {
			s.kill()
			s.proxy.Close()
			require.NotContains(t, s.log.String(), password)
			if t.Failed() {
				t.Logf("server %s:\n%s", s.name, s.log.without(`"msg":"call"`, `"msg":"login"`))
			}
		})
		f.servers = append(f.servers, s)
	}
	f.servers[0].db = f.DB
	var calls atomic.Uint64
	f.balancer = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", f.servers[calls.Add(1)%uint64(servers)].name
			r.SetXForwarded()
		},
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			name, _, _ := strings.Cut(address, ":")
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(sockets, name))
		}},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(func() {
		f.balancer.CloseClientConnections()
		f.balancer.Close()
	})
	return f
}

func (f *fleet) sql(statements ...string) string {
	f.T.Helper()
	rows, err := f.schema.SQL(statements...)
	require.NoError(f.T, err)
	return rows
}

// startAll starts the first server, which fills the database, and then the others, with copies of its key.
func (f *fleet) startAll() {
	f.servers[0].start()
	f.servers[0].awaitHealth()
	for _, s := range f.servers[1:] {
		require.NoError(f.T, os.WriteFile(s.keyFile(), []byte(f.servers[0].key()+"\n"), 0o600))
		s.start()
	}
	for _, s := range f.servers {
		s.awaitHealth()
	}
}

func (s *server) keyFile() string { return s.db + ".log-key" }

func (s *server) key() string {
	content, err := os.ReadFile(s.keyFile())
	require.NoError(s.T, err)
	return strings.TrimSpace(string(content))
}

func (s *server) address() string {
	return strings.Replace(s.schema.URLThrough(s.proxy.Folder), "kgov@", "kgov:"+password+"@", 1)
}

func (s *server) start() { s.startWith("--log", s.address()) }

func (s *server) startWith(more ...string) {
	args := append([]string{"serve", "--db", s.db, "--listen", "unix:" + s.socket, "--url", s.balancer.URL}, more...)
	for _, flag := range s.flags {
		args = append(args, strings.ReplaceAll(flag, "$NAME", s.name))
	}
	process, exited := s.Command("", args...), make(chan struct{})
	process.Stderr, process.SysProcAttr = &s.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	process.Env, process.WaitDelay = append(process.Env, s.env...), time.Second
	require.NoError(s.T, process.Start())
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // its state is kept
		close(exited)
	}()
}

func (s *server) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *server) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // it may have ended
		<-s.exited
	}
}

// awaitExit returns the exit code of a server that stops by itself.
func (s *server) awaitExit() int {
	s.T.Helper()
	require.Eventually(s.T, s.hasExited, patience, 10*time.Millisecond)
	return s.process.ProcessState.ExitCode()
}

func (s *server) carrier() *overhttp.Carrier { return overhttp.New("unix:" + s.socket) }

func (s *server) healthy() bool {
	carrier := s.carrier()
	defer func() { _ = carrier.Close() }()
	response, err := (&http.Client{Transport: carrier.Transport, Timeout: 10 * time.Second}).Get("http://localhost/healthz")
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode == http.StatusOK
}

func (s *server) awaitHealth() {
	s.T.Helper()
	require.Eventually(s.T, func() bool { return s.hasExited() || s.healthy() }, patience, 20*time.Millisecond)
	require.False(s.T, s.hasExited(), "server %s has exited", s.name)
}

// client goes through the balancer, or with a server, straight to that.
func (f *fleet) client(name string, to ...*server) *kernel.Client {
	carrier := overhttp.New(f.balancer.URL)
	if len(to) > 0 {
		carrier = to[0].carrier()
	}
	place := workspace.Workspace{Root: f.Root, Roots: []string{f.Root}, Server: f.balancer.URL, DB: filepath.Join(f.T.TempDir(), "link")}
	link := remote.NewLink(carrier, place, func() (ssh.Signer, error) { return key(name), nil })
	f.T.Cleanup(func() { _ = link.Close() })
	return kernel.NewClient(link, place)
}

// withRunner gives the servers a runner.
func (f *fleet) withRunner() {
	if err := sandbox.Available(); err != nil && os.Getenv("CI") == "" {
		f.T.Skip(err)
	}
	secrets := filepath.Join(f.Home, "secrets.yaml")
	require.NoError(f.T, os.WriteFile(secrets, []byte("deploy:\n  TOKEN: s3cret-of-the-deploy\nlinger:\n  TOKEN: s3cret-of-the-deploy\n"), 0o600))
	f.flags = append(f.flags, "--runner", "--secrets", secrets)
}

// trust gives the tray a trusted entry for the runner, which runs a script.
func (f *fleet) trust(name, script string, outputs ...string) {
	f.Write(name+".sh", script)
	own := tray.Open(f.Client)
	entry, err := own.Cover(statement.Entry{
		Name: name, Program: "sh", Argv: []string{name + ".sh"}, Run: statement.RunSnapshot, Runner: true, Secrets: []string{"TOKEN"}, Outputs: outputs,
	})
	require.NoError(f.T, err)
	require.NoError(f.T, own.Add(tray.Entry{Entry: entry}))
	_, _, err = own.Sign(f.T.Context(), key("ana"), entry, tray.FormatKgov)
	require.NoError(f.T, err)
}

// A delivery is one webhook.
type delivery struct {
	// from is the name of the server that sent it.
	from   string
	header http.Header
	body   []byte
}

// A receiver takes the webhooks of a fleet.
type receiver struct {
	mu         sync.Mutex
	deliveries []delivery
}

// withReceiver tells the servers apart by the URL's user, which is no part of a receiver's identity.
func (f *fleet) withReceiver() *receiver {
	r := new(receiver)
	hooks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		from, _, _ := request.BasicAuth()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.deliveries = append(r.deliveries, delivery{from, request.Header, body})
	}))
	f.T.Cleanup(hooks.Close)
	f.flags = append(f.flags, "--notify", strings.Replace(hooks.URL, "://", "://$NAME:x@", 1))
	return r
}

func (r *receiver) all() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.deliveries
}

// await returns the first webhook that names a ticket.
func (r *receiver) await(t testing.TB, id statement.TicketID) (found delivery) {
	t.Helper()
	require.Eventually(t, func() bool {
		for _, found = range r.all() {
			if bytes.Contains(found.body, []byte(id)) {
				return true
			}
		}
		return false
	}, patience, 20*time.Millisecond, "nobody was told of %s", id)
	return found
}

// A buffer can be read while it is written.
type buffer struct{ kgovtest.Buffer }

// without returns the lines that have neither text.
func (b *buffer) without(one, other string) (kept string) {
	for line := range strings.Lines(b.String()) {
		if !strings.Contains(line, one) && !strings.Contains(line, other) {
			kept += line
		}
	}
	return kept
}
