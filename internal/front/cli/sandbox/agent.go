package sandbox

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/confine"
	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/front/cli/account"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/hook"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// An agent is whom a sandbox is for.
type agent struct {
	account statement.AccountID
	key     *validation.KeyFile
	// named is the key that --key names, whoever's it is, or nil.
	named ssh.Signer
	// hooked is the client's enrolment for hooks, if it has one.
	hooked toolcall.Enrolment
}

// findAgent returns the agent whose key is named, or else the one with this id or the client's.
// It offers to enrol one that has no key here.
func findAgent(s *session.Session, k *kernel.Client, id statement.AccountID, c client) (a agent, err error) {
	if c.name != "" {
		a.hooked, err = toolcall.Enrolled(k.Workspace(), c.name)
		if err != nil && !errors.Is(err, toolcall.ErrNotEnrolled) {
			return a, err
		}
	}
	if s.Key != "" {
		if a.key, err = s.OpenKey(s.Key); err != nil {
			return a, err
		}
		a.named = a.key
		holder, err := k.AccountOf(s.Ctx, a.key.PublicKey())
		if err != nil {
			return a, err
		}
		if holder.Kind == statement.Agent && cmp.Or(id, holder.ID) == holder.ID {
			a.account = holder.ID
			return a, cmp.Or(boundary.CheckKey(s.Ctx, k, a.key), a.key.Unlock())
		}
	}
	a.account = cmp.Or(id, a.hooked.Agent, statement.AccountID("ACC-"+cmp.Or(c.name, "sandbox")))
	if err := a.account.Check(); err != nil {
		return a, err
	}
	if a.key = keptKey(s, k, a.account); a.key == nil {
		if a.key, err = enrol(s, k, a.account); err != nil {
			return a, err
		}
	}
	own, err := s.ServeAs(a.account, a.key)
	if err != nil {
		return a, err
	}
	return a, boundary.CheckKey(s.Ctx, own, a.key)
}

// keptKey returns the key that an earlier enrolment gave an account, or nil.
func keptKey(s *session.Session, k *kernel.Client, id statement.AccountID) *validation.KeyFile {
	path, err := account.AgentKeyPath(s, k, id)
	if err != nil {
		return nil
	}
	key, err := validation.OpenKeyFile(path, nil)
	if err != nil {
		return nil
	}
	own, err := s.ServeAs(id, key)
	if err != nil {
		return nil
	}
	if holder, err := own.AccountOf(s.Ctx, key.PublicKey()); err != nil || holder.ID != id {
		return nil
	}
	return key
}

func enrol(s *session.Session, k *kernel.Client, id statement.AccountID) (*validation.KeyFile, error) {
	// Nothing is signed for a sandbox that cannot start.
	if err := confine.Available(k.Workspace()); err != nil {
		return nil, err
	}
	changes, key, err := account.AgentChanges(s, k, id, nil, "")
	if err != nil {
		return nil, err
	}
	s.Err.Sayf("the sandbox needs the agent %s, whose key stays outside it", id)
	return key, propose.Enrolment(s, k, changes, "run an agent in the sandbox", "then run this again")
}

// withHook returns what to start, so that a client that has kgov's hook out here has it in there.
func (a agent) withHook(c client, words []string) ([]string, error) {
	if c.name == "" {
		return words, nil
	}
	if known, err := hook.Named(c.name); err != nil || !known.Installed() {
		return words, err
	}
	wait := hook.DefaultWait
	if a.hooked.Agent != "" {
		wait = a.hooked.Wait()
	}
	self, err := os.Executable()
	return append([]string{self, "hook", "enter", c.name, "--wait", wait.String(), "--"}, words...), err
}
