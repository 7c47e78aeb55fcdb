package web

import (
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
)

// A session is one browser's stay. Browsers send a cookie to every port of its
// host, so the cookie is scoped to a secret path, and neither works alone.
type session struct {
	path, cookie string
	// token is in every form.
	token    string
	receipts receipts

	// voting is held while a vote is cast, and last is the latest to be signed.
	voting sync.Mutex
	last   atomic.Pointer[signedForm]
}

// An activity says whether a request shows that someone is there.
type activity bool

const (
	byPerson activity = true
	byScript activity = false
)

// A link lets one browser in, once. It is remembered after its end, to say what became of it.
type link struct {
	code string
	// session is nil until a browser enters.
	session *session
	entered time.Time
	// ending is why neither the link nor its session works any more, or empty.
	ending ending
}

type ending string

const (
	leftIdle   ending = "idle"
	lockedUp   ending = "locked"
	superseded ending = "superseded"
)

// rememberedLinks bounds a door's links.
const rememberedLinks = 16

// A door has at most one link that has not ended: its last.
type door struct {
	// now is the wall clock, which goes on while a laptop sleeps.
	now      func() time.Time
	idle     time.Duration
	announce func(string)

	mu    sync.Mutex
	links []*link
	used  time.Time
}

func sameSecret(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// current returns the link that has not ended, or nil. It needs mu. A clock that jumps back
// locks the door too.
func (d *door) current() *link {
	if len(d.links) == 0 || d.links[len(d.links)-1].ending != "" {
		return nil
	}
	last := d.links[len(d.links)-1]
	if d.now().Sub(d.used).Abs() < d.idle {
		return last
	}
	last.ending = leftIdle
	d.announce("locked after " + present.Span(d.idle) + " idle")
	return nil
}

func (d *door) newCode() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if old := d.current(); old != nil {
		old.ending = superseded
	}
	fresh := &link{code: rand.Text()}
	d.links, d.used = append(d.links[max(0, len(d.links)-rememberedLinks):], fresh), d.now()
	return fresh.code
}

// enter trades the code for a session, or returns nil.
func (d *door) enter(code string) *session {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.current()
	if l == nil || l.session != nil || !sameSecret(code, l.code) {
		return nil
	}
	d.used = d.now()
	l.session, l.entered = &session{path: rand.Text(), cookie: rand.Text(), token: rand.Text()}, d.used
	d.announce("a browser has entered")
	return l.session
}

// admit returns the session that both secrets belong to, or nil.
func (d *door) admit(path, cookie string, active activity) *session {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.current()
	if l == nil || l.session == nil || !sameSecret(path, l.session.path) || !sameSecret(cookie, l.session.cookie) {
		return nil
	}
	if active {
		d.used = d.now()
	}
	return l.session
}

func (d *door) lock() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.current(); l != nil {
		l.ending = lockedUp
		d.announce("locked from the browser")
	}
}

// watch locks an idle door that nobody knocks at, so that the terminal hears of it.
func (d *door) watch() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current()
}

// A fate is what became of a link, for someone who has shown its code or its session's path.
type fate struct {
	Known  bool
	Ending ending
	Idle   string
	// Entered is when a browser used it, if one did. Tag is too little of its session's path
	// to be of any use, and enough for that browser to know it by.
	Entered time.Time
	Tag     string
}

func (d *door) fateOfCode(code string) fate {
	return d.fateOf(func(l *link) bool { return sameSecret(code, l.code) })
}

func (d *door) fateOfPath(path string) fate {
	return d.fateOf(func(l *link) bool { return l.session != nil && sameSecret(path, l.session.path) })
}

func (d *door) fateOf(chosen func(*link) bool) fate {
	const tagLength = 5
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current()
	i := slices.IndexFunc(d.links, chosen)
	if i < 0 {
		return fate{}
	}
	l := d.links[i]
	f := fate{Known: true, Ending: l.ending, Idle: present.Span(d.idle), Entered: l.entered}
	if l.session != nil {
		f.Tag = l.session.path[:tagLength]
	}
	return f
}
