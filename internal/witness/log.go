package witness

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Log is a store, here or on a server, with the last note that each witness cosigned for it.
// Those are kept beside the store and not in it: a note in the log would make the log longer than the note.
type Log struct{ *kernel.Kernel }

// A server's methods. Like a checkpoint, their answers tell nothing of what the records hold.
const (
	proveGrowth remote.Method[growth, []statement.Digest] = remote.ProveGrowth
	keptNotes   remote.Method[remote.None, string]        = remote.CosignedNotes
)

type growth struct {
	Earlier uint64 `json:"earlier"`
	Size    uint64 `json:"size"`
}

// Handlers returns the methods by which a server stands in for its store's file.
func (l Log) Handlers() []remote.Handler {
	const maxBody = 1 << 10
	return []remote.Handler{
		proveGrowth.Handle(maxBody, func(ctx context.Context, g growth) (hashes []statement.Digest, err error) {
			proof, err := l.ProveGrowth(ctx, g.Earlier, g.Size)
			for _, hash := range proof {
				hashes = append(hashes, statement.Digest(hex.EncodeToString(hash[:])))
			}
			return hashes, err
		}),
		keptNotes.Handle(maxBody, func(ctx context.Context, _ remote.None) (string, error) {
			notes, err := l.Kept(ctx)
			return notes.String(), err
		}),
	}
}

func (l Log) onServer() bool { return l.Workspace().Server != "" }

func (l Log) prove(ctx context.Context, earlier, size uint64) (proof tlog.TreeProof, err error) {
	switch {
	case earlier == 0 || earlier == size:
		return nil, nil
	case !l.onServer():
		return l.ProveGrowth(ctx, earlier, size)
	}
	hashes, err := proveGrowth.Call(ctx, l.Client, growth{earlier, size})
	for _, hash := range hashes {
		proof = append(proof, hashOf(hash))
	}
	return proof, err
}

// hashOf leaves a malformed digest for the proof to fail on.
func hashOf(digest statement.Digest) (hash tlog.Hash) {
	decoded, _ := hex.DecodeString(string(digest))
	copy(hash[:], decoded)
	return hash
}

func (l Log) folder() string {
	return filepath.Join(workspace.HostFolder(l.Workspace().DB), "cosigned")
}

const noteSuffix = ".note"

func (l Log) fileOf(w Witness) string {
	return filepath.Join(l.folder(), string(statement.DigestOf([]byte(w.URL))[:16])+noteSuffix)
}

// Kept returns the last note of each witness. Whoever holds the store chooses what these are.
func (l Log) Kept(ctx context.Context) (notes Notes, err error) {
	entries, err := os.ReadDir(l.folder())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != noteSuffix {
			continue
		}
		found, err := readNotes(filepath.Join(l.folder(), entry.Name()))
		if err != nil {
			return nil, err
		}
		notes = append(notes, found...)
	}
	if !l.onServer() {
		return notes, nil
	}
	served, err := keptNotes.Call(ctx, l.Client, remote.None{})
	if err != nil || served == "" {
		return notes, err
	}
	found, err := Parse(served)
	return append(notes, found...), fault.Wrap(err, "the server's notes")
}

func readNotes(path string) (Notes, error) {
	content, err := text.ReadFile(path, 2*MaxNoteBytes)
	if err != nil {
		return nil, err
	}
	notes, err := Parse(string(content))
	if err != nil {
		return nil, fault.New(statement.ErrMalformed, "move that file away; the witness will cosign again", "the kept note %s is damaged", path)
	}
	return notes, nil
}

// last returns the note that is kept for a witness, or one of no records.
func (l Log) last(w Witness, store statement.Digest) (Note, error) {
	notes, err := readNotes(l.fileOf(w))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Note{}, nil
	case err != nil:
		return Note{}, err
	case notes[0].Store != store:
		return Note{}, fault.New(errInconsistent, "if this store replaced that one on purpose, move "+l.fileOf(w)+" away", "it last cosigned another store at this path, %s", notes[0].Store)
	}
	return notes[0], nil
}

func (l Log) keep(w Witness, n Note) error {
	if err := atomicfile.MkdirAll(l.folder()); err != nil {
		return err
	}
	return atomicfile.Write(l.fileOf(w), 0o600, atomicfile.Replace, atomicfile.Bytes([]byte(n.String())))
}
