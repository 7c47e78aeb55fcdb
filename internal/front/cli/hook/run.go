package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/warm"
	"github.com/zqk-governance/kgov/internal/front/hook"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func runCommand(s *session.Session) *cobra.Command {
	var stateHome string
	var wait, deadline time.Duration
	var command *cobra.Command
	command = forClient(s, spec.Spec{
		Use: "run CLIENT", Short: "Decide the tool call on standard input; the client runs this",
		Long: "It is silent if the call may go ahead. Otherwise, and on any failure, it says why and exits 2.\n" +
			"It goes by the call's folder and what install enrolled there, and not by --db or --key.",
		Example: "kgov hook run claude < payload.json",
	}, func(client hook.Client) error {
		r := &run{client: client, stateHome: stateHome}
		if command.Flags().Changed("wait") {
			r.wait = &wait
		}
		if err := checkWait(wait); err != nil {
			return err
		}
		return r.within(min(deadline, hook.DecideWithin), s)
	})
	command.Flags().StringVar(&stateHome, "state-home", "", "use `DIR` in place of XDG_STATE_HOME")
	command.Flags().DurationVar(&wait, "wait", 0, "wait this `DURATION` for a vote (default: as installed)")
	command.Flags().DurationVar(&deadline, "deadline", hook.DecideWithin, "block a call that is not decided in this `DURATION`, votes aside; it can only be shortened")
	// Whatever goes wrong around the run, such as a bad -C, must block too.
	inner := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		err := inner(command, args)
		if _, said := errors.AsType[exit.Code](err); err == nil || said || errors.Is(err, exit.ErrUsage) {
			return err
		}
		return say(s, failure(err))
	}
	return command
}

// RunAsInstalled runs the hook if these are the arguments that a client starts it with.
// That happens at every tool call, and building a command line would slow each one.
func RunAsInstalled(s *session.Session, args []string) (code int, ran bool) {
	plain := len(args) == 3 || len(args) == 5 && args[3] == "--state-home"
	if !plain || args[0] != "hook" || args[1] != "run" {
		return 0, false
	}
	client, err := hook.Named(args[2])
	if err != nil {
		return 0, false
	}
	r := &run{client: client}
	if len(args) == 5 {
		r.stateHome = args[4]
	}
	ended, _ := errors.AsType[exit.Code](r.within(hook.DecideWithin, s))
	return int(ended), true
}

// A reply is all that the client gets.
type reply struct {
	code           int
	stdout, stderr string
}

func failure(err error) reply { return reply{code: hook.Blocks, stderr: hook.Failure(err)} }

func say(s *session.Session, r reply) error {
	s.Out.Raw(r.stdout)
	s.Err.Raw(r.stderr)
	if r.code == 0 {
		return nil
	}
	return exit.Code(r.code)
}

// A run is one start of the hook.
type run struct {
	client    hook.Client
	stateHome string
	// wait, if set, takes the place of the enrolment's.
	wait     *time.Duration
	deadline *time.Timer
}

// within answers in time whatever the work is stuck on, since a client runs a call whose hook
// times out. The work stays on the process's first thread, which is quicker, so only an exit can end it.
func (r *run) within(limit time.Duration, s *session.Session) error {
	warm.For(warm.Reading)
	var speaking sync.Mutex // never unlocked: the client gets one answer
	r.deadline = time.AfterFunc(limit, func() {
		speaking.Lock()
		late := failure(fault.WithHint(errors.New("kgov could not decide in time"), "`kgov status` shows whether the store is locked or its disk is slow"))
		_ = r.say(session.New(), late) // the work may be using its own session
		os.Exit(hook.Blocks)
	})
	answer := r.answerOrRecover(s)
	speaking.Lock()
	return r.say(s, answer)
}

func (r *run) say(s *session.Session, answer reply) error {
	if answer.code == hook.Blocks {
		answer.stdout = r.client.Denial(answer.stderr)
	}
	err := say(s, answer)
	_ = s.Out.Flush() // the code holds whether or not the client listens
	return err
}

func (r *run) answerOrRecover(s *session.Session) (answer reply) {
	defer func() {
		if cause := recover(); cause != nil {
			answer = failure(fault.WithHint(fmt.Errorf("kgov failed: %v", cause), "run `kgov audit verify`; if that passes, report this as a bug"))
		}
	}()
	// A session of its own has none of the command line's store or key.
	own := &session.Session{Output: s.Output, Ctx: s.Ctx, Brief: true}
	answer = r.answer(own)
	own.CloseBeforeExit()
	return answer
}

