package present

import (
	"context"
	"fmt"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const maxHistory = 5

// history follows a series back from a ticket.
func history(ctx context.Context, k *kernel.Client, id statement.TicketID) (earlier []kernel.Standing, err error) {
	for id != "" && len(earlier) < maxHistory {
		standing, err := k.Standing(ctx, id)
		if err != nil {
			return nil, err
		}
		earlier, id = append(earlier, standing), standing.Previous
	}
	return earlier, nil
}

// before says how the same command fared in the tickets before this one.
func (r Review) before() (lines []Line) {
	for _, earlier := range r.History {
		line := Line{Text: fmt.Sprintf("%s of %s: %s", earlier.ID.Short(), Time(earlier.OpenedAt), Status(earlier.Ticket, r.now))}
		if earlier.Status == statement.Rejected {
			line.Tone = Removed
		}
		lines = append(lines, line)
		for _, vote := range earlier.Votes {
			line := lapsed(voteLine(vote), vote)
			line.Text = "  " + line.Text
			lines = append(append(lines, line), quotation(vote.Comment)...)
		}
	}
	if len(r.History) == maxHistory && r.History[maxHistory-1].Previous != "" {
		lines = append(lines, Line{Text: "and more, from `kgov ticket show " + r.History[maxHistory-1].Previous.Short() + "`"})
	}
	return lines
}
