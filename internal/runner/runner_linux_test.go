package runner_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func signed(t testing.TB, name string, unsigned []byte) statement.Envelope {
	envelope, err := validation.Sign(kgovtest.Key(name), unsigned)
	require.NoError(t, err)
	return envelope
}

func TestARunHasItsOwnSecretsAndShowsNone(t *testing.T) {
	s := newSite(t)
	s.trust(fmt.Sprintf(`echo "token $TOKEN, ${#TOKEN} long, [$UNLISTED$KEY]"; echo "$TOKEN" >&2
printf 'cut s3cret-of'; sleep 0.1; echo -the-deploy
for file in $(echo %q %q | tr : /); do test -e "$file" && echo "sees $file"; done
mkdir out; echo done > out/state; : > out/empty; echo x > "litter-$TOKEN"; exit 3`, strings.ReplaceAll(s.secrets, "/", ":"), strings.ReplaceAll(s.DB, "/", ":")), func(entry *statement.Entry) {
		entry.Outputs, entry.Approvals = []string{"out"}, 1
	})
	ticket := s.approved(tray.RunOptions{})
	var notes []string
	result, printed := s.mustDeploy(tray.RunOptions{Notice: func(note string) { notes = append(notes, note) }})
	assert.ElementsMatch(t, []string{"token ***, 20 long, []", "***", "cut ***"}, strings.Split(strings.TrimSpace(printed), "\n"))
	assert.Equal(t, 3, result.ExitCode)
	assert.Equal(t, []string{"out/empty", "out/state"}, result.Outputs)
	assert.Equal(t, "done\n", s.read("out/state"))
	assert.Contains(t, strings.Join(notes, "\n"), "litter-***")
	assert.Equal(t, &statement.Finish{Start: result.Decision.Record, By: "ACC-bot", ExitCode: 3, Runner: true}, s.Show(ticket).Finish)
}

func TestAnOutputThatHoldsASecretStaysOnTheServer(t *testing.T) {
	s := newSite(t)
	s.trust(`echo "password=$TOKEN" > a.txt; head -c 5000000 /dev/zero > b.txt`, func(entry *statement.Entry) { entry.Outputs = []string{"*.txt"} })
	result, _, err := s.deploy(tray.RunOptions{})
	require.ErrorIs(t, err, tray.ErrIncomplete)
	assert.ErrorContains(t, err, "a.txt stays on the server")
	assert.Equal(t, []string{"b.txt"}, result.Outputs)
	assert.Len(t, s.read("b.txt"), 5_000_000)
	assert.NoFileExists(t, filepath.Join(s.Root, "a.txt"))

	s.runner.Close(t.Context())
	s.runner.Forget()
	kept, err := tray.Open(s.Kernel).KeptFolders(t.Context())
	require.NoError(t, err)
	require.Len(t, kept, 1)
	assert.FileExists(t, filepath.Join(kept[0].Folder, "copy", "a.txt"))
}

func TestAFilesNameDoesNotTellHowASecretStarts(t *testing.T) {
	s := newSite(t)
	s.trust(`mkdir out; for name in s3cret-oe s3cret-of "$TOKEN"; do echo x > "out/$name"; done`, func(entry *statement.Entry) { entry.Outputs = []string{"out"} })
	result, _, err := s.deploy(tray.RunOptions{})
	assert.ErrorContains(t, err, "out/***")
	assert.Equal(t, []string{"out/s3cret-oe", "out/s3cret-of"}, result.Outputs)
}

func TestAKilledCommandLeavesNoPartOfASecret(t *testing.T) {
	s := newSite(t)
	s.trust(`echo whole > a.txt; printf 'ran\n%.15s' "$TOKEN" | tee b.txt; kill -9 $$`, func(entry *statement.Entry) { entry.Outputs = []string{"*.txt"} })
	result, printed, err := s.deploy(tray.RunOptions{})
	assert.ErrorContains(t, err, "b.txt stays on the server")
	assert.Equal(t, []string{"a.txt"}, result.Outputs)
	assert.Equal(t, "ran\n***", printed)
}

func TestNoRefusalNamesAFolderOfTheServer(t *testing.T) {
	s := newSite(t)
	s.trust(`truncate -s 1G litter`, nil)
	s.mustDeploy(tray.RunOptions{})
	_, _, err := s.deploy(tray.RunOptions{})
	assert.EqualError(t, err, "what earlier snapshots left in the runner's folder has reached the limit of 1 GiB or 100000 names")
	assert.Contains(t, s.log.String(), s.DB)
}

