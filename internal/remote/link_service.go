package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// These are the calls in which a Link differs from any other Service: it waits in
// turns, and checks what it need not take on the server's word.

// PrepareDraft refuses bytes that say anything but what was drafted, since they get signed.
func (l *Link) PrepareDraft(ctx context.Context, draft kernel.Draft) ([]byte, error) {
	unsigned, err := l.client.PrepareDraft(ctx, draft)
	if err != nil {
		return nil, err
	}
	prepared, err := statement.Parse(unsigned)
	if err != nil {
		return nil, fault.Wrap(err, "the statement that the server prepared")
	}
	drafted, err := json.Marshal(draft.Body, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	got, err := json.Marshal(prepared.Body, json.Deterministic(true))
	if err != nil || !bytes.Equal(got, drafted) || prepared.Shown != nil || draft.Key == "" && prepared.SignedBy != draft.As {
		return nil, misled("prepared a statement that says something else")
	}
	if err := cmp.Or(l.checkStore(prepared.Store), l.checkTimes(prepared, draft)); err != nil {
		return nil, err
	}
	return unsigned, nil
}

// clocksApart is how far the time of a statement may be from this machine's.
const clocksApart = time.Hour

// checkTimes keeps a server from getting a signature that it could use at another time.
func (l *Link) checkTimes(prepared *statement.Statement, draft kernel.Draft) error {
	if prepared.ExpiresAt.Sub(prepared.IssuedAt) > draft.Lifetime() {
		return misled("prepared a statement that would stay good for too long")
	}
	now := l.Clock()
	if prepared.IssuedAt.Sub(now).Abs() > clocksApart {
		return fault.New(kernel.ErrRefused, "correct the clock that is wrong; `kgov status` says if the log's own time has run ahead",
			"nothing was signed: the server dated the statement %s, and this machine's clock says %s",
			prepared.IssuedAt.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	return nil
}

// Submit never reports an allow whose first answer was lost and forgotten: it cannot know that
// nobody acted on it.
func (l *Link) Submit(ctx context.Context, envelope statement.Envelope) (kernel.Decision, error) {
	decision, err := l.client.Submit(ctx, envelope)
	if errors.Is(err, kernel.ErrDuplicate) {
		err = fault.Wrap(err, "it was submitted before, or its first answer was lost; this starts nothing")
	}
	return decision, err
}

func misled(what string) error {
	return fault.WithHint(errors.New("the server "+what), "check that it runs the same release of kgov; if it does, do not trust it, and tell an admin")
}

// ReadFiles refuses a file that does not have its digest.
func (l *Link) ReadFiles(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error) {
	files, err := l.client.ReadFiles(ctx, digests)
	for digest, content := range files {
		if statement.DigestOf(content) != digest {
			return nil, misled("sent a file that does not match its digest")
		}
	}
	return files, err
}

// Overview refuses a store that is not the pinned one.
func (l *Link) Overview(ctx context.Context) (kernel.Overview, error) {
	overview, err := l.client.Overview(ctx)
	if err != nil {
		return overview, err
	}
	return overview, l.checkStore(overview.Checkpoint.Store)
}

// WaitForRecord asks again whenever the server has held the call as long as it will.
func (l *Link) WaitForRecord(ctx context.Context, position uint64) (uint64, error) {
	for {
		size, err := l.client.WaitForRecord(ctx, position)
		if err != nil || size > position {
			return size, err
		}
	}
}

// WaitForTicket implements kernel.Link.
func (l *Link) WaitForTicket(ctx context.Context, id statement.TicketID) error {
	_, err := WaitForTicket.Call(ctx, l, id)
	return err
}

// LogLines implements kernel.Served.
func (l *Link) LogLines(ctx context.Context, from uint64) ([][]byte, error) {
	return logLines.Call(ctx, l, from)
}
