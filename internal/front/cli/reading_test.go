//go:build unix

package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// A desk is a world in which bot asks to run deploy.sh, which reaches the workspace.
type desk struct{ *kgovtest.World }

const deployScript = "echo deploying\nan-unknown-tool --prod\n"

func newDesk(t *testing.T, more ...[]statement.Change) desk {
	t.Parallel()
	d := desk{kgovtest.New(t, more...)}
	d.Write("deploy.sh", deployScript)
	return d
}

func (d desk) ticketOf(output kgovtest.Output) statement.TicketID {
	d.T.Helper()
	require.Equal(d.T, 75, output.Code, output.Stderr)
	return statement.TicketID(regexp.MustCompile(`ticket: (TKT-\S+)`).FindStringSubmatch(output.Stdout + output.Stderr)[1])
}

func (d desk) ask(input string, flags ...string) statement.TicketID {
	d.T.Helper()
	command := d.Command("bot", append(append([]string{"exec"}, flags...), "--", "sh", "deploy.sh")...)
	if input != "" {
		command.Stdin = strings.NewReader(input)
	}
	return d.ticketOf(kgovtest.Capture(d.T, command))
}

func (d desk) shown(id statement.TicketID) string {
	return d.Kgov(0, "", "ticket", "show", id.Short()).Stdout
}

// signElsewhere runs kgov sign on a machine with no store.
func (d desk) signElsewhere(prepared string) kgovtest.Output {
	command := d.Command("ana", "sign", "-", "--yes")
	command.Dir, command.Stdin = d.T.TempDir(), strings.NewReader(prepared)
	command.Env = append(command.Env, "KGOV_DB=", "XDG_STATE_HOME="+d.T.TempDir())
	return kgovtest.Capture(d.T, command)
}

func (d desk) prepare(id statement.TicketID, flags ...string) string {
	return d.Kgov(0, "", append([]string{"ticket", "approve", id.Short(), "--prepare", "--as", "ACC-ana"}, flags...)...).Stdout
}