func TestAScriptThatNamesTheServersStoreIsToldSo(t *testing.T) {
	s := newSite(t)
	s.trust("cat "+s.DB, nil)
	result, _, err := s.deploy(tray.RunOptions{})
	require.ErrorContains(t, err, "it names kgov's own store, keys or hooks")
	assert.Contains(t, kernel.Hint(err), "take that path out")
	assert.False(t, result.Started)
}

func TestOnlySoManyRunAtOnceAndAreKept(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ready; exec sleep 600`, nil)
	var runs []uint64
	for range 8 {
		left, err := s.begin(nil)
		require.ErrorIs(t, err, tray.ErrDetached)
		runs = append(runs, left.Decision.Record)
	}
	before := s.LogSize()
	_, _, err := s.deploy(tray.RunOptions{})
	assert.ErrorIs(t, err, kernel.ErrCapped)
	assert.Equal(t, before, s.LogSize())
	for _, run := range runs {
		_, err := protocol.Cancel.Call(t.Context(), s.client("bot"), run)
		require.NoError(t, err)
		_, err = s.tray("ana").Attach(t.Context(), "ACC-ana", run, tray.RunOptions{})
		require.ErrorIs(t, err, context.Canceled)
	}

	require.NoError(t, os.RemoveAll(filepath.Join(s.Root, ".zqk")))
	s.trust(`exit 3`, nil)
	for range 32 {
		s.mustDeploy(tray.RunOptions{})
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		listed, _ := protocol.List.Call(t.Context(), s.client("bot"), remote.None{})
		assert.Len(c, listed, 32)
	}, time.Minute, 10*time.Millisecond)
	var printed buffer
	_, err = s.tray("bot").Attach(t.Context(), "ACC-bot", runs[0], tray.RunOptions{Stdout: &printed})
	assert.ErrorIs(t, err, context.Canceled, "the log still says how it ended")
	assert.Empty(t, printed.String())
}

func TestASecondServerLeavesTheRunsOfTheFirstAlone(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ready; exec sleep 600`, nil)
	left, err := s.begin(nil)
	require.ErrorIs(t, err, tray.ErrDetached)
	// A first try that found the store busy leaves such a note, which nobody holds.
	notes, err := filepath.Glob(filepath.Join(workspace.HostFolder(s.DB), "starts", "*.json"))
	require.NoError(t, err)
	require.Len(t, notes, 1)
	note, err := os.ReadFile(notes[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(notes[0]), "first-try.json"), note, 0o600))

	before := s.LogSize()
	s.start()
	_, err = s.tray("bot").Attach(t.Context(), "ACC-bot", left.Decision.Record, tray.RunOptions{})
	assert.ErrorContains(t, err, "is not this server's")
	assert.Equal(t, before, s.LogSize())
}

