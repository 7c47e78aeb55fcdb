package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// A trial is a change that is tried out and not made.
type trial struct {
	id    string
	prune bool
}

func (t *trial) flags(command *cobra.Command) {
	command.Flags().StringVar(&t.id, "id", "", "the `POL-ID` that a .cedar file would be put under (default: from its name)")
	command.Flags().BoolVar(&t.prune, "prune", false, "read a governance file as apply --prune would")
}

// read returns the changes that a governance file or a Cedar file would make.
func (t *trial) read(s *session.Session, k *kernel.Client, name string) (*govfile.ChangeSet, error) {
	base, cedar := strings.CutSuffix(name[strings.LastIndexAny(name, `/\`)+1:], ".cedar")
	if !cedar && t.id == "" {
		return propose.DiffFile(s, name, t.prune)
	}
	id := statement.PolicyID(cmp.Or(t.id, "POL-"+strings.TrimPrefix(base, "POL-")))
	file, err := readPolicy(id, name)
	if err != nil {
		return nil, err
	}
	if _, err := k.Policy(s.Ctx, id); errors.Is(err, kernel.ErrNotFound) {
		s.Err.Sayf("note: it is tried as a new policy, %s, beside the others; --id names one for it to replace", id)
	}
	return file.Founding(), nil
}

func testCommand(s *session.Session) *cobra.Command {
	var with string
	var change trial
	command := spec.New(s, spec.Spec{
		Use: "test FILE", Short: "Check a table of requests against their expected decisions",
		Long:    "Writes nothing. Exits 1 if any test fails.",
		Example: "kgov policy test policy-tests.yaml\nkgov policy test policy-tests.yaml --with governance.yaml",
		Run: s.WithClient(func(k *kernel.Client, args []string) (err error) {
			changes := new(govfile.ChangeSet)
			if with != "" {
				changes, err = change.read(s, k, with)
				if err != nil {
					return err
				}
			}
			return testPolicies(s, k, args[0], changes)
		}),
	})
	command.Flags().StringVar(&with, "with", "", "test as if this governance or .cedar `FILE` were applied")
	change.flags(command)
	return command
}

type testResult struct {
	Name     string            `json:"name"`
	Line     int               `json:"line"`
	Passed   bool              `json:"passed"`
	Expected statement.Verdict `json:"expected"`
	kernel.Decision
}

func testPolicies(s *session.Session, k *kernel.Client, name string, changes *govfile.ChangeSet) error {
	content, err := input.ReadFile(name, govfile.MaxBytes)
	if err != nil {
		return err
	}
	cases, err := govfile.ParseCases(input.ShownName(name), content)
	if err != nil {
		return err
	}
	questions := make([]kernel.Question, len(cases))
	for i, c := range cases {
		questions[i], err = question(s.Ctx, k, c)
		if err != nil {
			return yamlfile.At(input.ShownName(name), c.Line, err)
		}
	}
	decisions, err := k.WhatIf(s.Ctx, changes.Changes(), questions)
	if err != nil {
		return changes.Locate(err)
	}
	var report struct {
		Tests  []testResult `json:"tests"`
		Passed int          `json:"passed"`
		Failed int          `json:"failed"`
	}
	for i, c := range cases {
		// A test that expects a denial would otherwise pass on any misspelt account.
		if decisions[i].Cause == statement.CauseNoAccount {
			return yamlfile.At(input.ShownName(name), c.Line, fault.New(kernel.ErrNotFound, decisions[i].Next, "%s", decisions[i].Reason))
		}
		label := cmp.Or(text.Line(c.Name), string(c.As)+" "+statement.Subject{Request: &questions[i].Request}.Brief().String())
		report.Tests = append(report.Tests, testResult{label, c.Line, c.Passes(decisions[i]), c.Expect, decisions[i]})
		if c.Passes(decisions[i]) {
			report.Passed++
		} else {
			report.Failed++
		}
	}
	err = s.Emit(report, func() {
		for _, test := range report.Tests {
			if test.Passed {
				s.Out.Say(present.Added, "ok    "+test.Name)
				continue
			}
			s.Out.Say(present.Removed, fmt.Sprintf("FAIL  %s (%s:%d)", test.Name, input.ShownName(name), test.Line))
			s.Out.Sayf("      expected %s, got %s: %s", test.Expected, brief(test.Decision), test.Reason)
		}
		s.Out.Sayf("%d passed, %d failed", report.Passed, report.Failed)
	})
	if err == nil && report.Failed > 0 {
		return exit.Code(exit.Error)
	}
	return err
}

func question(ctx context.Context, k *kernel.Client, c govfile.Case) (q kernel.Question, err error) {
	q = kernel.Question{Account: c.As, Request: c.Request}
	if c.Request.Action != statement.ActionRun {
		err = toolcall.AsCalled(ctx, k, &q.Request)
		return q, err
	}
	var request kernel.Request
	if t := tray.Open(k); len(c.Command) > 0 {
		request, err = t.Request(statement.Entry{Program: c.Command[0], Argv: c.Command[1:]}, nil, "")
	} else {
		request, err = run.EntryRequest(t, c.Request.Resource, c.Args, "")
	}
	request.Params, request.For = c.Request.Params, c.Request.For
	q.Request = request
	return q, err
}

// brief is a decision in a word or a few.
func brief(d kernel.Decision) string {
	var needs []string
	for _, need := range d.Approvals {
		needs = append(needs, fmt.Sprintf("%d from %s", need.Need, need.Role))
	}
	if d.Verdict != statement.NeedsApproval {
		return string(d.Verdict)
	}
	return fmt.Sprintf("%s (%s)", d.Verdict, strings.Join(needs, ", "))
}
