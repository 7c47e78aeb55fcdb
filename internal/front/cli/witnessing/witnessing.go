// Package witnessing holds the flags that name witnesses, for the commands that ask or trust them.
package witnessing

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Flags are --witness and --witness-key.
type Flags struct{ URLs, Keys []string }

// AddTo gives a command these flags. Purpose says what it does with a witness.
func (f *Flags) AddTo(command *cobra.Command, purpose string) {
	command.Flags().StringArrayVar(&f.URLs, "witness", nil, purpose+"; may be repeated")
	command.Flags().StringArrayVar(&f.Keys, "witness-key", nil, "trust the witness that has this `KEY`, or those in a file of keys; may be repeated")
}

// Read returns the keys, and the witnesses whose answers are held to them.
func (f Flags) Read(transport witness.Transport) (witness.Keys, []witness.Witness, error) {
	keys, err := witness.ReadKeys(f.Keys)
	if err != nil {
		return nil, nil, err
	}
	witnesses, err := witness.At(f.URLs, keys, transport)
	return keys, witnesses, err
}

// Signer opens the key that signs a store's checkpoints, and asks for its passphrase now.
func Signer(s *session.Session, w workspace.Workspace, store statement.Digest, path string) (*witness.Signer, error) {
	key, err := s.OpenKey(path)
	if err != nil {
		return nil, err
	}
	whole, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Whoever has it can lead a witness down a false history, after which that refuses the true one for good.
	if key.Protection == validation.Unprotected && w.Registered().Touches(whole) {
		return nil, fault.New(kernel.ErrRefused, "make one outside the workspace with `kgov key generate`", "the key %s is inside the workspace, where any agent can sign with it", path)
	}
	signer, err := witness.NewSigner(store, key)
	if err != nil {
		return nil, err
	}
	return signer, key.Unlock()
}
