package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func replayCommand(s *session.Session) *cobra.Command {
	var since string
	var change trial
	command := spec.New(s, spec.Spec{
		Use: "replay FILE", Short: "List the past requests that a change would decide differently",
		Long: `FILE is a governance file or a .cedar file. Each distinct request in the log is
decided with and without it, on today's accounts. Writes nothing.`,
		Example: "kgov policy replay governance.yaml\nkgov policy replay deploy.cedar --id POL-deploy --since 720h",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			from, _, err := calendar.Calendar{Now: k.Now(), Zone: time.UTC}.Span(since)
			if err != nil {
				return err
			}
			changes, err := change.read(s, k, args[0])
			if err != nil {
				return err
			}
			return changes.Locate(replayPolicies(s, k, changes.Changes(), kernel.LogFilter{Since: from}))
		}),
	})
	command.Flags().StringVar(&since, "since", "", "look only at requests from this `TIME` on: a date, or an age such as 24h")
	change.flags(command)
	return command
}

type flip struct {
	// Record is the latest time that it was asked.
	Record   uint64              `json:"record"`
	Times    int                 `json:"times"`
	Account  statement.AccountID `json:"account"`
	Request  string              `json:"request"`
	Logged   statement.Verdict   `json:"logged"`
	Today    kernel.Decision     `json:"today"`
	Proposed kernel.Decision     `json:"proposed"`
}

// questionsPerRound bounds the requests held in memory, and decided under one lock.
const questionsPerRound = 5000

func replayPolicies(s *session.Session, k *kernel.Client, changes []statement.Change, filter kernel.LogFilter) error {
	var report struct {
		Requests int     `json:"requests"`
		Flips    []*flip `json:"flips"`
	}
	var round []*flip
	var questions []kernel.Question
	seen := map[statement.Digest]*flip{}
	decide := func() error {
		today, err := k.WhatIf(s.Ctx, nil, questions)
		if err != nil {
			return err
		}
		proposed, err := k.WhatIf(s.Ctx, changes, questions)
		for i, after := range proposed {
			if brief(after) != brief(today[i]) {
				round[i].Today, round[i].Proposed = today[i], after
				report.Flips = append(report.Flips, round[i])
			} else {
				seen[statement.Subject{Account: questions[i].Account, Request: &questions[i].Request}.Match()] = nil
			}
		}
		round, questions = nil, nil
		return err
	}
	err := s.While("deciding past requests again", func() error {
		for _, kind := range []statement.Kind{statement.KindRequest, statement.KindGuest, statement.KindIngest} {
			filter.Kind = kind
			for entry, err := range k.Log(s.Ctx, filter) {
				if err != nil {
					return err
				}
				subject := statement.Subject{Account: entry.Account, Request: entry.Request()}
				if kind == statement.KindIngest {
					subject.Request = entry.Statement.Body.Ingest.About
				}
				if subject.Request == nil || entry.Decided() == "" { // frames that asked for nothing
					continue
				}
				report.Requests++
				match := subject.Match()
				known, repeated := seen[match]
				if !repeated {
					known = &flip{Record: entry.Seq, Account: entry.Account, Request: subject.Brief().String(), Logged: entry.Decided()}
					seen[match] = known
					round = append(round, known)
					questions = append(questions, kernel.Question{Account: entry.Account, Request: *subject.Request})
				}
				if known != nil {
					known.Times++
				}
				if len(round) == questionsPerRound {
					if err := decide(); err != nil {
						return err
					}
				}
			}
		}
		return decide()
	})
	if err != nil {
		return err
	}
	slices.SortFunc(report.Flips, func(x, y *flip) int { return cmp.Compare(y.Record, x.Record) })
	return s.Emit(report, func() {
		if len(report.Flips) > 0 {
			rows := s.Out.Table("RECORD", "TIMES", "ACCOUNT", "TODAY", "PROPOSED", "REQUEST")
			for _, f := range report.Flips {
				rows.Add(fmt.Sprint(f.Record), fmt.Sprint(f.Times), string(f.Account), brief(f.Today), brief(f.Proposed), f.Request)
			}
			rows.Flush()
		}
		s.Out.Sayf("%s replayed; %s would be decided differently", text.Count(report.Requests, "request"), text.Count(len(report.Flips), "distinct one"))
	})
}
