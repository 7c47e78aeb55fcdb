package hook

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/account"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/hook"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/starter"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

type installFlags struct {
	agent     string
	wait      time.Duration
	waitGiven bool
	noStarter bool
}

func installCommand(s *session.Session) *cobra.Command {
	var flags installFlags
	var command *cobra.Command
	command = forClient(s, spec.Spec{
		Use: "install CLIENT", Short: "Enrol a coding agent here, and add kgov's hook to its settings",
		Long: "It proposes the agent's account and the starter policy, keeps the rest of the client's\n" +
			"settings, and tries the hook. Run it in each workspace; running it again is safe.",
		Example: "kgov hook install claude\nkgov hook install codex --agent ACC-ana-codex --wait 0s",
	}, func(client hook.Client) error {
		flags.waitGiven = command.Flags().Changed("wait")
		return install(s, client, flags)
	})
	command.Flags().StringVar(&flags.agent, "agent", "", "the agent's `ACC-ID` (default: as before, or ACC-CLIENT)")
	command.Flags().DurationVar(&flags.wait, "wait", hook.DefaultWait, "how long a call waits for a vote, as a `DURATION`; 0s refuses at once, with the ticket")
	command.Flags().BoolVar(&flags.noStarter, "no-starter", false, "do not propose the starter policy")
	return command
}

func checkWait(wait time.Duration) error {
	if wait < 0 || wait > hook.MaxWait {
		return exit.Usagef("--wait must be from 0s to %s, not %s", present.Span(hook.MaxWait), wait)
	}
	return nil
}

func install(s *session.Session, client hook.Client, flags installFlags) error {
	if err := checkWait(flags.wait); err != nil {
		return err
	}
	k, err := s.Client()
	if err != nil {
		return err
	}
	w := k.Workspace()
	if s.Inside() {
		if err := installInside(s, client, flags.wait); err != nil {
			return err
		}
		return reportInstall(s, w, client)
	}
	command, err := hook.ThisCommand()
	if err := cmp.Or(err, checkPlace(w, command)); err != nil {
		return err
	}
	// Nothing is signed for a file that would then be refused.
	if _, err := edited(client, command); err != nil {
		return err
	}
	enrolment, err := enrol(s, k, client, flags)
	if err != nil {
		return err
	}
	// The hook notices a move by the root's folder, which may not have been noted yet.
	if err := cmp.Or(w.NoteRoot(), enrolment.Save(w, client.Name)); err != nil {
		return err
	}
	settings, err := edited(client, command)
	if err != nil {
		return err
	}
	if err := settings.Save(); err != nil {
		return err
	}
	if settings.Changed() {
		s.Err.Sayf("wrote %s; a session of %s that is open must be started again", text.Word(settings.Path()), client.Title)
	}
	return reportInstall(s, w, client)
}

func reportInstall(s *session.Session, w workspace.Workspace, client hook.Client) error {
	report := newReport(s, w, client)
	if err := s.Emit(report, func() { s.Out.Fields(report.fields()) }); err != nil || report.Works || report.Untrusted {
		return err
	}
	return exit.Code(exit.Error)
}

// checkPlace refuses a hook that would not find the store, or that the agent could replace.
func checkPlace(w workspace.Workspace, command hook.Command) error {
	found, err := workspace.Find(w.Root)
	if err != nil || workspace.Resolve(found.DB) != workspace.Resolve(w.DB) {
		return fault.WithHint(fmt.Errorf("a hook finds its store by the folder, and %s does not lead to %s", text.Word(w.Root), text.Word(w.DB)),
			"run `kgov link --db FILE` in the workspace's top folder")
	}
	if w.Touches(command.Program) {
		return fault.WithHint(fmt.Errorf("%s is in the workspace, where a build could replace it", text.Word(command.Program)),
			"install kgov outside it, as `make install` does, and run that one")
	}
	return nil
}

