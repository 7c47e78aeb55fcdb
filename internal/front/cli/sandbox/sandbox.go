// Package sandbox is "kgov sandbox", which runs an agent with no way round kgov.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/command/confine"
	"github.com/zqk-governance/kgov/internal/command/proxy"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

type flags struct {
	agent         string
	read, passEnv []string
}

// Command builds "kgov sandbox".
func Command(s *session.Session) *cobra.Command {
	var f flags
	command := spec.New(s, spec.Spec{
		Use: "sandbox -- PROGRAM [ARGS...]", Short: "Run an agent with no way round kgov (Linux)",
		Long: `It sees the workspace, the system and your toolchains, and none of your keys, files
or variables. Each host that it connects to is a request, and "kgov exec" in there
runs commands out here, as policy and approvals allow. The first time, this offers
to enrol the agent. --key may name an agent's key.`,
		Example: "kgov sandbox -- claude\nkgov sandbox --agent ACC-bot --read ~/datasets -- bash",
		Run: func(args []string) error {
			if err := s.OnlyOutside("namespaces of its own"); err != nil {
				return err
			}
			return start(s, f, args)
		},
	})
	command.Flags().SetInterspersed(false)
	command.Flags().StringVar(&f.agent, "agent", "", "the agent's `ACC-ID` (default: as for its hooks, ACC-CLIENT, or ACC-sandbox)")
	command.Flags().StringArrayVar(&f.read, "read", nil, "also show this `PATH`, read-only; may be repeated")
	command.Flags().StringSliceVar(&f.passEnv, "pass-env", nil, "give it the variable `NAME`, which it can then read; may be repeated")
	return command
}

func start(s *session.Session, f flags, words []string) error {
	for _, name := range f.passEnv {
		if err := statement.CheckVariable(name); err != nil {
			return fault.Wrap(err, "--pass-env")
		}
	}
	k, err := s.Client()
	if err != nil {
		return err
	}
	w, c := k.Workspace(), clientOf(words[0])
	if w.Registered().Root == "" {
		return fault.New(workspace.ErrNone, "run this in the workspace, or add this folder with `kgov link`", "the store does not govern %s", w.Root)
	}
	if err := c.checkReachable(); err != nil {
		return err
	}
	agent, err := findAgent(s, k, statement.AccountID(f.agent), c)
	if err != nil {
		return err
	}
	limited, err := s.ServeAs(agent.account, agent.key)
	if err != nil {
		return err
	}
	w, _ = w.Checkout(confine.Root(w))
	limited = kernel.NewClient(limited.Service, w)
	box, err := describe(s, limited, agent, f)
	if err != nil {
		return err
	}
	box.Env = environment(slices.Concat(c.passed(), f.passEnv))
	if box.Argv, err = agent.withHook(c, words); err != nil {
		return err
	}
	following, stop := context.WithCancelCause(s.Ctx)
	defer stop(nil)
	box.PrivateChanges = confine.FollowPrivate(following, limited, box.Private, stop)
	log := newLog(filepath.Dir(box.Home))
	err = supervise(s, box,
		broker.Agent{Account: agent.account, Key: agent.key, Store: limited, Log: log.Log},
		&proxy.Proxy{
			Store: limited, Account: agent.account, Signer: agent.key, ModelService: c.modelService(),
			Refused: func(target proxy.Target, decision kernel.Decision) { interject(s, proxy.Describe(target, decision)) },
			Failed:  func(err error) { log.Error("a connection could not be decided", "cause", err.Error()) },
		})
	if refusal := context.Cause(following); errors.Is(err, sandbox.ErrCoverLost) && errors.Is(refusal, kernel.ErrInvalid) {
		return fault.Wrap(refusal, "the sandbox was stopped, since the server no longer tells it what is private")
	}
	return err
}

// describe returns the sandbox, without its program and variables.
func describe(s *session.Session, k *kernel.Client, agent agent, f flags) (box sandbox.Spec, err error) {
	overview, err := k.Overview(s.Ctx)
	if err != nil {
		return box, err
	}
	box, err = confine.Spec(k.Workspace(), overview.Settings, agent.key, agent.named)
	if err != nil {
		return box, err
	}
	for _, path := range f.read {
		whole, err := filepath.Abs(path)
		if err != nil {
			return box, err
		}
		box.Read = append(box.Read, whole)
	}
	homes, err := confine.Homes(k.Workspace(), agent.account)
	if err != nil {
		return box, err
	}
	box.Home, box.Stdin, box.Stdout, box.Stderr = filepath.Join(homes, "home"), os.Stdin, os.Stdout, os.Stderr
	box.Dir, err = os.Getwd()
	return box, err
}

func environment(passed []string) (env []string) {
	for _, name := range passed {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return append(env, broker.Variable+"="+sandbox.BrokerSocket)
}

// supervise serves a sandbox until it ends, and until the commands that it asked for have.
func supervise(s *session.Session, box sandbox.Spec, agent broker.Agent, network *proxy.Proxy) error {
	signals := run.Options(s).Signals()
	running, err := sandbox.Start(s.Ctx, box)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(s.Ctx)
	defer stop()
	abandoned := make(chan struct{})
	agent.Stopped, agent.Abandoned = running.Stopped(), abandoned
	var serving sync.WaitGroup
	serving.Go(func() { broker.Serve(ctx, running.Broker(), agent) })
	serving.Go(func() { network.Serve(ctx, running.Proxy()) })
	serving.Go(func() {
		for {
			select {
			case caught := <-signals:
				running.Signal(caught)
			case <-ctx.Done():
				return
			}
		}
	})
	outcome, err := running.Wait()
	stop()
	if errors.Is(err, sandbox.ErrCoverLost) {
		go func() {
			<-signals
			close(abandoned)
		}()
		defer time.AfterFunc(time.Second, func() {
			interject(s, "the sandbox was stopped; waiting for its approved command to end, which Ctrl-C would stop")
		}).Stop()
	}
	serving.Wait()
	if len(outcome.Changes) > 0 {
		s.Err.Say(present.Warning, "note: "+confine.Changes(outcome.Changes))
	}
	if err == nil && outcome.CtrlC {
		terminal.InterruptJob()
	}
	return cmp.Or[error](err, exit.Code(outcome.Code))
}

// interject writes a line while the agent may have the terminal in raw mode.
func interject(s *session.Session, line string) {
	end := "\n"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		end = "\r\n"
	}
	s.Err.Raw("kgov: " + text.Line(line) + end)
}
