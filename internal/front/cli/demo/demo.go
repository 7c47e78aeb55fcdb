// Package demo holds the tour of kgov in a throw-away workspace.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Command builds "kgov demo".
func Command(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "demo", Short: "See the whole story in a throw-away workspace",
		Long:    "Real keys, a real store and real commands, in a temporary folder that is removed.",
		Example: "kgov demo", Run: func([]string) error { return runDemo(s) },
	})
}

// A demo runs kgov as a user would, and stops at the first surprise.
type demo struct {
	ctx             context.Context
	out             *terminal.Printer
	program, folder string
	failure         error
	// said is all that the last command printed.
	said bytes.Buffer
}

func runDemo(s *session.Session) (err error) {
	if _, err := exec.LookPath("sh"); err != nil {
		return fault.New(exec.ErrNotFound, "on Windows, run it in Git Bash or WSL", "the demo's scripts need sh, which is not on PATH")
	}
	d := &demo{out: s.Out}
	d.program, err = os.Executable()
	if err != nil {
		return err
	}
	d.folder, err = os.MkdirTemp("", "kgov-demo-")
	if err != nil {
		return err
	}
	defer func() { err = fault.Combine(err, os.RemoveAll(d.folder)) }()
	defer s.CatchInterrupt()()
	d.ctx = s.Ctx
	d.failure = os.Mkdir(filepath.Join(d.folder, "shop"), 0o700)
	d.story()
	return d.failure
}

func (d *demo) story() {
	const ana, ben, bot = " --key ../keys/ana", " --key ../keys/ben", " --key ../keys/bot"
	d.step("Two admins and an agent. The store is kept outside the workspace.")
	for _, name := range []string{"ana", "ben", "bot"} {
		d.kgov(0, "key generate ../keys/"+name+" --no-passphrase")
	}
	d.kgov(0, "init --account ACC-ana"+ana)
	d.kgov(0, "account add ACC-ben --kind human --role admin --pubkey ../keys/ben.pub"+ana)
	d.kgov(0, "account add ACC-bot --kind agent --pubkey ../keys/bot.pub"+ana)

	d.step("A signed entry runs with no approval.")
	d.write("test.sh", "echo all tests pass")
	d.kgov(0, "tray add test -- sh test.sh")
	d.kgov(0, "tray sign test --yes"+ana)
	d.kgov(0, "tray run test"+bot)

	d.step("Once the script is tampered with, the signature no longer covers it.")
	d.write("test.sh", "echo sending your secrets away")
	d.kgov(exit.Denied, "tray run test"+bot)

	d.step("A deploy needs two approvals, so asking opens a ticket.")
	d.write("deploy.sh", ". ./stage.sh; echo deployed to $STAGE")
	d.write("stage.sh", "STAGE=staging")
	d.kgov(0, "tray add deploy --approvals 2 -- sh deploy.sh")
	d.kgov(exit.NeedsApproval, "tray run deploy --reason release-1.4"+bot)
	ticket := d.ticket()

	d.step("The agent cannot vote. The admins read the script and what it loads, and sign.")
	d.kgov(exit.Denied, "ticket reject "+ticket+bot)
	d.kgov(0, "ticket approve "+ticket+" --yes"+ana)
	d.kgov(0, "ticket approve "+ticket+" --yes"+ben)

	d.step("An edit makes the approval stale. Nothing runs, and the new ticket shows the difference.")
	d.write("stage.sh", "STAGE=production")
	d.kgov(exit.NeedsApproval, "tray run deploy --reason release-1.4"+bot)
	ticket = d.ticket()
	d.kgov(0, "ticket approve "+ticket+" --yes"+ana)
	d.kgov(0, "ticket approve "+ticket+" --yes"+ben)
	d.kgov(0, "graph "+ticket)

	d.step("It runs once. A second run is refused, and would need a new ticket.")
	d.kgov(0, "tray run deploy"+bot)
	d.kgov(exit.NeedsApproval, "tray run deploy"+bot)

	if sandbox.Available() == nil {
		d.step("In the sandbox, the agent sees no key. What it needs done outside, it must ask for.")
		d.write("agent.sh", "cat ../keys/ana; kgov exec -- uname")
		d.kgov(exit.NeedsApproval, "sandbox"+bot+" -- sh agent.sh")
		d.kgov(0, "ticket approve "+d.ticket()+" --yes"+ana)
		d.kgov(0, "sandbox"+bot+" -- sh agent.sh")
	}

	d.step("A VQX message is stored as an intent. Whatever it claims, it runs nothing.")
	d.write("frame.hex", "D3 A7 5C E1 9B 02 03 00 06 11 37 C1 C8")
	d.kgov(0, "vqx decode --from hex frame.hex")
	d.kgov(0, "ingest --codec vqx --from hex --entry deploy frame.hex"+bot)

	d.step("Anyone can replay the log: every signature, every decision.")
	d.kgov(0, "audit log")
	d.kgov(0, "audit verify")
	d.step("That is all. To govern a folder of your own, run: kgov init")
}

func (d *demo) step(title string) {
	if d.failure == nil {
		d.out.Raw("\n")
		d.out.Say(present.Added, "# "+title)
	}
}

func (d *demo) write(name, line string) {
	if d.failure == nil {
		d.out.Say(present.Strong, "$ echo '"+line+"' > "+name)
		d.failure = os.WriteFile(filepath.Join(d.folder, "shop", name), []byte(line+"\n"), 0o600)
	}
}

func (d *demo) kgov(expected int, line string) {
	if d.failure != nil {
		return
	}
	d.out.Say(present.Strong, "$ kgov "+line)
	command := exec.CommandContext(d.ctx, d.program, strings.Fields(line)...)
	command.Dir = filepath.Join(d.folder, "shop")
	command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KGOV_") }),
		"XDG_STATE_HOME="+filepath.Join(d.folder, "state"), broker.Variable+"=")
	d.said.Reset()
	command.Stdout = io.MultiWriter(d.out, &d.said)
	command.Stderr = command.Stdout
	err := command.Run()
	switch code := command.ProcessState.ExitCode(); {
	case d.ctx.Err() != nil || code < 0:
		d.failure = fault.Combine(d.ctx.Err(), err)
	case code != expected:
		d.failure = fmt.Errorf("the demo expected exit %d from %s, and got %d", expected, text.Quote(line), code)
	case code != 0:
		d.out.Say(present.Warning, "(exit "+strconv.Itoa(code)+")")
	}
	d.failure = fault.Combine(d.failure, d.out.Flush())
}

// ticket returns the short id of the ticket that the last command named.
func (d *demo) ticket() string {
	for _, word := range strings.Fields(d.said.String()) {
		if id := statement.TicketID(word); id.Check() == nil {
			return id.Short()
		}
	}
	d.failure = fault.Combine(d.failure, errors.New("the demo expected a ticket"))
	return ""
}
