package tray

import (
	"context"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Lapsed returns, pinned, the entries that pin files and were signed or adopted, but not as they
// are pinned now. It passes over those that cannot be read, which cannot run either.
func (t *Tray) Lapsed(ctx context.Context) (lapsed []statement.Entry) {
	manifest, err := t.Load()
	if err != nil {
		return nil
	}
	for _, entry := range manifest.Entries {
		pinned, err := t.WithContext(ctx).Pin(entry.Entry)
		if err == nil && len(pinned.Pins) > 0 && t.hasLapsed(ctx, pinned) {
			lapsed = append(lapsed, pinned)
		}
	}
	return lapsed
}

func (t *Tray) hasLapsed(ctx context.Context, pinned statement.Entry) bool {
	trust, err := t.store.Trust(ctx, pinned)
	if err != nil || trust.State != validation.TrustUnsigned {
		return err == nil && trust.State == validation.TrustInvalid
	}
	known, err := t.store.EntryNamed(ctx, pinned.Name)
	return err == nil && known.Last != nil
}
