package output

import (
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var verdictTones = map[statement.Verdict]present.Tone{
	statement.Allow: present.Added, statement.NeedsApproval: present.Warning, statement.NotYet: present.Warning, statement.Deny: present.Removed,
}

// VerdictWords are the verdicts as people read them.
var VerdictWords = map[statement.Verdict]string{
	statement.Allow: "allow", statement.NeedsApproval: "needs approval", statement.NotYet: "not yet", statement.Deny: "deny",
}

// Decision explains an answer, and what to do about it.
func Decision(p *terminal.Printer, d kernel.Decision) {
	p.SayProse(verdictTones[d.Verdict], VerdictWords[d.Verdict]+": "+d.Reason)
	if d.Ticket != "" {
		p.Sayf("  ticket: %s", d.Ticket)
	}
	if d.Next != "" {
		p.Sayf("  next: %s", d.Next)
	}
}
