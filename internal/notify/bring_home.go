package notify

import (
	"context"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
)

// BringHome copies each receiver's position and signing secret from a group into a folder, so
// that a server on its own goes on where the group was.
func BringHome(ctx context.Context, group peers.Group, folder string) error {
	duties, agreed, err := group.Kept(ctx)
	if err != nil {
		return err
	}
	for name, saved := range duties {
		at := post{name: name, group: group}
		p, err := parsePosition(saved)
		if err != nil {
			return at.unreadable(err)
		}
		if p.Receiver == "" {
			continue // no server has got as far as telling it anything
		}
		at.files = filepath.Join(folder, p.Receiver)
		err = atomicfile.MkdirAll(folder)
		for path, content := range map[string][]byte{at.positionFile(): saved, at.secretFile(): agreed[at.secretName()]} {
			if err == nil && content != nil {
				err = atomicfile.Write(path, 0o600, atomicfile.Replace, atomicfile.Bytes(content))
			}
		}
		if err != nil {
			return fault.Wrap(err, "keeping what a receiver of notifications has been told")
		}
	}
	return nil
}
