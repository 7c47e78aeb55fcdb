package evidence

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// The model's lasting approvals. Like the rest of it, this imports nothing of kgov.

type terms struct {
	length              time.Duration
	uses                int
	anyArgs, anyContent bool
}

// narrowest returns what all of a ticket's approvals allow, whether or not they still
// count. Its length is when they end, and its uses are the ticket's in all.
func (t *ticket) narrowest() (all terms) {
	first := true
	for _, b := range t.ballots {
		own := cmp.Or(b.terms, terms{length: time.Hour, uses: 1})
		own.length += max(t.from, b.at)
		if own.uses > 0 {
			own.uses += b.usedBefore
		}
		if first {
			all, first = own, false
		}
		all = terms{min(all.length, own.length), min(cmp.Or(all.uses, own.uses), cmp.Or(own.uses, all.uses)), all.anyArgs && own.anyArgs, all.anyContent && own.anyContent}
	}
	return all
}

// withQuorum adds what any contents take.
func (m *model) withQuorum(t *ticket, needs map[string]int) map[string]int {
	if len(needs) > 0 && t.narrowest().anyContent {
		needs = maps.Clone(needs)
		needs["admin"] = max(needs["admin"], m.quorum)
	}
	return needs
}

func (m *model) eachTime(a ask) bool {
	_, denied := m.needs(a)
	return !denied && slices.ContainsFunc(slices.Collect(maps.Values(m.rules)), func(r rule) bool { return r.once && m.matches(r, a) })
}

func (m *model) mayLast(t *ticket, on terms) bool {
	return on.length == 0 && !t.lasting ||
		!m.eachTime(t.ask) && on.length <= 12*time.Hour && (!on.anyContent || len(m.able(m.governance, "admin", t.ask)) >= m.quorum)
}

func (m *model) touchLasting(t *ticket) {
	if t.approved && !t.begun && len(t.needs) > 0 {
		t.begun, t.from = true, t.lastVote()
	}
	if t.begun {
		t.until = t.narrowest().length
	}
	t.useBy = cmp.Or(t.until, t.voteBy)
}

// overBeforeBegun is for votes that became enough, by a change of policy say, only after their time had run.
func (m *model) overBeforeBegun(t *ticket) bool {
	begun := *t
	begun.from = t.lastVote()
	return !t.begun && len(m.lastNeeds(t)) > 0 && m.met(t) && m.now >= begun.narrowest().length
}

// covering returns another request's ticket that allows this one: the newest for the
// same parameters, or else the newest for any.
func (m *model) covering(a ask, needs map[string]int) *ticket {
	for _, anyArgs := range []bool{false, true} {
		for _, t := range slices.Backward(m.tickets) {
			on, as := t.narrowest(), a
			if on.anyArgs && t.ask.extra == "" {
				as.extra = ""
			}
			if on.anyContent {
				as.content = t.ask.content
			}
			if t.ended == "" && t.until > 0 && on.anyArgs == anyArgs && as == t.ask && !m.eachTime(a) && m.status(t) == "approved" && m.enough(t, m.withQuorum(t, needs)) {
				return t
			}
		}
	}
	return nil
}

func (t *ticket) use() answer {
	t.approved = true
	t.used++
	if !t.lasting || t.used == t.narrowest().uses {
		t.ended = "used"
	}
	return answer{"allow", t}
}

func (t *ticket) endUnneeded() {
	if t != nil && t.until == 0 {
		t.ended = "withdrawn"
	}
}