func (r *run) answer(s *session.Session) reply {
	if r.stateHome != "" && !s.Inside() {
		if err := os.Setenv("XDG_STATE_HOME", r.stateHome); err != nil {
			return failure(err)
		}
	}
	event, err := r.client.Read(os.Stdin)
	if err != nil {
		return failure(err)
	}
	silence := reply{stdout: event.Sender.Silence()}
	if event.Sender.Name != r.client.Name && event.Sender.Installed() {
		return silence // its own hook decides the call
	}
	if event.Outcome != nil {
		if err := r.finish(s, event); err != nil {
			s.Complain("the call's outcome is not logged: "+err.Error(), kernel.Hint(err))
			silence.code = hook.Warns
		}
		return silence
	}
	if _, isRead := event.Call.Does.(toolcall.Read); !isRead && !s.Inside() {
		s.ExpectWrite()
	}
	if event.Call.Tool != hook.ProbeTool {
		event.Sender.NoteCall()
	}
	gate, err := r.open(s, event.Call)
	if errors.Is(err, workspace.ErrNone) {
		return silence
	}
	if err := cmp.Or(event.Unreadable, err); err != nil {
		return failure(err)
	}
	refusal, err := r.decide(s, gate, event.Call)
	switch {
	case remedy.Of(err).Step == remedy.EnrolKey: // another key would not help: the hook has only its own
		return failure(fault.WithHint(errors.New(err.Error()), "`kgov hook install "+r.client.Name+"` says how to mend that"))
	case err != nil:
		return failure(err)
	case refusal != "":
		return reply{code: hook.Blocks, stderr: refusal}
	}
	return silence
}

// open returns the gate of the workspace that governs a call, or workspace.ErrNone.
func (r *run) open(s *session.Session, call toolcall.Call) (*toolcall.Gate, error) {
	if s.Inside() {
		return r.openInside(s, call)
	}
	w, err := toolcall.Locate(call)
	if errors.Is(err, workspace.ErrNone) && r.stateHome != "" {
		err = cmp.Or(toolcall.CheckStateKept(r.client.Name), err)
	}
	if err != nil {
		return nil, err
	}
	store, err := s.OpenWorkspace(w)
	if err != nil {
		return nil, err
	}
	enrolment, err := toolcall.Enrolled(w, r.client.Name)
	if err != nil {
		return nil, err
	}
	s.Key = enrolment.Key // a server is to see the agent, and not whoever linked the folder
	return toolcall.Open(s.Ctx, store, r.client.Name, r.limited(enrolment))
}

// limited returns an enrolment with the wait that this run is to have.
func (r *run) limited(enrolment toolcall.Enrolment) toolcall.Enrolment {
	if r.wait != nil {
		enrolment.WaitMillis = r.wait.Milliseconds()
	}
	enrolment.WaitMillis = min(max(enrolment.WaitMillis, 0), hook.MaxWait.Milliseconds())
	return enrolment
}

// decide returns "" if the call may go ahead.
func (r *run) decide(s *session.Session, gate *toolcall.Gate, call toolcall.Call) (refusal string, _ error) {
	if call.Tool == hook.ProbeTool {
		return hook.ProbeAnswer + "\n", gate.CheckSigner(s.Ctx)
	}
	ctx, cancel := context.WithCancel(s.Ctx)
	defer cancel()
	gate.Slow = sync.OnceFunc(func() {
		r.deadline.Reset(hook.BindWithin + gate.Wait())
		go cancelIfClientGoes(ctx, cancel)
	})
	decision, err := gate.Decide(ctx, call)
	if err != nil || decision.Allowed() {
		return "", err
	}
	return hook.Refusal(decision, gate.Root()), nil
}

func (r *run) finish(s *session.Session, event hook.Event) error {
	start, found, err := toolcall.TakeStart(event.Call)
	if !found {
		return err
	}
	store, err := r.storeOf(s, start)
	if err != nil {
		return err
	}
	return start.Finish(s.Ctx, store, *event.Outcome)
}

func (r *run) storeOf(s *session.Session, start toolcall.Start) (*kernel.Client, error) {
	if s.Inside() {
		return s.Client()
	}
	w, err := workspace.At(start.DB, filepath.Dir(start.DB))
	if err != nil {
		return nil, err
	}
	if w.Server != "" {
		enrolment, err := toolcall.Enrolled(w, r.client.Name)
		if err != nil {
			return nil, err
		}
		s.Key = enrolment.Key
	}
	return s.OpenWorkspace(w)
}
