package kernel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"time"

	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// An edit of an old record or a stored file changes no head, and no decision of a server that
// has its own copy. But it would stop the next server from being built. So each follower goes
// round the whole database, and compares it with its file while that still has what was lost.

const (
	// firstStretches are compared before a server serves, which is all of a small database.
	firstStretches = 16
	// comparisonRest is how many times as long as a stretch took the rest after it is.
	comparisonRest = 50
	// betweenPasses keeps a small database from being read all the time.
	betweenPasses = 5 * time.Second
)

// A pass is one comparison of everything, a stretch at a time.
type pass struct {
	*follower
	record             uint64
	digest             statement.Digest
	recordsDone, ended bool
}

func (f *follower) compareFirst(ctx context.Context) (err error) {
	p := pass{follower: f}
	for i := 0; i < firstStretches && err == nil && !p.ended; i++ {
		err = p.step(ctx)
	}
	return err
}

func (f *follower) keepComparing() {
	p := pass{follower: f}
	for rest := betweenPasses; sleep(f.life, rest); {
		f.file.logLateFinishes(f.life) // or they would wait for this server's next write
		began := time.Now()
		err := p.step(f.life)
		f.stopFor(err)
		rest = min(comparisonRest*time.Since(began), betweenPasses)
		if p.ended || err != nil {
			rest = betweenPasses
		}
		if p.ended {
			p = pass{follower: f}
		}
	}
}

func (p *pass) step(ctx context.Context) error {
	// A difference is only blamed on an edit if the head does not explain it.
	if _, err := p.head(ctx); err != nil {
		return err
	}
	if !p.recordsDone {
		return p.compareRecords(ctx)
	}
	return p.compareFiles(ctx)
}

func (p *pass) compareRecords(ctx context.Context) error {
	size := p.reached().Size
	if p.record >= size {
		p.recordsDone = true
		return nil
	}
	hashes, err := p.log.Hashes(ctx, p.record)
	if err != nil {
		return err
	}
	if len(hashes) == 0 {
		return missingRecord(p.record)
	}
	return p.file.store.View(ctx, func(tx *storage.Tx) error {
		for line := range audit.In(tx).Records(p.record) {
			own := sha256.Sum256(line)
			if !bytes.Equal(hashes[0], own[:]) {
				return diverged("the database was edited: record %d is not as it was", p.record)
			}
			p.record, hashes = p.record+1, hashes[1:]
			p.recordsDone = p.record >= size
			if len(hashes) == 0 || p.recordsDone {
				break
			}
		}
		return nil
	})
}

func (p *pass) compareFiles(ctx context.Context) error {
	applied := p.reached().Files
	listing, err := p.log.Listing(ctx, p.digest)
	if err != nil {
		return err
	}
	var differing []statement.Digest
	err = p.file.store.View(ctx, func(tx *storage.Tx) error {
		differing = differingFiles(stored.In(tx), p.digest, listing, applied)
		return nil
	})
	if err != nil {
		return err
	}
	// The two sides were read at different moments. A change in between has a later number.
	for _, digest := range differing {
		change, err := p.log.LastChange(ctx, digest)
		if err != nil {
			return err
		}
		if change <= applied {
			return alteredFile(digest)
		}
	}
	p.ended = len(listing) == 0
	if !p.ended {
		p.digest = listing[len(listing)-1].Digest
	}
	return nil
}

// differingFiles compares the stretch of digests that a listing covers. An empty one covers the rest.
func differingFiles(files stored.Files, after statement.Digest, listing []shared.Listed, applied uint64) (differing []statement.Digest) {
	listed := map[statement.Digest]bool{}
	for _, file := range listing {
		listed[file.Digest] = true
		if file.Change <= applied && !file.Equal(files.State(file.Digest)) {
			differing = append(differing, file.Digest)
		}
	}
	for digest := range files.Digests(after) {
		if len(listing) > 0 && digest > listing[len(listing)-1].Digest {
			break
		}
		if !listed[digest] {
			differing = append(differing, digest)
		}
	}
	return differing
}
