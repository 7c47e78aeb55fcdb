package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// The rules again, in plain maps. This file imports nothing of kgov, so that a
// mistake there cannot be repeated here by sharing code.

type (
	holder struct {
		account string
		revoked bool
		expires time.Duration // zero for never
	}
	// A rule is a policy. An empty field matches anything.
	rule struct {
		forbid, once            bool
		onlyExtra               bool // it matches only a request with a further parameter
		account, role, resource string
		approvals               int
		from                    string
	}
	// An edit is a governance change.
	edit struct {
		op, account, role, key, policy string
		rule                           rule
		quorum                         int
		expires                        time.Duration
	}
	ask    struct{ account, resource, behalf, extra, content string }
	ballot struct {
		approves   bool
		key        string
		terms      terms // zero for one use
		at         time.Duration
		usedBefore int
	}
	ticket struct {
		ask           ask // only the account, for a change
		edit          edit
		ended         string
		approved      bool
		needs         map[string]int
		ballots       map[string]ballot
		base          int // the changes that its proposer had seen
		voteBy, useBy time.Duration
		// These are for a ticket that has had a lasting approval.
		lasting, begun bool
		from, until    time.Duration
		used           int
	}
	// An answer is "invalid", "refused" or a verdict, with the ticket concerned.
	answer struct {
		verdict string
		ticket  *ticket
	}
)

type governance struct {
	quorum    int
	denies    bool // the fallback
	suspended map[string]bool
	roles     map[[2]string]bool
	ends      map[[2]string]time.Duration
	keys      map[string]holder
	rules     map[string]rule
}

type model struct {
	governance
	humans  []string
	now     time.Duration
	tickets []*ticket
	changed []string // the target of each change applied
}

func (g governance) signs(key string, now time.Duration) bool {
	return g.works(key, now) && !g.suspended[g.keys[key].account]
}

func (g governance) works(key string, now time.Duration) bool {
	h, ok := g.keys[key]
	return ok && !h.revoked && (h.expires == 0 || now < h.expires)
}

// with returns the governance after an edit.
func (m *model) with(e edit) governance {
	g, role := m.governance, [2]string{e.account, e.role}
	g.ends = maps.Clone(g.ends)
	g.suspended, g.roles, g.keys, g.rules = maps.Clone(g.suspended), maps.Clone(g.roles), maps.Clone(g.keys), maps.Clone(g.rules)
	switch e.op {
	case "suspend":
		g.suspended[e.account] = true
	case "resume":
		delete(g.suspended, e.account)
	case "grant", "ungrant":
		delete(g.roles, role)
		delete(g.ends, role)
		if e.op == "grant" && (e.expires == 0 || m.now < e.expires) {
			g.roles[role] = true
			if e.expires > 0 {
				g.ends[role] = e.expires
			}
		}
	case "add key":
		g.keys[e.key] = holder{account: e.account, expires: e.expires}
	case "revoke":
		h := g.keys[e.key]
		h.revoked = true
		g.keys[e.key] = h
	case "put":
		g.rules[e.policy] = e.rule
	case "remove":
		delete(g.rules, e.policy)
	case "quorum":
		g.quorum = e.quorum
	case "fallback":
		g.denies = e.rule.forbid
	}
	return g
}

func (e edit) target() string {
	switch {
	case e.key != "":
		return e.key + " key"
	case e.account+e.policy != "":
		return e.account + e.policy
	}
	return e.op
}

// able lists the people in a role who could vote on a request.
func (m *model) able(g governance, role string, a ask) (people []string) {
	for key, h := range g.keys {
		if who := h.account; g.signs(key, m.now) && slices.Contains(m.humans, who) && g.roles[[2]string{who, role}] &&
			who != a.account && who != a.behalf && !slices.Contains(people, who) {
			people = append(people, who)
		}
	}
	return people
}

func (m *model) matches(r rule, a ask) bool {
	return (r.account == "" || r.account == a.account) && (r.resource == "" || r.resource == a.resource) &&
		(r.role == "" || m.roles[[2]string{a.account, r.role}]) && (!r.onlyExtra || a.extra != "")
}

// needs returns the approvals that a request takes from each role; nil if no
// votes could help.
func (m *model) needs(a ask) (needs map[string]int, denied bool) {
	if m.suspended[a.account] || m.suspended[a.behalf] {
		return nil, true
	}
	needs, permitted := map[string]int{}, false
	for _, r := range m.rules {
		if !m.matches(r, a) {
			continue
		}
		if r.forbid {
			return nil, true
		}
		if permitted = true; r.approvals > 0 {
			needs[r.from] = max(needs[r.from], r.approvals)
		}
	}
	if !permitted && m.denies {
		return nil, true
	}
	if !permitted {
		needs["admin"] = m.quorum
	}
	for role, need := range needs {
		denied = denied || len(m.able(m.governance, role, a)) < need
	}
	return needs, denied
}

