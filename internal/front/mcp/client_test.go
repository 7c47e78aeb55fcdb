//go:build unix

package mcp_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// patience is only ever used up by a test that fails.
const patience = time.Minute

// permitShell lets sh run unasked, on whatever code is there.
func permitShell() []statement.Change {
	return kgovtest.Policy("POL-sh", `@run("unconfined") permit (principal, action == Action::"run", resource) when { context.prefixes.containsAny(["sh", "echo", "env", "head", "printf", "pwd", "sleep", "yes"]) };`)
}

// A client is the SDK's, on the pipes of a real kgov process.
type client struct {
	*sdk.ClientSession
	t       testing.TB
	process *exec.Cmd
	in, out io.Closer
	logFile string
	// notices counts those of progress.
	notices atomic.Int32
}

func connect(w *kgovtest.World) *client { return start(w.T, w.Command("bot", "mcp")) }

func start(t testing.TB, process *exec.Cmd) *client {
	t.Helper()
	in, err := process.StdinPipe()
	require.NoError(t, err)
	out, err := process.StdoutPipe()
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	process.Stderr = log
	require.NoError(t, process.Start())
	require.NoError(t, log.Close())
	c := &client{t: t, process: process, in: in, out: out, logFile: log.Name()}
	t.Cleanup(func() {
		_ = in.Close()
		_ = process.Wait()
	})
	options := &sdk.ClientOptions{ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { c.notices.Add(1) }}
	c.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(), &sdk.IOTransport{Reader: out, Writer: in}, nil)
	require.NoError(t, err, c.log())
	return c
}

func (c *client) log() string {
	content, err := os.ReadFile(c.logFile)
	require.NoError(c.t, err)
	return string(content)
}

type object = map[string]any

func command(words ...string) object { return object{"command": words} }

// A result has the keys of every tool, spelled as clients read them.
type result struct {
	Decision, Cause, Reason, Next, Status, Summary, Stdout, Stderr string

	Ticket, Replaces        statement.TicketID
	Policies                []string
	TellPerson              string `json:"tell_person"`
	Stale                   string `json:"stale"`
	Ran, Retry              bool
	ExitCode                *int `json:"exit_code"`
	Confined                bool
	TimedOut                bool `json:"timed_out"`
	StdoutCut               int  `json:"stdout_bytes_cut"`
	StderrCut               int  `json:"stderr_bytes_cut"`
	Running, Stopped        bool
	Run, Note               string
	Runs                    []result
	Unset                   []string
	Outputs, Kept, Replaced []string
	KeptIn                  string `json:"kept_in"`
	ReplacedIn              string `json:"replaced_in"`
	WhereToSet              string `json:"where_to_set"`
	Awaiting                []string
	Votes                   []struct{ Account, Stance, Comment string }

	Entries           []result
	Name, Description string
	CommandLine       string `json:"command_line"`
	MoreAfter         string `json:"more_after"`

	Intents      []result
	Refused      *result
	Names        []string
	NamesCut     int      `json:"names_cut"`
	ReplyNames   []string `json:"reply_names"`
	Reply, Error string
	Seq          int
	NextSeq      int `json:"next_seq"`
	Agreed       object

	// text is all that a model would read.
	text    string
	isError bool
}

func (c *client) try(ctx context.Context, tool string, arguments object) (r result, err error) {
	answer, err := c.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return r, err
	}
	r.text, r.isError = answer.Content[0].(*sdk.TextContent).Text, answer.IsError
	if answer.StructuredContent != nil {
		err = json.Unmarshal([]byte(r.text), &r)
	}
	return r, err
}

func (c *client) call(tool string, arguments object) result {
	c.t.Helper()
	r, err := c.try(c.t.Context(), tool, arguments)
	require.NoError(c.t, err)
	require.False(c.t, r.isError, "%s\n%s\n%s", r.text, r.Reason, c.log())
	return r
}

func (c *client) fail(tool string, arguments object) result {
	c.t.Helper()
	r, err := c.try(c.t.Context(), tool, arguments)
	require.NoError(c.t, err)
	require.True(c.t, r.isError, r.text)
	return r
}

// later makes a call, and does not wait for it.
func (c *client) later(ctx context.Context, tool string, arguments object) <-chan result {
	done := make(chan result, 1)
	go func() {
		r, err := c.try(ctx, tool, arguments)
		if err != nil {
			r = result{text: err.Error(), isError: true}
		}
		done <- r
	}()
	return done
}

// addEntry puts an entry in the tray, signed by ana if signed is set.
func addEntry(w *kgovtest.World, signed bool, name string, args ...string) {
	w.T.Helper()
	w.Kgov(0, "", append([]string{"tray", "add", name}, args...)...)
	if signed {
		w.Kgov(0, "ana", "tray", "sign", name, "--yes")
	}
}

// obey has ana type the command that an answer told the agent to pass on.
func obey(w *kgovtest.World, r result) {
	w.T.Helper()
	_, typed, found := strings.Cut(r.TellPerson, ": kgov ")
	require.True(w.T, found, r.text)
	w.Kgov(0, "ana", append(strings.Fields(typed), "--yes")...)
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting until %s", what)
	}
}