func TestSecretsAreReadForEachRequest(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ${#TOKEN}`, withVote)
	ticket := s.approved(tray.RunOptions{})
	s.keep("deploy:\n")
	_, _, err := s.deploy(tray.RunOptions{})
	assert.ErrorContains(t, err, "the runner has no secret TOKEN for the entry deploy")
	s.keep("deploy:\n  TOKEN: *" + token + "\n")
	_, _, err = s.deploy(tray.RunOptions{})
	assert.EqualError(t, err, "the runner cannot read its secrets")
	assert.Equal(t, statement.Approved, s.Show(ticket).Status)

	s.keep("deploy:\n  TOKEN: rotated\n")
	_, printed := s.mustDeploy(tray.RunOptions{})
	assert.Equal(t, "7\n", printed)

	require.NoError(t, os.Chmod(s.secrets, 0o640))
	_, err = runner.New(t.Context(), s.Kernel, runner.Options{Secrets: s.secrets, Logger: slog.New(slog.DiscardHandler)})
	assert.ErrorContains(t, err, "only the server's user can read")
}

func TestOnlyATrustedEntryRuns(t *testing.T) {
	s := newSite(t, kgovtest.Policy("POL-all", `@run("unconfined") permit(principal, action, resource);`))
	s.add(`echo ran`, nil)
	result, printed := s.mustDeploy(tray.RunOptions{})
	assert.Equal(t, statement.Deny, result.Decision.Verdict)
	assert.Contains(t, result.Decision.Reason, "only trusted entries")
	assert.NotZero(t, result.Decision.Record)
	assert.Empty(t, printed)
}

func TestWhatTheRequesterAddsNeedsATicketWhateverThePermit(t *testing.T) {
	s := newSite(t, kgovtest.Policy("POL-all", `@run("unconfined") permit(principal, action, resource);`))
	s.trust(`echo "args: $*"; cat`, nil)
	_, printed := s.mustDeploy(tray.RunOptions{})
	assert.Equal(t, "args: \n", printed)

	s.approved(tray.RunOptions{Args: []string{"--force"}})
	_, printed = s.mustDeploy(tray.RunOptions{Args: []string{"--force"}})
	assert.Equal(t, "args: --force\n", printed)

	ticket := s.approved(tray.RunOptions{Stdin: strings.NewReader("plan A\n")})
	var output buffer
	_, err := s.tray("bot").RunTicket(t.Context(), kgovtest.Key("bot"), ticket, tray.RunOptions{Stdin: strings.NewReader("plan B\n"), Stdout: &output})
	require.NoError(t, err)
	assert.Equal(t, "args: \nplan A\n", output.String())

	_, _, err = s.deploy(tray.RunOptions{Stdin: strings.NewReader("unseen"), Input: tray.InputPrivate})
	assert.ErrorContains(t, err, "only standard input that the approvers can read")
}

func TestARequestIsWorkedOutAgain(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, nil)
	honest := s.request()
	treeWith := func(name, content string) statement.Digest {
		s.Write(name, content)
		other := tray.Open(s.client("bot"))
		request, err := other.Request(statement.Entry{Program: "sh", Argv: []string{"deploy.sh"}, Run: statement.RunSnapshot, Files: []string{"deploy.sh", name}, Approvals: 1}, nil, "")
		require.NoError(t, err)
		request, err = other.BindAndStore(t.Context(), "ACC-bot", request)
		require.NoError(t, err)
		return request.Command.Bound.Tree
	}
	extra := treeWith(".profile", "echo planted")
	swapped := treeWith("deploy.sh", "echo swapped")
	for want, alter := range map[string]func(*statement.Command){
		"other files than it lists": func(c *statement.Command) { c.Bound.Tree = extra },
		"differs from its request":  func(c *statement.Command) { c.Bound.Tree = swapped },
		"names no snapshot":         func(c *statement.Command) { c.Bound = nil },
		"approvers can read": func(c *statement.Command) {
			c.Bound.Inputs = []statement.Input{{Name: statement.StandardInput, Kind: statement.InputTerminal}}
		},
	} {
		request, command, bound := honest, *honest.Command, *honest.Command.Bound
		request.Command, command.Bound, request.Notes = &command, &bound, nil
		alter(&command)
		before := s.LogSize()
		_, err := protocol.Submit.Call(t.Context(), s.client("bot"), s.sign(request))
		assert.ErrorContains(t, err, want)
		assert.Equal(t, before, s.LogSize(), want)
	}
	honest.Command.Carried = map[string]string{"KUBECONFIG": "x"}
	assert.ErrorContains(t, honest.Check(), "carries no variables")
}

func TestUnsignedFilesAreNotRunUnasked(t *testing.T) {
	for _, script := range []string{"cat site/index.html", "grep -r likes site", "cp -r site /tmp/published", "cp site/* /tmp", "tar cf /tmp/all.tar ."} {
		t.Run(script, func(t *testing.T) {
			s := newSite(t)
			s.Write("site/index.html", "whatever the requester likes")
			s.Write("deploy.sh", script)
			entry, err := s.tray("ana").Pin(statement.Entry{Name: "deploy", Program: "sh", Argv: []string{"deploy.sh"}, Files: []string{"deploy.sh"}, Run: statement.RunSnapshot, Runner: true})
			require.NoError(t, err)
			require.NoError(t, s.tray("ana").Add(tray.Entry{Entry: entry}))
			_, _, err = s.tray("ana").Sign(t.Context(), kgovtest.Key("ana"), entry, tray.FormatKgov)
			require.NoError(t, err)
			result, _ := s.mustDeploy(tray.RunOptions{})
			assert.Equal(t, statement.NeedsApproval, result.Decision.Verdict)

			// Nor does it help to keep quiet about them.
			request := s.request()
			request.Command.Pins, request.Command.Bound.Whole = nil, false
			_, err = protocol.Submit.Call(t.Context(), s.client("bot"), s.sign(request))
			assert.ErrorContains(t, err, "differs from its request")
		})
	}
}