func (m *model) count(t *ticket, role string, approves bool) (n int) {
	for who, b := range t.ballots {
		if b.approves == approves && m.signs(b.key, m.now) && m.roles[[2]string{who, role}] {
			n++
		}
	}
	return n
}

// met reports whether a request's votes would let it go ahead now.
func (m *model) met(t *ticket) bool {
	return m.counted(t) && (t.lasting || m.now < m.useBy(t))
}

func (m *model) counted(t *ticket) bool {
	_, denied := m.needs(t.ask)
	return !denied && m.enough(t, m.lastNeeds(t))
}

// useBy is for a request whose votes are enough: an hour from the last of them, unless its time has begun.
func (m *model) useBy(t *ticket) time.Duration {
	if len(m.lastNeeds(t)) == 0 {
		return cmp.Or(t.useBy, m.now+time.Hour)
	}
	return cmp.Or(t.useBy, t.lastVote()+time.Hour)
}

func (t *ticket) lastVote() (last time.Duration) {
	for _, b := range t.ballots {
		last = max(last, b.at)
	}
	return last
}

func (m *model) enough(t *ticket, needs map[string]int) bool {
	for role, need := range needs {
		if m.count(t, role, true) < need {
			return false
		}
	}
	return true
}

// touch notes where a request stands when a statement concerns it. Its first
// approval starts the clock for using it.
func (m *model) touch(t *ticket) {
	if t.edit.op != "" {
		return
	}
	t.needs = m.lastNeeds(t)
	t.approved = m.met(t)
	if t.lasting {
		m.touchLasting(t)
	} else if m.counted(t) {
		t.useBy = m.useBy(t)
	}
}

// lastNeeds lets people still reject while a request is denied outright, or is allowed and has an approval that lasts.
func (m *model) lastNeeds(t *ticket) map[string]int {
	if needs, _ := m.needs(t.ask); len(needs) > 0 || needs != nil && !t.lasting {
		return m.withQuorum(t, needs)
	}
	return m.withQuorum(t, t.needs)
}

// lapse ends the tickets whose time is up.
func (m *model) lapse() {
	for _, t := range m.tickets {
		if t.ended == "" && (t.approved && m.now >= t.useBy || !t.approved && m.now >= t.voteBy || t.until > 0 && m.now >= t.until) {
			t.ended = "expired"
		}
	}
}

func (m *model) advance(by time.Duration) {
	m.now += by
	for role, end := range m.ends {
		if m.now >= end {
			delete(m.roles, role)
			delete(m.ends, role)
		}
	}
	m.lapse()
}

func (m *model) find(same func(*ticket) bool) *ticket {
	for _, t := range m.tickets {
		if t.ended == "" && same(t) {
			return t
		}
	}
	return nil
}

func (m *model) open(a ask, e edit) *ticket {
	t := &ticket{ask: a, edit: e, ballots: map[string]ballot{}, base: len(m.changed), voteBy: m.now + 24*time.Hour}
	m.tickets = append(m.tickets, t)
	return t
}

func (m *model) request(a ask) answer {
	needs, denied := m.needs(a)
	t := m.find(func(t *ticket) bool { return t.ask == a && t.edit.op == "" })
	switch {
	case denied:
		return answer{verdict: "deny"}
	case len(needs) == 0:
		t.endUnneeded()
		return answer{verdict: "allow"}
	case t != nil && m.status(t) == "approved":
		m.touch(t)
		return t.use()
	case t != nil && m.status(t) == "expired":
		t.ended, t = "expired", nil
	}
	if cover := m.covering(a, needs); cover != nil {
		t.endUnneeded()
		return cover.use()
	}
	if t == nil {
		t = m.open(a, edit{})
	}
	m.touch(t)
	return answer{"needs_approval", t}
}

func (m *model) alters(e edit) bool { return fmt.Sprint(m.with(e)) != fmt.Sprint(m.governance) }

// applies reports whether an edit is possible, and leaves a quorum of admins who stay.
func (m *model) applies(e edit) bool {
	after := m.with(e)
	_, known := m.keys[e.key]
	staying := slices.DeleteFunc(m.able(after, "admin", ask{}), func(who string) bool { return after.ends[[2]string{who, "admin"}] > 0 })
	return known == (e.op == "revoke") && (e.role != "admin" || slices.Contains(m.humans, e.account)) &&
		(len(staying) >= after.quorum || m.stopsAgent(e))
}

func (m *model) stopsAgent(e edit) bool {
	return e.op == "suspend" && !slices.Contains(m.humans, e.account)
}

func (m *model) adminsFor(e edit) int {
	if m.stopsAgent(e) {
		return 1
	}
	return m.quorum
}

