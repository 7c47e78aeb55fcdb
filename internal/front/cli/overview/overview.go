// Package overview holds "kgov overview".
package overview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/figures"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// Command builds "kgov overview".
func Command(s *session.Session) *cobra.Command {
	var days int
	var zone string
	command := spec.New(s, spec.Spec{
		Use: "overview", Short: "Sum up what was decided, how soon people answer, and what expires",
		Long:    "These are the figures of the Overview page of \"kgov ui\".",
		Example: "kgov overview\nkgov overview --days 30 --zone Europe/Berlin",
		Run: s.WithClient(func(k *kernel.Client, _ []string) error {
			c, err := input.Calendar(k.Now(), zone)
			if err != nil {
				return err
			}
			var o figures.Overview
			err = s.While("counting", func() (err error) {
				o, err = figures.Read(s.Ctx, k, figures.Options{Days: days, Calendar: c})
				return err
			})
			if err != nil {
				return err
			}
			return s.Emit(o, func() {
				s.Out.Fields(fields(o, c))
				printAccounts(s, o)
			})
		}),
	})
	command.Flags().IntVar(&days, "days", 7, "sum up the last `N` days; 1 is the last 24 hours")
	input.ZoneFlag(command, &zone)
	return command
}

func fields(o figures.Overview, c calendar.Calendar) (f present.Fields) {
	f.Add("Since", present.Plain, c.Time(o.Starts[0]))
	f.Add("Decided", present.Strong, o.All.String())
	f.Add("Put to people", present.Plain, o.Answered())
	f.Add("Left out", present.Warning, o.Partial())
	var answers, asked []string
	if o.FirstAnswers.Count > 0 {
		answers = append(answers, o.FirstAnswers.String())
	}
	for _, person := range o.People {
		answers = append(answers, fmt.Sprintf("  %s, %s: %s", person.Account, text.Count(person.Count, "vote"), person.Waits))
	}
	f.Add("Answers", present.Plain, answers...)
	for _, request := range o.MostAsked {
		offer := "to make it a policy: `kgov policy always " + request.Latest.Short() + "`"
		if request.NoPolicy != "" {
			offer = request.NoPolicy
		}
		asked = append(asked, fmt.Sprintf("%s, by %s (%s)", text.Clip(request.Summary, 80), request.Requester, request.Fared()), "  "+offer)
	}
	f.Add("Asked most", present.Plain, asked...)
	f.Add("Expiring", present.Warning, expiring(o, c.Now)...)
	return f
}

func expiring(o figures.Overview, now time.Time) (lines []string) {
	for _, expiry := range o.Expiring {
		lines = append(lines, present.Expiry(expiry, now))
	}
	if o.MoreExpiring {
		lines = append(lines, "and more")
	}
	return lines
}

func printAccounts(s *session.Session, o figures.Overview) {
	if len(o.Accounts) == 0 {
		return
	}
	s.Out.Sayf("")
	table := s.Out.Table("ACCOUNT", "ALLOWED", "ASKED", "DENIED", "EACH "+strings.ToUpper(o.Step))
	add := func(name string, series figures.Series) {
		table.Add(name, fmt.Sprint(series.Allowed), fmt.Sprint(series.Asked), fmt.Sprint(series.Denied), sparkline(series.Steps))
	}
	for _, series := range o.Accounts {
		add(string(series.Account), series)
	}
	if o.OtherAccounts > 0 {
		add(text.Count(o.OtherAccounts, "other"), o.Others)
	}
	table.Flush()
}

// sparkline draws each step against the busiest, and an empty one as a dot.
func sparkline(steps []kernel.Decisions) string {
	marks := []rune("·▁▂▃▄▅▆▇█")
	most := max(1, slices.MaxFunc(steps, func(a, b kernel.Decisions) int { return a.Total() - b.Total() }).Total())
	var line strings.Builder
	for _, step := range steps {
		line.WriteRune(marks[(step.Total()*(len(marks)-1)+most-1)/most])
	}
	return line.String()
}
