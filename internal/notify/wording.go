package notify

import (
	"fmt"
	"strings"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
)

// title holds ids and kgov's own words, all in ASCII, so it can stand in a header.
func (e event) title() string {
	who := string(e.Data.Requester)
	switch e.Type {
	case opened:
		return who + " asks for approval"
	case heldBack:
		return who + " keeps asking"
	case finished:
		return who + "'s run " + e.Data.Ending
	}
	return who + "'s ticket is " + strings.TrimPrefix(string(e.Type), "ticket.")
}

// lines say the rest to a person. Each starts with a label, and the requester's words
// hold no line break, so those cannot pass for kgov's.
func (e event) lines() (lines []string) {
	const maxListRunes = 200
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+": "+value)
		}
	}
	d := e.Data
	if e.Type == heldBack {
		add("Held back", fmt.Sprintf("it has opened over %d tickets in an hour. Those that still wait at %s are told then; the inbox has them all now",
			ticketsPerHour, present.Time(e.Time)))
	} else {
		var needs []string
		for _, n := range d.Needs {
			needs = append(needs, fmt.Sprintf("%d from %s", n.Approvals, n.Role))
		}
		add("Request", d.Summary)
		add("Reason given", d.Reason)
		add("For", string(d.For))
		add("Needs", text.Clip(text.Join(needs), maxListRunes))
		add("Replaces", string(d.Replaces))
		add("Approved by", text.Clip(text.Join(d.ApprovedBy), maxListRunes))
		add("Rejected by", text.Clip(text.Join(d.RejectedBy), maxListRunes))
		add("Ending", d.Ending)
		add("Ticket", string(d.Ticket))
	}
	add("Project", text.Clip(text.Line(d.Project), 80))
	return lines
}