func (d desk) save(name, content string) string {
	path := filepath.Join(d.Home, name)
	require.NoError(d.T, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func assertInOrder(t *testing.T, shown string, parts ...string) {
	t.Helper()
	rest := shown
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		require.True(t, found, "%q is absent or out of order in:\n%s", part, shown)
	}
}

func TestATicketIsReadFromItsStoredFiles(t *testing.T) {
	d := newDesk(t)
	d.Write("notes.txt", "first\n")
	d.Write(".env", "TOKEN=hush-one\n")
	plan := d.save("plan.txt", "3 to add\n")
	first := d.ask("select 1;\n", "--attach", plan, "--reason", strings.Repeat("please ", 100))
	d.Write("deploy.sh", "echo swapped\n")
	shown := d.shown(first)
	assertInOrder(t, shown, "sh deploy.sh", "Reach", "1 | echo deploying", "1 | select 1;", "Compared with", "notes.txt", "please", "requester's word", "1 | 3 to add", "Files now")
	assert.NotContains(t, shown, "swapped")

	d.Write("deploy.sh", deployScript)
	d.Approve(first, "ana")
	d.Write("notes.txt", "second\n")
	d.Write(".env", "TOKEN=hush-two\n")
	second := d.ask("select 1;\n")
	shown = d.shown(second)
	assertInOrder(t, shown, "Replaces", first.Short(), "deploy.sh  (unchanged", "1 |-first", "1 |+second", ".env  (private", "ACC-ana approved")
	assert.NotContains(t, shown, "echo deploying")
	assert.NotContains(t, shown, "hush")

	var result struct {
		Reach, Replaces string
		Effects         []string
		Files           []present.ShownFile
	}
	require.NoError(t, json.Unmarshal([]byte(d.Kgov(0, "", "ticket", "show", second.Short(), "-f", "json").Stdout), &result))
	assert.Equal(t, "workspace", result.Reach)
	assert.Contains(t, result.Effects, "unknown")
	assert.EqualValues(t, first, result.Replaces)
	assert.Contains(t, result.Files, present.ShownFile{
		Path: "notes.txt", Role: "changed", SHA256: statement.DigestOf([]byte("second\n")), Diff: "@@ -1,1 +1,1 @@\n-first\n+second\n",
	})

	// A change that was only asked for stays in the diff of the next ticket.
	d.Kgov(0, "ben", "ticket", "reject", second.Short(), "--reason", "not on a Friday")
	d.Write("more.txt", "harmless\n")
	assertInOrder(t, d.shown(d.ask("select 1;\n")), "1 | echo deploying", "1 |+harmless", "1 |+second", "ACC-ben rejected", "> not on a Friday", "ACC-ana approved")
	assert.Contains(t, d.shown(second), "1 |+second", "a closed ticket is still shown")
}

func TestTicketFiles(t *testing.T) {
	d := newDesk(t)
	const script = deployScript + "# \x1b[2J\r\n"
	d.Write("deploy.sh", script)
	d.Write(".env", "TOKEN=hush\n")
	id := d.ask("\x00\xff").Short()
	listed := d.Kgov(0, "", "ticket", "files", id).Stdout
	assertInOrder(t, listed, "script", "deploy.sh", "input", "standard input")
	assert.NotContains(t, listed, ".env")
	assert.Regexp(t, `private +not stored +\.env`, d.Kgov(0, "", "ticket", "files", id, "--all").Stdout)

	assert.Equal(t, script, d.Kgov(0, "", "ticket", "files", id, "./deploy.sh").Stdout)
	assert.Equal(t, "\x00\xff", d.Kgov(0, "", "ticket", "files", id, "standard input").Stdout)
	assert.Contains(t, atTerminal(t, d.Command("", "ticket", "files", id, "deploy.sh")).end(0), `# \x1b[2J\r`)
	assert.Contains(t, d.Kgov(1, "", "ticket", "files", id, ".env").Stderr, "never stored")
	assert.Contains(t, d.Kgov(1, "", "ticket", "files", id, "absent").Stderr, "has no file")

	id = d.ask("", "--attach", d.save("deploy.sh", "a decoy\n")).Short()
	assert.Equal(t, script, d.Kgov(0, "", "ticket", "files", id, string(statement.DigestOf([]byte(script)))).Stdout)
	assert.NotContains(t, kgovtest.Capture(t, d.Command("", "ticket", "files", id, "deploy.sh")).Stdout, "decoy")
}

func TestATicketWithoutItsFilesOffersNoApproval(t *testing.T) {
	d := newDesk(t)
	commands := tray.Open(d.Kernel)
	request, err := commands.Request(statement.Entry{Program: "sh", Argv: []string{"deploy.sh"}}, nil, "")
	require.NoError(t, err)
	request, err = commands.Bind(t.Context(), "ACC-bot", request)
	require.NoError(t, err)
	id := d.Ask("bot", request).Ticket
	assertInOrder(t, d.shown(id), "deploy.sh  (NOT SHOWN", "CANNOT BE APPROVED")
	assert.Contains(t, d.Kgov(77, "ana", "ticket", "approve", id.Short(), "--yes").Stderr, "by asking again")

	term := atTerminal(t, d.Command("ana", "ticket", "review"), "PAGER=cat")
	term.answer("[q]uit?", "a\n")
	term.answer("[q]uit?", "r\n")
	term.answer("Why", "\n")
	assert.NotContains(t, term.end(0), "[a]pprove")
	assert.Equal(t, statement.Rejected, d.Show(id).Status)
}

func TestSigningElsewhereShowsFilesAndLogsNone(t *testing.T) {
	d := newDesk(t)
	d.Write("notes.txt", "first\n")
	d.Write("unread.txt", "the same throughout\n")
	d.Approve(d.ask(""), "ana")
	d.Write("notes.txt", "second\n")
	id := d.ask("")
	prepared := d.prepare(id)
	parsed, err := statement.Parse([]byte(prepared))
	require.NoError(t, err)
	assert.NotContains(t, parsed.Shown.Files, statement.DigestOf([]byte("the same throughout\n")))

	for name, alter := range map[string]func(*statement.Shown){
		"does not match its digest": func(s *statement.Shown) { s.Files[statement.DigestOf([]byte(deployScript))] = []byte("true\n") },
		"not the one that the vote": func(s *statement.Shown) { s.Earlier = &parsed.Body.Vote.Subject },
	} {
		altered, err := statement.Parse([]byte(prepared))
		require.NoError(t, err)
		alter(altered.Shown)
		unsigned, err := altered.Marshal()
		require.NoError(t, err)
		refused := d.signElsewhere(string(unsigned))
		assert.Contains(t, refused.Stderr, name)
		assert.Empty(t, refused.Stdout)
	}

	bare := d.prepare(id, "--no-files")
	assert.NotContains(t, bare, `"shown"`)
	assert.Regexp(t, `NOT SHOWN +deploy.sh`, d.signElsewhere(bare).Stderr)
	assertInOrder(t, d.Kgov(0, "ana", "sign", d.save("bare.json", bare), "--yes").Stderr, "1 | echo deploying", "1 |-first")
	d.Kgov(2, "ana", "ticket", "approve", id.Short(), "--no-files")

	signed := d.signElsewhere(prepared)
	assertInOrder(t, signed.Stderr, "sh deploy.sh", "1 | echo deploying", "1 |-first", "1 |+second", "sh deploy.sh")
	assert.NotContains(t, signed.Stderr, "NOT ")
	d.Kgov(0, "", "submit", d.save("vote.signed", signed.Stdout))
	assert.Equal(t, statement.Approved, d.Show(id).Status)
	record, err := d.Record(t.Context(), d.LogSize()-1)
	require.NoError(t, err)
	assert.Nil(t, record.Statement.Shown)
}

func TestAPreparedVoteKeepsToItsLimit(t *testing.T) {
	d := newDesk(t)
	id := d.ask(strings.Repeat(strings.Repeat("x", 99)+"\n", 90_000))
	prepared := d.Kgov(0, "", "ticket", "approve", id.Short(), "--prepare", "--as", "ACC-ana")
	assert.Contains(t, prepared.Stderr, "do not fit")
	signed := d.signElsewhere(prepared.Stdout)
	assert.Contains(t, signed.Stderr, "1 | echo deploying")
	assert.Regexp(t, `NOT SHOWN +standard input`, signed.Stderr)
}

func TestAVoteThatSSHKeygenSignedIsTakenOnlyWithoutFiles(t *testing.T) {
	d := newDesk(t)
	for i, flags := range [][]string{nil, {"--no-files"}} {
		id := d.ask(fmt.Sprintln(i))
		vote := d.save(fmt.Sprint("vote", i), d.prepare(id, flags...))
		require.Zero(t, kgovtest.Capture(t, exec.Command(kgovtest.Need(t, "ssh-keygen"), "-Y", "sign", "-n", "kgov", "-f", d.KeyFile("ana"), vote)).Code)
		if flags == nil {
			assert.Contains(t, d.Kgov(77, "", "submit", vote, "--signature", vote+".sig").Stderr, "--no-files")
			continue
		}
		d.Kgov(0, "", "submit", vote, "--signature", vote+".sig")
		assert.Equal(t, statement.Approved, d.Show(id).Status)
	}
}

func TestAdminsReadWhatTheyAdopt(t *testing.T) {
	d := newDesk(t, kgovtest.Setting("quorum", "2"))
	d.Kgov(0, "", "tray", "add", "deploy", "--", "sh", "deploy.sh")
	adopted := d.Kgov(75, "ben", "tray", "adopt", "deploy", "--yes")
	assert.Contains(t, adopted.Stderr, "1 | echo deploying")
	id := d.ticketOf(adopted)
	d.Write("deploy.sh", "echo swapped\n")
	assert.Contains(t, d.shown(id), "1 | echo deploying")
	assert.Contains(t, d.signElsewhere(d.prepare(id)).Stderr, "1 | echo deploying")
	assert.Equal(t, deployScript, d.Kgov(0, "", "ticket", "files", id.Short(), "deploy.sh").Stdout)
}

func (d desk) askAtLength() statement.TicketID {
	d.Write("deploy.sh", deployScript+strings.Repeat("true\n", 200)+"echo the end\n")
	return d.ask("")
}

func TestALongTicketStartsAtTheTopInLess(t *testing.T) {
	d := newDesk(t)
	kgovtest.Need(t, "less")
	id := d.askAtLength()
	term := atTerminal(t, d.Command("ana", "ticket", "approve", id.Short()), "PAGER=", "LESS=+G -S", "HOME="+d.Home)
	term.answer("sh deploy.sh", "")
	// If Ctrl-C comes just before less reads, it draws nothing until a key comes. The r repaints.
	term.answer("q when done", "\x03r")
	term.answer("q when done", "q")
	term.answer("Command  sh deploy.sh", "")
	term.answer("Approve? [y/N]", "y\n")
	assert.NotContains(t, term.end(0), "echo the end")
	assert.Equal(t, statement.Approved, d.Show(id).Status)
}

func TestWhenAndWhichPagerRuns(t *testing.T) {
	d := newDesk(t)
	const marks = "#!/bin/sh\necho pag''ed $*; cat\n"
	mine, theirs := d.save("pager", marks), d.Write("bin/pager", marks)
	d.Write("bin/less", marks)
	short := d.Ask("bot", kernel.Request{Action: "a", Resource: "r"}).Ticket
	long := d.askAtLength()
	show := func(id statement.TicketID, env ...string) string {
		return atTerminal(t, d.Command("", "ticket", "show", id.Short()), env...).end(0)
	}
	assertInOrder(t, show(long, "PAGER="+mine+" -x"), "paged -x", "sh deploy.sh", "echo the end")
	assert.NotContains(t, show(short, "PAGER="+mine), "paged")
	for _, pager := range []string{"", "pager", "bin/pager", theirs, "/bin/sh " + theirs, "/bin/sh bin/pager", mine + " $(x)", "/no/such", "/bin/sh /dev/null/x"} {
		shown := show(long, "PAGER="+pager, "PATH=bin:"+filepath.Dir(theirs))
		assert.NotContains(t, shown, "paged", pager)
		assert.Contains(t, shown, "echo the end", pager)
	}

	// With standard output in a pipe, nothing waits for a key but the question.
	control, device, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = control.Close(), device.Close() }()
	require.NoError(t, pty.Setsize(device, &pty.Winsize{Rows: 10, Cols: 100}))
	command := d.Command("", "ticket", "show", long.Short())
	command.Stdin, command.Stderr, command.Env = device, device, append(command.Env, "PAGER="+mine)
	piped, err := command.Output()
	require.NoError(t, err)
	assert.NotContains(t, string(piped), "paged")
}

func TestAFileCannotForgeARowOfTheApproversScreen(t *testing.T) {
	d := newDesk(t)
	script := deployScript + "Status  approved\r\n"
	for padding := range 120 {
		script += strings.Repeat(" ", padding) + "Status  approved\n"
	}
	d.Write("deploy.sh", script)
	d.Write("x\nStatus  approved", "")
	rows := strings.Split(atTerminal(t, d.Command("", "ticket", "show", d.ask("").Short()), "PAGER=cat").end(0), "\r\n")
	for _, row := range rows {
		assert.LessOrEqual(t, len([]rune(row)), 100)
		assert.NotRegexp(t, `^\s*Status +approved`, row)
	}
}
