package kernel

import (
	"context"
	"errors"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// bytesInHand bounds the files that Supply sends again with each question, so that the levels
// of a tree can share a commit. More than that takes longer to send than to commit.
const bytesInHand = 256 << 10

// Supply stores what a subject's approvers need and the store lacks, charged to the
// subject's account. It calls content for each of those files. Call it before asking:
// a ticket whose files are missing cannot be approved.
func (c *Client) Supply(ctx context.Context, subject statement.Subject, content func(statement.Digest) ([]byte, error)) error {
	batch := fileBatch{store: func(contents [][]byte) error { return c.StoreFiles(ctx, subject.Account, contents) }}
	sent := map[statement.Digest]bool{}
	for {
		missing, err := c.MissingFiles(ctx, subject, batch.contents...)
		if err != nil {
			return err
		}
		if len(missing) == 0 {
			return batch.flush()
		}
		for _, digest := range missing {
			if sent[digest] {
				return fault.WithHint(errors.New("the files were purged while they were being stored"), "ask again")
			}
			sent[digest] = true
			file, err := content(digest)
			if err != nil {
				return err
			}
			if statement.DigestOf(file) != digest {
				return fault.WithHint(errors.New("a file changed while it was being stored for the approvers"), "ask again")
			}
			if err := batch.add(file); err != nil {
				return err
			}
		}
		if batch.size <= bytesInHand {
			continue
		}
		if err := batch.flush(); err != nil {
			return err
		}
	}
}

// A fileBatch gathers files, so that many share a commit and memory holds only a few.
type fileBatch struct {
	store    func([][]byte) error
	contents [][]byte
	size     int
}

func (b *fileBatch) add(content []byte) error {
	if b.size+len(content) > bytesPerCall || len(b.contents) == filesPerCall {
		if err := b.flush(); err != nil {
			return err
		}
	}
	b.contents, b.size = append(b.contents, content), b.size+len(content)
	return nil
}

func (b *fileBatch) flush() error {
	contents := b.contents
	b.contents, b.size = nil, 0
	if len(contents) == 0 {
		return nil
	}
	return b.store(contents)
}

// StoredFile returns the stored file with a digest, or ErrNotStored.
func (c *Client) StoredFile(ctx context.Context, digest statement.Digest) ([]byte, error) {
	files, err := c.ReadFiles(ctx, []statement.Digest{digest})
	if err != nil {
		return nil, err
	}
	content, ok := files[digest]
	if !ok {
		return nil, ErrNotStored
	}
	return content, nil
}