// outdated reports whether a change's target has changed since, or the account that is to get a key.
func (m *model) outdated(t *ticket) bool {
	since := m.changed[t.base:]
	return slices.Contains(since, t.edit.target()) || t.edit.op == "add key" && slices.Contains(since, t.edit.account)
}

func (m *model) apply(t *ticket) {
	for _, other := range m.tickets {
		if (other.approved || other.lasting) && m.status(other) == "expired" {
			other.ended = "expired" // which no change undoes
		}
	}
	if m.alters(t.edit) { // a role may have ended by itself meanwhile
		m.changed = append(m.changed, t.edit.target())
	}
	m.governance, t.ended = m.with(t.edit), "used"
}

func (m *model) propose(who, key string, e edit) answer {
	h := m.keys[e.key]
	ownKey := e.op == "revoke" && h.account == who && !h.revoked
	if !ownKey && (!slices.Contains(m.humans, who) || !m.alters(e) || !m.applies(e)) {
		return answer{verdict: "refused"}
	}
	t := m.find(func(t *ticket) bool { return t.edit == e })
	if t != nil && m.outdated(t) {
		t.ended, t = "rejected", nil
	}
	if t == nil {
		t = m.open(ask{account: who}, e)
	}
	if m.roles[[2]string{who, "admin"}] {
		t.ballots[who] = ballot{approves: true, key: key}
	}
	if !ownKey && (!m.roles[[2]string{who, "admin"}] || m.count(t, "admin", true) < m.adminsFor(e)) {
		return answer{"needs_approval", t}
	}
	m.apply(t)
	return answer{"allow", t}
}

// settle applies or rejects a change, if the vote just cast is enough for either.
func (m *model) settle(t *ticket, stance string) {
	switch {
	case stance == "reject" && len(m.able(m.governance, "admin", ask{}))-m.count(t, "admin", false) < m.adminsFor(t.edit):
		t.ended = "rejected"
	case stance != "approve" || m.count(t, "admin", true) < m.adminsFor(t.edit):
	default:
		m.apply(t)
	}
}

// hopeless reports whether a ticket could not be used, whatever its votes.
func (m *model) hopeless(t *ticket) bool {
	if t.edit.op != "" {
		return m.outdated(t) && m.alters(t.edit) || !m.applies(t.edit)
	}
	_, denied := m.needs(t.ask)
	return denied
}

func (m *model) mayVote(who string, t *ticket, stance string) bool {
	if t.edit.op != "" {
		return m.roles[[2]string{who, "admin"}]
	}
	interested := t.ask
	if stance == "reject" {
		interested.behalf = "" // whoever a request is for may still stop it
	}
	for role := range m.lastNeeds(t) {
		if slices.Contains(m.able(m.governance, role, interested), who) {
			return true
		}
	}
	return false
}

func (m *model) vote(who, key string, t *ticket, stance string, on terms) answer {
	earlier, voted := t.ballots[who]
	wasMet := t.edit.op == "" && m.met(t)
	switch {
	case t.ended != "", stance == "retract" && !voted:
		return answer{verdict: "refused"}
	case stance == "retract":
		m.touch(t)
		delete(t.ballots, who)
	case !m.mayVote(who, t, stance), stance == "approve" && m.now >= t.voteBy, stance == "reject" && !earlier.approves && earlier.key == key,
		stance == "approve" && (!m.mayLast(t, on) || m.hopeless(t)):
		return answer{verdict: "refused"}
	default:
		m.touch(t)
		t.ballots[who] = ballot{stance == "approve", key, on, m.now, t.used}
		if on.length > 0 && !t.lasting {
			t.lasting, t.begun, t.from = true, t.approved, t.useBy-time.Hour
		}
	}
	switch {
	case t.edit.op != "":
		m.settle(t, stance)
	case stance == "reject":
		t.ended = "rejected"
	default:
		if stance == "approve" && !wasMet {
			t.useBy = 0
		}
		m.touch(t)
		m.lapse()
	}
	return answer{"recorded", t}
}

func (m *model) withdraw(who string, t *ticket) answer {
	if t.ended != "" || t.ask.account != who {
		return answer{verdict: "refused"}
	}
	for voter, b := range t.ballots {
		if t.edit.op != "" && voter != who && b.approves && m.signs(b.key, m.now) {
			return answer{verdict: "refused"}
		}
	}
	t.ended = "withdrawn"
	return answer{"recorded", t}
}

func (m *model) status(t *ticket) string {
	switch {
	case t.ended != "":
		return t.ended
	case t.lasting && (m.eachTime(t.ask) || m.overBeforeBegun(t)):
		return "expired"
	case t.edit.op == "" && m.met(t):
		return "approved"
	case m.now >= t.voteBy:
		return "expired"
	}
	return "pending"
}