func TestATicketIsSpentOnlyByTheRunnerAndOnlyOnce(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, withVote)
	ticket := s.approved(tray.RunOptions{})
	envelope := s.sign(s.request())
	for _, store := range []kernel.Service{s.Kernel, s.client("bot")} {
		_, err := store.Submit(t.Context(), envelope)
		assert.ErrorContains(t, err, "only the server's runner")
	}
	_, err := tray.Open(s.Kernel).RunTicket(t.Context(), kgovtest.Key("bot"), ticket, tray.RunOptions{})
	assert.ErrorIs(t, err, kernel.ErrRefused)
	_, err = protocol.Submit.Call(t.Context(), s.client("other"), envelope)
	assert.ErrorIs(t, err, kernel.ErrRefused)
	require.Equal(t, statement.Approved, s.Show(ticket).Status)

	var tries sync.WaitGroup
	decisions := make([]kernel.Decision, 4)
	for i := range decisions {
		tries.Go(func() {
			var err error
			decisions[i], err = protocol.Submit.Call(t.Context(), s.client("bot"), envelope)
			assert.NoError(t, err)
		})
	}
	tries.Wait()
	for _, decision := range decisions {
		assert.Equal(t, s.Show(ticket).ClosedRecord, decision.Record)
	}
	var printed buffer
	again, err := s.tray("bot").RunTicket(t.Context(), kgovtest.Key("bot"), ticket, tray.RunOptions{Stdout: &printed})
	require.NoError(t, err)
	assert.Equal(t, decisions[0].Record, again.Decision.Record)
	assert.Equal(t, "ran\n", printed.String())

	s.start() // as after a restart
	replayed, err := protocol.Submit.Call(t.Context(), s.client("bot"), envelope)
	require.NoError(t, err)
	assert.Equal(t, decisions[0].Record, replayed.Record)
	assert.Equal(t, 1, strings.Count(s.log.String(), "a run starts"))
}

func TestLostAnswersRunNothingTwice(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran; echo state > out`, func(entry *statement.Entry) { entry.Outputs = []string{"out"} })
	for _, method := range []string{string(protocol.Submit), string(protocol.Follow), string(protocol.Fetch)} {
		s.lose.Store(method, true)
	}
	_, printed := s.mustDeploy(tray.RunOptions{})
	assert.Equal(t, "ran\n", printed)
	assert.Equal(t, "state\n", s.read("out"))
	assert.Equal(t, 1, strings.Count(s.log.String(), "a run starts"))
}

// begin starts the entry, and lets go of it with a cause once it has printed "ready".
func (s *site) begin(cause error) (tray.Result, error) {
	ctx, end := context.WithCancelCause(s.T.Context())
	defer end(nil)
	return s.tray("bot").Run(ctx, kgovtest.Key("bot"), "deploy", tray.RunOptions{Stdout: &buffer{then: func() { end(cause) }}})
}

func TestARunOutlivesItsCallerAndHasTheNetwork(t *testing.T) {
	kgovtest.Need(t, "bash")
	s := newSite(t)
	target, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = target.Close() }()
	s.trust(fmt.Sprintf(`echo ready; exec 3<>/dev/tcp/127.0.0.1/%d; echo "$TOKEN" >&3; read -r word <&3; echo "$word" | tee out`, target.Addr().(*net.TCPAddr).Port),
		func(entry *statement.Entry) { entry.Program, entry.Outputs = "bash", []string{"out"} })
	left, err := s.begin(nil)
	require.ErrorIs(t, err, tray.ErrDetached)
	run := left.Decision.Record

	assert.ErrorContains(t, s.client("bot").Finish(t.Context(), left.Decision, 0, nil), "the runner logs how its own runs end")
	_, err = protocol.Cancel.Call(t.Context(), s.client("other"), run)
	assert.ErrorIs(t, err, kernel.ErrNotFound)
	for name, want := range map[string]error{"other": kernel.ErrNotFound, "ana": kernel.ErrRefused} {
		_, err = protocol.Fetch.Call(t.Context(), s.client(name), protocol.Part{Run: run})
		assert.ErrorIs(t, err, want)
	}
	_, err = protocol.Follow.Call(t.Context(), s.client("other"), protocol.Position{Run: run})
	assert.ErrorIs(t, err, kernel.ErrNotFound)
	for name, want := range map[string]int{"other": 0, "ana": 1, "bot": 1} {
		listed, err := protocol.List.Call(t.Context(), s.client(name), remote.None{})
		require.NoError(t, err)
		assert.Len(t, listed, want)
	}

	deployed, err := target.Accept()
	require.NoError(t, err)
	defer func() { _ = deployed.Close() }()
	_, _ = io.WriteString(deployed, "deployed\n")
	got, _ := io.ReadAll(deployed)
	assert.Equal(t, token+"\n", string(got))

	for _, name := range []string{"ana", "bot"} {
		assert.NoFileExists(t, filepath.Join(s.Root, "out"))
		var printed buffer
		_, err := s.tray(name).Attach(t.Context(), kgovtest.ID(name), run, tray.RunOptions{Stdout: &printed})
		require.NoError(t, err)
		assert.Equal(t, "ready\ndeployed\n", printed.String())
	}
	assert.Equal(t, "deployed\n", s.read("out"))

	s.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	_, err = protocol.Follow.Call(t.Context(), s.client("bot"), protocol.Position{Run: run})
	assert.ErrorIs(t, err, kernel.ErrRefused)
}

func TestARunIsStoppedByItsRequesterOrByTheServersEnd(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ready; exec sleep 600`, withVote)
	ticket := s.approved(tray.RunOptions{})
	result, err := s.begin(tray.ErrStop)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 143, result.ExitCode)
	assert.Equal(t, "it was cancelled by ACC-bot", s.Show(ticket).Finish.Error)

	ticket = s.approved(tray.RunOptions{})
	_, err = s.begin(nil)
	require.ErrorIs(t, err, tray.ErrDetached)
	over, end := context.WithCancel(t.Context())
	end()
	s.runner.Close(over)
	assert.Contains(t, s.Show(ticket).Finish.Error, "the server was stopped")
	_, _, err = s.deploy(tray.RunOptions{})
	assert.ErrorIs(t, err, storage.ErrBusy, "which a client tries again")
}

