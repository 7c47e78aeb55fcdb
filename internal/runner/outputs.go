package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/zqk-governance/kgov/internal/command/snapshot"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// A run's requester gets at most this much.
const (
	maxOutputs     = 10_000
	maxOutputBytes = filetree.MaxSnapshotBytes
	partBytes      = 4 << 20
)

// outputs is the folder that stands in for the requester's workspace. It is an empty snapshot,
// so that what nobody has fetched is kept like any snapshot's files, even if the server is killed.
type outputs struct {
	folder *snapshot.Copy

	mu      sync.Mutex
	offered []protocol.Output
	// waiting has the paths of the files that the requester has not had whole.
	waiting map[string]bool
}

func newOutputs(ctx context.Context, parent string) (*outputs, error) {
	folder, err := snapshot.Make(ctx, parent, nil, filetree.Empty)
	if err != nil {
		return nil, err
	}
	if err := folder.Starting(); err != nil {
		folder.Discard()
		return nil, err
	}
	return &outputs{folder: folder, waiting: map[string]bool{}}, nil
}

// offer sorts the files that a run has left in the folder. Stars would spoil a file, so one
// that holds a secret stays here whole. So does one that a killed command may have left with part of one.
func (o *outputs) offer(paths []string, secret mask, killed bool) (offered []protocol.Output, heldBack []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	room := int64(maxOutputBytes)
	for _, path := range paths {
		output, ok := o.inspect(path, room, secret, killed)
		if !ok || len(o.offered) == maxOutputs {
			heldBack, o.waiting[path] = append(heldBack, path), true
			continue
		}
		o.offered, room = append(o.offered, output), room-output.Size
		if output.Size > 0 {
			o.waiting[path] = true
		}
	}
	return slices.Clip(o.offered), heldBack
}

func (o *outputs) inspect(path string, room int64, secret mask, killed bool) (output protocol.Output, ok bool) {
	file, err := os.Open(filepath.Join(o.folder.Root, path))
	if err != nil {
		return output, false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || info.Size() > room || !utf8.ValidString(path) || secret.text(path) != path {
		return output, false
	}
	found, err := secret.foundIn(file, killed)
	return protocol.Output{Path: path, Size: info.Size(), Runnable: info.Mode()&0o100 != 0, Shared: info.Mode()&0o004 != 0}, !found && err == nil
}

func (o *outputs) read(part protocol.Part) ([]byte, error) {
	missing := fault.New(kernel.ErrNotFound, "", "the run %d has no such part of an output", part.Run)
	if o == nil {
		return nil, missing
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if part.Output < 0 || part.Output >= len(o.offered) || part.Offset < 0 || part.Offset > o.offered[part.Output].Size {
		return nil, missing
	}
	output := o.offered[part.Output]
	file, err := os.Open(filepath.Join(o.folder.Root, output.Path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content := make([]byte, min(partBytes, output.Size-part.Offset))
	n, err := file.ReadAt(content, part.Offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if part.Offset == output.Size { // which only one who has had the rest asks for
		delete(o.waiting, output.Path)
	}
	return content[:n], nil
}

// close removes the folder, unless the only copy of something is in it. It then returns its path.
func (o *outputs) close() (keptIn string) {
	if o == nil {
		return ""
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.offered = nil
	if len(o.waiting) == 0 {
		o.folder.Discard()
		return ""
	}
	report, _ := o.folder.Finish() // it has no outputs of its own, so all of it stays
	return report.Folder
}
