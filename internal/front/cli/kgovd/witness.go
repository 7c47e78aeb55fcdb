package kgovd

import (
	"log/slog"

	"github.com/zqk-governance/kgov/internal/front/cli/serve"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/witnessing"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/internal/witness/overhttp"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func toWitnesses() witness.Transport { return overhttp.Transport(overhttp.Patience) }

// newKeeper returns nil if no witness is named. It asks none, so one that is down does not stop a start.
func newKeeper(s *session.Session, k *kernel.Kernel, store statement.Digest, flags serve.Flags, log *slog.Logger) (*witness.Keeper, error) {
	_, witnesses, err := flags.Witnesses.Read(toWitnesses())
	if err != nil || len(witnesses) == 0 {
		return nil, err
	}
	signer, err := witnessing.Signer(s, k.Workspace(), store, flags.Sign)
	if err != nil {
		return nil, err
	}
	return witness.NewKeeper(witness.Log{Kernel: k}, signer, witnesses, log), nil
}
