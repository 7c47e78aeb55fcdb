package broker_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// These tests speak to a broker as any program inside could. Like a program that embeds
// package tray, this one has not enabled the sandbox.

func TestMain(m *testing.M) { kgovtest.Main(m) }

const permitAll = `permit (principal, action == Action::"run", resource);`

func dial(w *kgovtest.World) *broker.Client {
	kgovtest.Need(w.T, "sh")
	w.T.Setenv("XDG_STATE_HOME", w.T.TempDir())
	log := boundary.Log{Logger: slog.New(slog.NewTextHandler(w.T.Output(), nil)), Where: "the log"}
	socket := kgovtest.Serve(w.T, func(ctx context.Context, listener net.Listener) {
		broker.Serve(ctx, listener, broker.Agent{Account: "ACC-bot", Key: kgovtest.Key("bot"), Store: w.As("ACC-bot"), Log: log})
	})
	c, err := broker.Dial(w.T.Context(), socket, w.Root)
	require.NoError(w.T, err)
	w.T.Cleanup(c.Close)
	return c
}

func typed(words ...string) boundary.Words {
	return boundary.Words{Typed: &statement.Entry{Program: words[0], Argv: words[1:]}}
}

func TestTheBrokerSignsNoClaimToBeItsOwnWork(t *testing.T) {
	w := kgovtest.New(t)
	w.Write("job.sh", "echo reviewed")
	c, ctx := dial(w), t.Context()
	described, err := c.Describe(ctx, typed("sh", "job.sh"))
	require.NoError(t, err)
	lie, err := tray.Open(w).Brokered().BindAndStore(ctx, "ACC-bot", described.Request)
	require.NoError(t, err)
	lie.Command.Effects = nil
	size := w.LogSize()
	for _, request := range []kernel.Request{lie, {Action: statement.ActionConnect, Resource: "files.test", Connection: &statement.Connection{ModelService: true}}} {
		_, err = c.Store.Authorize(ctx, c.Key(), request)
		assert.ErrorIs(t, err, kernel.ErrRefused, request.Action)
	}
	unsigned, err := c.Store.Prepare(ctx, "ACC-bot", statement.Body{Request: &lie})
	require.NoError(t, err)
	_, err = validation.Sign(c.Key(), unsigned)
	assert.Error(t, err)
	envelope, err := validation.Sign(kgovtest.Key("bot"), unsigned)
	require.NoError(t, err)
	_, err = c.Store.Submit(ctx, envelope)
	assert.ErrorIs(t, err, kernel.ErrRefused)
	assert.Equal(t, size, w.LogSize())
}

func TestATicketThatWasNotShownAsBrokeredRunsNothingOutside(t *testing.T) {
	w := kgovtest.New(t)
	w.Write("job.sh", "touch ran")
	c, ctx := dial(w), t.Context()
	for _, mode := range []statement.RunMode{"", statement.RunSnapshot} {
		words := typed("sh", "job.sh")
		words.Typed.Run = mode
		own := tray.Open(w.As("ACC-bot"))
		request, err := own.Request(*words.Typed, nil, "it only runs in the sandbox")
		require.NoError(t, err)
		request, err = own.BindAndStore(ctx, "ACC-bot", request)
		require.NoError(t, err)
		asked, err := c.Store.Authorize(ctx, c.Key(), request)
		require.NoError(t, err)
		w.Approve(asked.Ticket, "ana")

		result, err := c.Run(ctx, words, tray.RunOptions{})
		require.NoError(t, err)
		require.False(t, result.Started, mode)
		assert.True(t, w.Show(result.Decision.Ticket).Subject.Request.Command.Brokered)
		_, err = c.Run(ctx, boundary.Words{Ticket: asked.Ticket}, tray.RunOptions{})
		assert.Error(t, err)
		assert.Equal(t, statement.Approved, w.Show(asked.Ticket).Status)
	}
}