// edited returns the user's settings as they are to be. With the admins' hook in place,
// one of the user's would ask for each call a second time.
func edited(client hook.Client, command hook.Command) (*hook.Settings, error) {
	settings, err := client.Settings()
	if err != nil {
		return nil, err
	}
	if client.ManagedLine() != "" {
		return settings, settings.Uninstall()
	}
	return settings, settings.Install(command)
}

// enrol gives the client an account that can sign.
func enrol(s *session.Session, k *kernel.Client, client hook.Client, flags installFlags) (toolcall.Enrolment, error) {
	earlier, _ := toolcall.Enrolled(k.Workspace(), client.Name) // one that is damaged is replaced
	next := toolcall.Enrolment{
		Agent:      cmp.Or(statement.AccountID(flags.agent), earlier.Agent, statement.AccountID("ACC-"+client.Name)),
		WaitMillis: flags.wait.Milliseconds(),
	}
	if earlier.Agent != "" && !flags.waitGiven {
		next.WaitMillis = earlier.WaitMillis
	}
	changes, key, err := account.AgentChanges(s, k, next.Agent, nil, "")
	if err != nil {
		return next, err
	}
	next.Key = key.Path

	// A starter policy that the admins have since changed or removed stays that way.
	_, err = k.Policy(s.Ctx, starter.ID(next.Agent))
	if err != nil && !errors.Is(err, kernel.ErrNotFound) {
		return next, err
	}
	if err != nil && earlier.Agent != next.Agent && !flags.noStarter {
		changes = append(changes, statement.Change{Op: statement.PutPolicy, Policy: starter.ID(next.Agent), Cedar: starter.Policy(next.Agent)})
	}
	return next, propose.Enrolment(s, k, changes, "govern "+client.Title+" through its hooks", "the hook is NOT installed until this command is run again after that")
}

func uninstallCommand(s *session.Session) *cobra.Command {
	return forClient(s, spec.Spec{
		Use: "uninstall CLIENT", Short: "Take kgov's hook out of a coding agent's settings",
		Long:    "That holds for every workspace. The agent's accounts and policies stay.",
		Example: "kgov hook uninstall claude",
	}, func(client hook.Client) error {
		settings, err := client.Settings()
		if err != nil {
			return err
		}
		if err := settings.Uninstall(); err != nil {
			return err
		}
		if err := settings.Save(); err != nil {
			return err
		}
		result := struct {
			File    string `json:"file"`
			Changed bool   `json:"changed"`
			Managed bool   `json:"managed"`
		}{settings.Path(), settings.Changed(), client.ManagedLine() != ""}
		return s.Emit(result, func() {
			if result.Changed {
				s.Out.Sayf("removed the hook from %s, for every workspace; the agent's accounts and policies stay", text.Word(result.File))
			} else {
				s.Out.Sayf("%s has no hook of kgov's", text.Word(result.File))
			}
			if result.Managed {
				s.Out.Sayf("the admins' hook in %s still runs", text.Word(client.ManagedFile()))
			}
		})
	})
}

func managedCommand(s *session.Session) *cobra.Command {
	var program string
	command := forClient(s, spec.Spec{
		Use: "managed CLIENT", Short: "Print the admins' settings that hook every user of a machine",
		Long:    "It writes nothing, and names the file to put them in on standard error.",
		Example: "kgov hook managed claude --program /usr/local/bin/kgov > managed-settings.json",
	}, func(client hook.Client) error {
		if !filepath.IsAbs(program) {
			return exit.Usagef("--program must be an absolute path")
		}
		content, err := client.Managed(program)
		if err != nil {
			return err
		}
		s.Err.Sayf("put this in %s, or merge it with what is there", text.Word(client.ManagedFile()))
		s.Out.Raw(string(content))
		return nil
	})
	command.Flags().StringVar(&program, "program", "/usr/local/bin/kgov", "the `PATH` of kgov on those machines")
	return command
}
