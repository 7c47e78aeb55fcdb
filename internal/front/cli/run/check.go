package run

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// requestFlags are what a request can say beside its action and resource.
type requestFlags struct {
	params []string
	person string
}

func (f *requestFlags) add(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.params, "param", nil, "a parameter, as `NAME=VALUE`; may be repeated")
	spec.SafeguardFlag(command, &f.person, "for", "the `ACC-ID` of the person on whose behalf this asks, who then cannot approve it")
}

func (f *requestFlags) fill(request *kernel.Request) error {
	params, err := assignments("--param", f.params)
	request.Params = params
	request.For = statement.AccountID(f.person)
	return err
}

// CheckCommand builds "kgov check".
func CheckCommand(s *session.Session) *cobra.Command {
	var flags requestFlags
	var extras CommandFlags
	var command *cobra.Command
	command = spec.New(s, spec.Spec{
		Use: "check [ACTION RESOURCE] [-- PROGRAM ARGS...]", Short: "Say what a request would get, and why",
		Long: `Writes nothing and opens no ticket. For the action run, RESOURCE is a tray entry,
and what follows -- are extra arguments. Without --as, it checks for the account
of --key, or else for the guest.`,
		Example: "kgov check --as ACC-bot report.read q3\nkgov check --as ACC-bot run deploy\nkgov check --as ACC-bot -- go test ./...",
		Run: s.Briefly(func(k *kernel.Client, args []string) (err error) {
			request := kernel.Request{}
			switch dash := command.ArgsLenAtDash(); {
			case dash == 0 && len(args) > 0:
				request, err = commandRequest(s, k, extras, args)
			case len(args) >= 2 && args[0] == statement.ActionRun && (dash == 2 || len(args) == 2):
				request, err = Describe(s, k, boundary.Words{Entry: args[1], Args: args[2:]})
			case len(args) == 2:
				request = kernel.Request{Action: args[0], Resource: args[1]}
			default:
				return exit.Usagef("give ACTION RESOURCE, or -- PROGRAM ARGS")
			}
			if err != nil {
				return err
			}
			if err := cmp.Or(flags.fill(&request), toolcall.AsCalled(s.Ctx, k, &request)); err != nil {
				return err
			}
			decision, err := Check(s, k, request)
			if err != nil {
				return err
			}
			if request.Command != nil {
				noteMisplaced(s, args)
			} else if !decision.Allowed() && isProgram(request.Action) {
				s.Err.Say(present.Warning, "note: this checked the action "+text.Word(request.Action)+"; for a command, put -- before it")
			}
			checked := newChecked(request, decision)
			return cmp.Or(s.Emit(checked, func() {
				Explain(s, decision)
				if c := request.Command; c != nil {
					s.Out.Sayf("  reach: %s; effects: %s", c.Reach, cmp.Or(text.Join(c.Effects), "none"))
				}
				for _, part := range checked.Parts {
					s.Out.Sayf("  %s", part)
				}
			}), exit.For(decision))
		}),
	})
	spec.AsFlag(s, command)
	flags.add(command)
	extras.AddTo(command)
	return command
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

// noteMisplaced catches a flag that says who asks, and that went to the command.
func noteMisplaced(s *session.Session, words []string) {
	for _, word := range words {
		flag, _, _ := strings.Cut(word, "=")
		if !s.Inside() && (flag == "--key" && s.Key+s.As == "" || flag == "--as" && s.As == "") {
			s.Err.Say(present.Warning, "note: "+flag+" is among the command's own words; if it is for kgov, put it before them")
			return
		}
	}
}

// Checked is a decision, with what was found about its command.
type Checked struct {
	kernel.Decision
	Reach   statement.Reach    `json:"reach,omitempty"`
	Effects []statement.Effect `json:"effects,omitzero"`
	Parts   []CheckedPart      `json:"parts,omitempty"`
}

// A CheckedPart is one command of a line, with what policy says of it.
type CheckedPart struct {
	statement.Part
	statement.PartVerdict
}

func (p CheckedPart) String() string {
	verdict := strings.ReplaceAll(string(p.Verdict), "_", " ") + " by " + text.Join(p.Policies)
	if p.Verdict == "" && p.Inner {
		verdict = "needs no permit of its own"
	} else if p.Verdict == "" {
		verdict = "no policy"
	}
	what := cmp.Or(text.Words(p.Words), text.Word(p.Resource))
	if len(p.Env) > 0 {
		what += " (with " + text.Words(p.Env) + " set)"
	}
	return fmt.Sprintf("%s: %s; effects: %s", what, verdict, cmp.Or(text.Join(p.Effects), "none"))
}

// newChecked joins a request and its decision.
func newChecked(request kernel.Request, decision kernel.Decision) Checked {
	checked := Checked{Decision: decision}
	if c := request.Command; c != nil {
		checked.Reach, checked.Effects = c.Reach, append([]statement.Effect{}, c.Effects...)
	}
	for i, verdict := range decision.Parts[:min(len(decision.Parts), len(request.Parts))] {
		checked.Parts = append(checked.Parts, CheckedPart{request.Parts[i], verdict})
	}
	return checked
}

// Explain prints a decision with the text of the policies that made it.
func Explain(s *session.Session, decision kernel.Decision) {
	const mostShown = 10
	output.Decision(s.Out, decision)
	k, err := s.Client()
	if err != nil {
		return
	}
	for _, id := range decision.Policies[:min(len(decision.Policies), mostShown)] {
		if stored, err := k.Policy(s.Ctx, id); err == nil {
			s.Out.Say(present.Strong, "  "+string(id)+":")
			for _, line := range text.Lines(stored.Cedar) {
				s.Out.Say(present.Plain, "    "+line)
			}
		}
	}
}

// RequestCommand builds "kgov request".
func RequestCommand(s *session.Session) *cobra.Command {
	var flags requestFlags
	var wait bool
	command := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "request ACTION RESOURCE", Short: "Ask to do something that you will then do yourself",
		Long: `The decision is logged. If approval is needed, a ticket opens; once it is
approved, the same request is allowed once. Go ahead only on exit 0, and then
log the outcome with "kgov finish".`,
		Example: "kgov request report.publish q3 --param channel=public --wait && ./publish q3",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			request := kernel.Request{Action: args[0], Resource: args[1], Reason: s.Reason, NotSecret: s.NotSecret}
			if err := cmp.Or(flags.fill(&request), toolcall.AsRequested(s.Ctx, k, &request)); err != nil {
				return err
			}
			if s.Prepare {
				return propose.PrintPrepared(s, k, statement.Body{Request: &request})
			}
			signer, err := s.Requester(k)
			if err != nil {
				return err
			}
			if wait {
				decision, err := k.Await(s.Ctx, signer, func() (kernel.Request, error) { return request, nil }, waiting(s.Output))
				return ReportDecision(s.Output, decision, err)
			}
			decision, err := k.Authorize(s.Ctx, signer, request)
			return ReportDecision(s.Output, decision, err)
		}),
	}))
	flags.add(command)
	command.Flags().BoolVar(&wait, "wait", false, "wait for approval")
	return command
}

// ReportDecision prints a decision, and returns its exit code.
func ReportDecision(o *output.Output, decision kernel.Decision, err error) error {
	if err != nil {
		return err
	}
	if decision.Requester != "" { // a start was logged
		decision.Next = fmt.Sprintf("go ahead, then log the outcome with `kgov finish %d --exit-code CODE`", decision.Record)
	}
	return cmp.Or(o.Emit(decision, func() { output.Decision(o.Out, decision) }), exit.For(decision))
}

// waiting returns what tells a requester that its ticket waits for a vote.
func waiting(o *output.Output) func(kernel.Decision) {
	return func(decision kernel.Decision) {
		if decision.Cause == statement.CauseCap {
			decision.Reason += "; waiting for room"
		} else {
			decision.Next = "waiting for an approver to run `kgov ticket approve " + decision.Ticket.Short() + "`"
		}
		output.Decision(o.Err, decision)
	}
}
