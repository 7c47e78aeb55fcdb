package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// NewKeyPath returns an unused name in the state directory.
func NewKeyPath(name string) (string, error) {
	state, err := workspace.StateDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(state, "keys", name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path, atomicfile.MkdirAll(filepath.Dir(path))
		}
		path = filepath.Join(state, "keys", fmt.Sprintf("%s-%d", name, n))
	}
}

// OpenKey reads a key file. Its passphrase is asked for once, when it first signs.
func (s *Session) OpenKey(path string) (*validation.KeyFile, error) {
	if key, ok := s.keys.Load(path); ok {
		return key.(*validation.KeyFile), nil
	}
	prompt := "Passphrase for " + path + ":"
	key, err := validation.OpenKeyFile(path, func() ([]byte, error) {
		passphrase, err := s.Secret(prompt, "load the key with ssh-add and name its .pub file, or run this at a terminal")
		if err == nil {
			prompt = "That was wrong. Passphrase for " + path + ":"
		}
		return passphrase, err
	})
	if err == nil {
		key.Retries = 2 // a slip should not cost someone the review that they have just read
		s.keys.Store(path, key)
	}
	return key, err
}

// namedKey returns the key that --key or KGOV_KEY names, or nil.
func (s *Session) namedKey(k *kernel.Client) (*validation.KeyFile, error) {
	if s.Key == "" {
		return nil, nil
	}
	key, err := s.OpenKey(s.Key)
	if err != nil {
		return nil, err
	}
	if err := k.CheckKey(s.Ctx, key); err != nil {
		return nil, err
	}
	return key, nil
}

// Requester returns the signer of a request. Without a named key it is nil,
// which asks as the guest: an agent must never borrow a person's key by default.
func (s *Session) Requester(k *kernel.Client) (ssh.Signer, error) {
	if s.Inside() {
		b, err := s.Broker()
		if err != nil {
			return nil, err
		}
		return b.Key(), nil
	}
	if err := s.CheckNotBackup(k); err != nil {
		return nil, err
	}
	key, err := s.namedKey(k)
	if key == nil {
		return nil, err
	}
	return key, nil
}

// PersonKey returns the key for a vote, a change or an entry signature. The key
// from init is used unasked only if it cannot sign with nobody there.
func (s *Session) PersonKey(k *kernel.Client) (*validation.KeyFile, error) {
	if err := s.OnlyOutside("a person's key"); err != nil {
		return nil, err
	}
	if err := s.CheckNotBackup(k); err != nil {
		return nil, err
	}
	if key, err := s.namedKey(k); key != nil || err != nil {
		return key, err
	}
	remembered := k.Workspace().Key
	if remembered == "" {
		return nil, fault.WithHint(errors.New("this needs a key, and none is named"),
			"add --key FILE or set KGOV_KEY; if the key is on another machine, add --prepare --as ACC-ID")
	}
	key, err := s.OpenKey(remembered)
	if err == nil && !key.Protection.NeedsPerson() {
		err = fault.WithHint(fmt.Errorf("the key %s signs with nobody present, so kgov uses it only when it is named", remembered),
			"add --key FILE or set KGOV_KEY; `ssh-keygen -p -f FILE` gives a key a passphrase")
	}
	return key, err
}

// WhoAmI returns the account of the named key, or else of the key from init. It
// signs nothing and asks for nothing.
func (s *Session) WhoAmI(k *kernel.Client) (statement.AccountID, error) {
	if s.Inside() {
		b, err := s.Broker()
		if err != nil {
			return "", err
		}
		return b.Account, nil
	}
	path := s.Key
	if path == "" {
		path = k.Workspace().Key
	}
	if path == "" {
		return "", nil
	}
	key, err := validation.OpenKeyFile(path, nil)
	if err != nil {
		return "", err
	}
	account, err := k.AccountOf(s.Ctx, key.PublicKey())
	return account.ID, err
}

// Asker returns whose request to check: --as, else the named key's, else the guest's.
func (s *Session) Asker(k *kernel.Client) (statement.AccountID, error) {
	switch {
	case s.As != "":
		return statement.AccountID(s.As), nil
	case s.Key == "" && !s.Inside():
		return statement.Guest, nil
	}
	return s.WhoAmI(k)
}
