package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Patience is how long a call is tried again, while its server is busy or restarts.
const Patience = 30 * time.Second

// A Link is a kernel.Link, and the Transport to the further methods of its server.
type Link struct {
	client
	*line
	// only, if set, is the account that the key must belong to.
	only statement.AccountID
	*credentials
}

// A line is what all links to one server share.
type line struct {
	// Clock is this machine's. Only a test sets another, before the first call.
	Clock   func() time.Time
	carrier Carrier
	// reached is set once the server has answered. Until then, silence is not waited out.
	reached atomic.Bool

	pinning sync.Mutex
	place   workspace.Workspace
}

// NewLink returns the link to a workspace's server. It connects and logs in on first use.
func NewLink(carrier Carrier, w workspace.Workspace, key kernel.KeySource) *Link {
	return newLinkOn(&line{Clock: time.Now, carrier: carrier, place: w}, "", newCredentials(key))
}

func newLinkOn(on *line, only statement.AccountID, with *credentials) *Link {
	l := &Link{line: on, only: only, credentials: with}
	l.client = client{l}
	return l
}

// As implements kernel.Link.
func (l *Link) As(account statement.AccountID, signer ssh.Signer) kernel.Link {
	if signer == nil {
		return newLinkOn(l.line, account, l.credentials)
	}
	return newLinkOn(l.line, account, newCredentials(func() (ssh.Signer, error) { return signer, nil }))
}

// Close implements kernel.Link.
func (l *Link) Close() error { return l.carrier.Close() }

// Call implements Transport.
func (l *Link) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	post := Post{Method: method, Body: body}
	if !OnlyReads(method) {
		post.Once = rand.Text()
	}
	// A token can be refused twice in a row if the server restarts just then.
	for logins := 0; ; logins++ {
		token, err := l.tokenOtherThan(ctx, post.Token)
		if err != nil {
			return nil, err
		}
		if l.only != "" && token.Account != l.only {
			return nil, fault.New(kernel.ErrRefused, "name that account's key", "the key is that of %s, and cannot act for %s", token.Account, l.only)
		}
		post.Token = token.Token
		reply, err := l.post(ctx, post)
		if err != nil || reply.Status != statusUnauthorized || logins == 2 {
			return reply.Body, err
		}
	}
}

// post tries until the server has answered, or has not for too long.
func (l *line) post(ctx context.Context, post Post) (Reply, error) {
	var giveUp time.Time
	wasGone := false
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		reply, err := l.carrier.Carry(ctx, post)
		if err != nil {
			return Reply{}, err
		}
		if reply.Status > Unusable {
			l.reached.Store(true)
		}
		// A server may take most of this time to stop, so its start gets as long again.
		if gone := reply.Status == NoReply; giveUp.IsZero() || gone && !wasGone {
			giveUp, wasGone = time.Now().Add(Patience), gone
		}
		passing := reply.Status == statusTooMany || reply.Status == statusUnavailable || reply.Status == NoReply && l.reached.Load()
		if !passing || time.Now().After(giveUp) {
			return reply, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}

// stranger is the Transport of the calls that need no token.
type stranger struct{ *line }

func (s stranger) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	reply, err := s.post(ctx, Post{Method: method, Body: body})
	return reply.Body, err
}

// StoreID asks the server which store it has. That needs no key, and pins nothing.
func (l *Link) StoreID(ctx context.Context) (statement.Digest, error) {
	challenge, err := GetChallenge.Call(ctx, stranger{l.line}, None{})
	if err != nil {
		return "", err
	}
	return challenge.Store, challenge.Store.Check()
}

// checkStore refuses any store but the one that is pinned, and pins the first.
func (l *line) checkStore(store statement.Digest) error {
	if err := store.Check(); err != nil {
		return err
	}
	l.pinning.Lock()
	defer l.pinning.Unlock()
	if l.place.Store == "" {
		if err := l.place.Pin(store); err != nil {
			return err
		}
		l.place.Store = store
	}
	return CheckPin(l.place, store)
}

// CheckPin refuses a store that is not the one pinned for a workspace's server.
func CheckPin(w workspace.Workspace, store statement.Digest) error {
	if w.Store == store {
		return nil
	}
	return fault.WithHint(errors.New(w.Server+" has the store "+string(store)+", and not "+string(w.Store)+", which is pinned for it"),
		"ask an admin for the store's id; if it has really changed, run `kgov link URL --store-id ID`")
}
