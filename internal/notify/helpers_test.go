package notify_test

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// patience is for a machine that is very busy. No test waits it out and passes.
const patience = 2 * time.Minute

// credential is in the path of every receiver, as in Slack's and ntfy's URLs.
const credential = "T0PS3CRET"

type message struct {
	header http.Header
	path   string
	body   string
}

type payload struct {
	Type string    `json:"type"`
	Time time.Time `json:"timestamp"`
	Data struct {
		Ticket     statement.TicketID `json:"ticket"`
		Requester  string             `json:"requester"`
		Summary    string             `json:"summary"`
		Reason     string             `json:"reason"`
		Link       string             `json:"link"`
		ApprovedBy []string           `json:"approved_by"`
		RejectedBy []string           `json:"rejected_by"`
		Ending     string             `json:"ending"`
		ExitCode   *int               `json:"exit_code"`
	} `json:"data"`
}

// A receiver is a server on loopback that keeps what it is sent.
type receiver struct {
	t       *testing.T
	address string
	server  *http.Server
	// attempts has every request, and taken those that got a 200.
	attempts, taken chan message

	mu sync.Mutex
	// refuse returns the status for a request, or 0 to take it.
	refuse func(http.ResponseWriter, *http.Request, message) int
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, address: "127.0.0.1:0", attempts: make(chan message, 1000), taken: make(chan message, 1000)}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *receiver) start() {
	listener, err := net.Listen("tcp4", r.address)
	require.NoError(r.t, err)
	server := &http.Server{Handler: r}
	r.address, r.server = listener.Addr().String(), server
	go func() { _ = server.Serve(listener) }()
}

func (r *receiver) stop() { _ = r.server.Close() }

func (r *receiver) url(prefix string) string {
	return prefix + "http://" + r.address + "/" + credential
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	m := message{request.Header, request.URL.Path, string(body)}
	r.mu.Lock()
	refuse := r.refuse
	r.mu.Unlock()
	r.attempts <- m
	if refuse != nil {
		status := refuse(w, request, m)
		if status != 0 {
			http.Error(w, "cannot POST "+request.URL.Path, status)
			return
		}
	}
	r.taken <- m
}

func (r *receiver) behave(refuse func(http.ResponseWriter, *http.Request, message) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = refuse
}

func (r *receiver) fail(status int) {
	r.behave(func(http.ResponseWriter, *http.Request, message) int { return status })
}

func (r *receiver) hang() {
	r.behave(func(_ http.ResponseWriter, request *http.Request, _ message) int {
		<-request.Context().Done()
		return http.StatusGatewayTimeout
	})
}

func (r *receiver) from(messages chan message) message {
	r.t.Helper()
	select {
	case m := <-messages:
		return m
	case <-time.After(patience):
		require.FailNow(r.t, "no message came")
		return message{}
	}
}

func (r *receiver) next() message {
	r.t.Helper()
	return r.from(r.taken)
}

// event requires the next webhook to be this one.
func (r *receiver) event(kind string, id statement.TicketID) payload {
	r.t.Helper()
	var p payload
	m := r.next()
	require.NoError(r.t, json.Unmarshal([]byte(m.body), &p))
	require.Equal(r.t, kind+" "+string(id), p.Type+" "+string(p.Data.Ticket), m.body)
	return p
}

// A screen collects what a process or a logger writes.
type screen struct{ kgovtest.Buffer }

func (s *screen) expect(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(s.String(), text) }, patience, 10*time.Millisecond, "expected %q in %s", text, s)
}

// A host is a command that takes --notify, and what it prints once it is ready.
type host struct {
	args  []string
	ready string
}

var (
	ui    = host{[]string{"ui", "--read-only"}, "Ctrl-C stops"}
	serve = host{[]string{"serve", "--listen", "127.0.0.1:0"}, `"msg":"serving"`}
)

func inEachHost(t *testing.T, test func(*testing.T, host)) {
	t.Parallel()
	for _, h := range []host{ui, serve} {
		t.Run(h.args[0], func(t *testing.T) {
			t.Parallel()
			test(t, h)
		})
	}
}

type process struct {
	*exec.Cmd
	*screen
}

func (h host) command(w *kgovtest.World, urls ...string) *exec.Cmd {
	args := slices.Clone(h.args)
	for _, url := range urls {
		args = append(args, "--notify", url)
	}
	return w.Command("", args...)
}

func (h host) start(t *testing.T, command *exec.Cmd) process {
	t.Helper()
	p := process{command, &screen{}}
	command.Stdout, command.Stderr = p.screen, p.screen
	require.NoError(t, command.Start())
	t.Cleanup(p.kill)
	p.expect(t, h.ready)
	return p
}

func (p process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func ask(w *kgovtest.World, name, resource string) statement.TicketID {
	w.T.Helper()
	return askFor(w, name, kernel.Request{Action: "object.delete", Resource: resource})
}

func askFor(w *kgovtest.World, name string, request kernel.Request) statement.TicketID {
	w.T.Helper()
	decision := w.Ask(name, request)
	require.Equal(w.T, statement.NeedsApproval, decision.Verdict, decision.Reason)
	return decision.Ticket
}

func withdraw(w *kgovtest.World, name string, id statement.TicketID) {
	w.T.Helper()
	_, err := w.Send(w.T.Context(), kgovtest.Key(name), statement.Body{Withdraw: &statement.Withdrawal{Ticket: id}})
	require.NoError(w.T, err)
}
