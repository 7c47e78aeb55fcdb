package remote

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// credentials are a key, and the token that it last got.
type credentials struct {
	source  kernel.KeySource
	offered atomic.Pointer[ssh.Signer]
	token   atomic.Pointer[Token]
	// loggingIn is held by the one call that logs in for all. It guards signer.
	loggingIn chan struct{}
	signer    ssh.Signer
}

func newCredentials(source kernel.KeySource) *credentials {
	return &credentials{source: source, loggingIn: make(chan struct{}, 1)}
}

// Offer implements kernel.Link.
func (c *credentials) Offer(signer ssh.Signer) { c.offered.CompareAndSwap(nil, &signer) }

func (c *credentials) key() (_ ssh.Signer, err error) {
	switch offered := c.offered.Load(); {
	case c.signer != nil:
	case c.source != nil:
		c.signer, err = c.source()
	case offered != nil:
		c.signer = *offered
	default:
		err = fault.New(kernel.ErrInvalid, "open the store with kernel.WithKey", "a server has no guest, so reading needs a key")
	}
	return c.signer, err
}

// tokenOtherThan returns a token, and logs in if it has only the one that was refused. Only
// the server's clock says when a token has expired.
func (l *Link) tokenOtherThan(ctx context.Context, refused string) (*Token, error) {
	usable := func(token *Token) bool { return token != nil && token.Token != refused }
	if token := l.token.Load(); usable(token) {
		return token, nil
	}
	select {
	case l.loggingIn <- struct{}{}:
		defer func() { <-l.loggingIn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := l.token.Load(); usable(token) {
		return token, nil
	}
	signer, err := l.key()
	if err != nil {
		return nil, err
	}
	token := readToken(l.tokenFile(signer))
	if !usable(token) {
		token, err = l.logIn(ctx, signer)
		if err != nil {
			return nil, err
		}
		keepToken(l.tokenFile(signer), token)
	}
	l.token.Store(token)
	return token, nil
}

func (l *Link) logIn(ctx context.Context, signer ssh.Signer) (*Token, error) {
	if file, ok := signer.(*validation.KeyFile); ok {
		// A challenge would not outlast a person who is looking for their passphrase.
		if err := file.Unlock(); err != nil {
			return nil, err
		}
	}
	for tries := 1; ; tries++ {
		challenge, err := GetChallenge.Call(ctx, stranger{l.line}, None{})
		if err != nil {
			return nil, err
		}
		if err := l.checkStore(challenge.Store); err != nil {
			return nil, err
		}
		login, err := validation.Login{Server: l.place.Server, Store: challenge.Store, Challenge: challenge.Challenge}.SignedBy(signer)
		if err != nil {
			return nil, err
		}
		token, err := LogIn.Call(ctx, stranger{l.line}, login)
		// The challenge is spent if the first answer was lost, or the server has restarted.
		if !errors.Is(err, kernel.ErrDuplicate) || tries == 3 {
			return &token, err
		}
	}
}

// tokenFile is where a key's token is kept between commands, so that not every one of them
// asks for a passphrase or a touch. It is "" until a store is pinned, and for a key that is no file.
func (l *line) tokenFile(signer ssh.Signer) string {
	l.pinning.Lock()
	defer l.pinning.Unlock()
	if _, isFile := signer.(*validation.KeyFile); !isFile || l.place.Store == "" {
		return ""
	}
	name := statement.DigestOf(append(signer.PublicKey().Marshal(), l.place.Store...))[:32]
	return filepath.Join(workspace.HostFolder(l.place.DB), "tokens", string(name))
}

func readToken(path string) *Token {
	var token Token
	content, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(content, &token) != nil || time.Now().After(token.Expires) {
		return nil
	}
	return &token
}

// keepToken reports nothing: without the file, the next command logs in again.
func keepToken(path string, token *Token) {
	content, err := json.Marshal(token)
	if path != "" && err == nil && atomicfile.MkdirAll(filepath.Dir(path)) == nil {
		_ = atomicfile.Write(path, 0o600, atomicfile.Replace, atomicfile.Bytes(content))
	}
}
