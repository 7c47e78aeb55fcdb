package confine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// TakeTurn waits until no broker's command is writing to a workspace, or for a writer, until
// none is using it. A hold stops the sandboxes, and not what is run outside for them.
// Linked worktrees take turns with each other, since they share their branches.
func TakeTurn(ctx context.Context, w workspace.Workspace, writer bool) (end func(), err error) {
	folder := workspace.HostFolder(w.DB)
	if err := atomicfile.MkdirAll(folder); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, "turn-"+string(statement.DigestOf([]byte(sandbox.Repository(Root(w))))[:16])), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_SH
	if writer {
		how = unix.LOCK_EX
	}
	for {
		err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
			err = ctx.Err()
		}
		if err != nil {
			_ = file.Close()
			return nil, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