func TestOnlyTheWordsOfACommandAreBelieved(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", permitAll))
	w.Write("job.sh", "touch ran")
	c, ctx := dial(w), t.Context()
	words := typed("sh", "job.sh")
	words.Typed.Name, words.Typed.Run = "job", statement.RunUnconfined
	pinned, err := tray.Open(w).Pin(*words.Typed)
	require.NoError(t, err)
	w.Change(statement.Change{Op: statement.AdoptEntry, Entry: &pinned})
	result, err := c.Run(ctx, words, tray.RunOptions{})
	require.NoError(t, err)
	assert.False(t, result.Started, "a typed command borrows no entry's trust")

	// With no sandbox, nothing says that it is confined.
	words = typed("sh", "job.sh")
	words.Typed.Run = statement.RunSandbox
	result, err = c.Run(ctx, words, tray.RunOptions{})
	require.NoError(t, err)
	assert.Contains(t, result.Decision.Reason, "cannot be confined here")
	assert.False(t, w.Show(result.Decision.Ticket).Subject.Request.Command.Confined)
	assert.NoFileExists(t, filepath.Join(w.Root, "ran"))
}

func TestARequestToBeConfinedIsRefusedWhereItCannotBe(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", permitAll))
	w.Write("job.sh", "touch ran")
	request, err := tray.Open(w).Request(statement.Entry{Program: "sh", Argv: []string{"job.sh"}, Run: statement.RunSandbox}, nil, "")
	require.NoError(t, err)
	request.Command.Confined = true
	unsigned, err := w.Prepare(t.Context(), "ACC-bot", statement.Body{Request: &request})
	require.NoError(t, err)
	envelope, err := validation.Sign(kgovtest.Key("bot"), unsigned)
	require.NoError(t, err)
	size := w.LogSize()
	_, err = tray.Open(w).RunSigned(t.Context(), envelope, tray.RunOptions{})
	assert.ErrorContains(t, err, "sandbox")
	assert.Equal(t, size, w.LogSize())
	assert.NoFileExists(t, filepath.Join(w.Root, "ran"))
}

