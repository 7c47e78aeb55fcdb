package witness

import (
	"context"
	"errors"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxTries is enough to learn a witness's size, and to lose a few races with another submitter.
const maxTries = 5

// Cosign has a witness cosign a checkpoint, or a later one if it is past that already, and keeps the note.
// The store is not held while the witness is asked.
func (l Log) Cosign(ctx context.Context, w Witness, signer *Signer, checkpoint statement.Checkpoint) (Note, error) {
	n, err := l.cosign(ctx, w, signer, checkpoint)
	if errors.Is(err, errUnknownLog) {
		err = fault.WithHint(err, "its operator adds the origin "+signer.Name()+" with the key "+signer.Key)
	}
	if err != nil {
		return Note{}, fault.Wrap(err, "the witness "+w.URL)
	}
	return n, fault.Wrap(l.keep(w, n), "keeping the cosigned note")
}

func (l Log) cosign(ctx context.Context, w Witness, signer *Signer, checkpoint statement.Checkpoint) (n Note, err error) {
	last, err := l.last(w, checkpoint.Store)
	if err != nil {
		return Note{}, err
	}
	old := last.Size
	for try := range maxTries {
		checkpoint, err = l.reaching(ctx, checkpoint, old)
		if err != nil {
			return Note{}, err
		}
		proof, err := l.prove(ctx, old, checkpoint.Size)
		if err != nil {
			return Note{}, err
		}
		// A witness that has lost its memory would cosign a fork, and the note that shows it would be replaced.
		if try == 0 && old > 0 && tlog.CheckTree(proof, int64(checkpoint.Size), hashOf(checkpoint.Root), int64(old), hashOf(last.Root)) != nil {
			return Note{}, forked(old)
		}
		n, err = signer.Note(checkpoint)
		if err != nil {
			return Note{}, err
		}
		n, err = w.add(ctx, old, proof, n)
		conflict, retry := errors.AsType[*SizeError](err)
		if !retry {
			return n, err
		}
		old = conflict.Size
	}
	return Note{}, fault.WithHint(errors.New("it names another size for its last checkpoint at every try"), "try again; if this goes on, tell its operator")
}

// reaching returns a checkpoint of at least size records: this one, or else the log's latest.
func (l Log) reaching(ctx context.Context, checkpoint statement.Checkpoint, size uint64) (statement.Checkpoint, error) {
	if checkpoint.Size >= size {
		return checkpoint, nil
	}
	latest, err := l.Checkpoint(ctx)
	if err == nil && latest.Size < size {
		err = fault.New(errInconsistent, inconsistentHint, "it has cosigned %s, and the log has only %d: that was cut short or rolled back", text.Count(size, "record"), latest.Size)
	}
	return latest, err
}