func TestOnlyTheNewestOutputIsKept(t *testing.T) {
	s := newSite(t)
	s.trust(`head -c 6000000 /dev/zero; echo last`, nil)
	first, _ := s.mustDeploy(tray.RunOptions{})
	var printed buffer
	var notes string
	_, err := s.tray("ana").Attach(t.Context(), "ACC-ana", first.Decision.Record, tray.RunOptions{Stdout: &printed, Notice: func(note string) { notes += note }})
	require.NoError(t, err)
	kept := printed.String()
	assert.InDelta(t, 4<<20-64<<10, len(kept), 64<<10)
	assert.True(t, strings.HasSuffix(kept, "last\n"))
	assert.Contains(t, notes, fmt.Sprintf("%d bytes of its output are left out", 6_000_005-len(kept)))
}

func TestACommandCannotBeHiddenFromPolicy(t *testing.T) {
	s := newSite(t, kgovtest.Policy("POL-rm", `forbid(principal, action, resource) when { context has program && context.program == "rm" };`))
	s.trust("", func(entry *statement.Entry) { entry.Argv, entry.Approvals = []string{"-c", "echo a; rm -f /tmp/b"}, 1 })
	denied, _ := s.mustDeploy(tray.RunOptions{})
	require.Equal(t, statement.CauseForbid, denied.Decision.Cause)
	request := s.request()
	request.Parts, request.OnlyParts = nil, false
	request.Command.Bound = &statement.Binding{Tree: filetree.Empty}
	_, err := protocol.Submit.Call(t.Context(), s.client("bot"), s.sign(request))
	assert.ErrorContains(t, err, "does not hold the commands that its request lists")
}

func TestAnAdminCancelsTheRunOfASuspendedAgent(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ready; exec sleep 600`, withVote)
	ticket := s.approved(tray.RunOptions{})
	left, err := s.begin(nil)
	require.ErrorIs(t, err, tray.ErrDetached)
	s.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"}, statement.Change{Op: statement.UngrantRole, Account: "ACC-cy", Role: statement.RoleAdmin})

	_, err = protocol.Cancel.Call(t.Context(), s.client("cy"), left.Decision.Record)
	require.ErrorContains(t, err, "only an admin or ACC-bot")
	_, err = protocol.Cancel.Call(t.Context(), s.client("ana"), left.Decision.Record)
	require.NoError(t, err)
	_, err = s.tray("ana").Attach(t.Context(), "ACC-ana", left.Decision.Record, tray.RunOptions{})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "it was cancelled by ACC-ana", s.Show(ticket).Finish.Error)
}