func TestTheAgentCannotSayHowABrokeredRunEnded(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", `permit (principal, action, resource);`))
	c := dial(w)
	ctx, stop := context.WithCancel(t.Context())
	result, err := c.Run(ctx, typed("sleep", "600"), tray.RunOptions{Starting: func(d kernel.Decision) {
		assert.ErrorIs(t, c.Store.Finish(ctx, d, 0, nil), kernel.ErrRefused)
		stop()
	}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotZero(t, result.ExitCode)
	own, err := c.Store.Authorize(t.Context(), c.Key(), kernel.Request{Action: "report.read", Resource: "q3"})
	require.NoError(t, err)
	assert.NoError(t, c.Store.Finish(t.Context(), own, 0, nil))
}

func TestStreamsCrossWhole(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", permitAll))
	input := bytes.Repeat([]byte("\x00\xffline\n"), 300_000)
	var stdout, stderr bytes.Buffer
	result, err := dial(w).Run(t.Context(), typed("sh", "-c", "cat; echo warned >&2; exit 3"), tray.RunOptions{Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr})
	require.NoError(t, err)
	assert.Equal(t, 3, result.ExitCode)
	assert.True(t, bytes.Equal(input, stdout.Bytes()))
	assert.Equal(t, "warned\n", stderr.String())
}

func TestAnAgentReadsNoStoredFileOfAnother(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Agent("eve"))
	c, ctx := dial(w), t.Context()
	require.NoError(t, w.StoreFiles(ctx, "ACC-eve", [][]byte{[]byte("theirs")}))
	require.NoError(t, c.Store.StoreFiles(ctx, "ACC-bot", [][]byte{[]byte("mine")}))
	mine := statement.DigestOf([]byte("mine"))
	files, err := c.Store.ReadFiles(ctx, []statement.Digest{statement.DigestOf([]byte("theirs")), mine})
	require.NoError(t, err)
	assert.Equal(t, map[statement.Digest][]byte{mine: []byte("mine")}, files)
	_, err = c.Store.ListTickets(ctx, kernel.TicketFilter{Requester: "ACC-eve"}, 1)
	assert.ErrorIs(t, err, kernel.ErrRefused)
}

func TestNoAnswerTellsOfWhatIsKeptFromTheAgent(t *testing.T) {
	w := kgovtest.New(t)
	c, ctx := dial(w), t.Context()
	const secret = "PIN=1234\n"
	w.Write(".env", secret)
	w.Write("guess.env", secret)
	described, err := c.Describe(ctx, typed("cat", ".env", "guess.env"))
	require.NoError(t, err)
	pins := described.Request.Command.Pins
	require.Len(t, pins, 2)
	assert.NotEqual(t, pins[0].SHA256, pins[1].SHA256, "a guess in another file must not show as right")
	told, err := json.Marshal(described)
	require.NoError(t, err)
	assert.NotContains(t, string(told), statement.DigestOf([]byte(secret)))
	pinning := typed("true")
	pinning.Typed.Files = []string{".env"}
	described, err = c.Describe(ctx, pinning)
	require.NoError(t, err)
	assert.Equal(t, []statement.Pin{{Path: ".env", SHA256: pins[0].SHA256, Keyed: true}}, described.Request.Command.Entry.Pins)
	require.NoError(t, os.Remove(filepath.Join(w.Root, "guess.env")))
	require.NoError(t, os.Symlink(".env", filepath.Join(w.Root, "guess.env")))
	described, err = c.Describe(ctx, typed("cat", "guess.env"))
	require.NoError(t, err)
	assert.NotEqual(t, pins[1].SHA256, described.Request.Command.Pins[0].SHA256, "nor one that takes a link's place")

	require.NoError(t, os.WriteFile(filepath.Join(w.Home, "there"), []byte(secret), 0o700))
	answers := map[string][]string{}
	for _, name := range []string{"there", "absent"} {
		link := filepath.Join(w.Root, "link")
		require.NoError(t, os.Symlink(filepath.Join(w.Home, name), link))
		inLink := typed("true")
		inLink.Typed.Dir = "link"
		for _, words := range []boundary.Words{typed("cat", "link"), typed("./link"), typed(filepath.Join(w.Home, name)), inLink} {
			_, err := c.Run(ctx, words, tray.RunOptions{})
			require.Error(t, err)
			assert.False(t, strings.Contains(err.Error()+kernel.Hint(err), w.Home), err)
			answers[name] = append(answers[name], err.Error())
		}
		require.NoError(t, os.Remove(link))
	}
	assert.Equal(t, answers["there"], answers["absent"])
}

func TestAnAgentReadsNoFileOfTheFirstTree(t *testing.T) {
	root, ctx := workspace.Resolve(t.TempDir()), t.Context()
	require.NoError(t, os.WriteFile(filepath.Join(root, "since-removed"), []byte("old"), 0o600))
	w := workspace.Workspace{Root: root, Roots: []string{root}, DB: filepath.Join(t.TempDir(), "store.db")}
	genesis := statement.Genesis{Project: "shop", Changes: append(kgovtest.Human("ana", statement.RoleAdmin), kgovtest.Agent("bot")...)}
	tree, files, err := tray.FirstTree(ctx, w, genesis)
	require.NoError(t, err)
	genesis.Tree = tree
	k, err := kernel.Create(ctx, w.DB, genesis)
	require.NoError(t, err)
	defer func() { require.NoError(t, k.Close()) }()
	require.NoError(t, k.StoreFirstTree(ctx, files))
	for account, readable := range map[statement.AccountID]int{"ACC-ana": 2, "ACC-bot": 1} {
		found, err := k.As(account).ReadFiles(ctx, []statement.Digest{tree, statement.DigestOf([]byte("old"))})
		require.NoError(t, err)
		assert.Len(t, found, readable, account)
		assert.Contains(t, found, tree)
	}
}
