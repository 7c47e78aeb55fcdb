package kernel

import (
	"context"
	"errors"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	// filesPerCall bounds the files that one call names, stores or reads.
	filesPerCall = 100_000
	// bytesPerCall is about how much content crosses the Service at a time.
	bytesPerCall = 16 << 20
)

func (l local) MissingFiles(ctx context.Context, subject statement.Subject, inHand ...[]byte) (missing []statement.Digest, err error) {
	if err := fault.Combine(subject.Check(), checkBatch(inHand)); err != nil {
		return nil, err
	}
	contents := map[statement.Digest][]byte{}
	for _, content := range inHand {
		contents[statement.DigestOf(content)] = content
	}
	err = l.read(ctx, subject.Account, func(v view) (err error) {
		// An agent is asked for what others have stored too, so the answer tells it nothing of theirs.
		ownOnly := !l.mayRead(v, everyone)
		base, open := l.baseFor(v, subject)
		missing, err = v.missingFiles(subject, base, contents, func(digest statement.Digest, file stored.Entry) bool {
			return (!ownOnly || file.HeldBy(l.caller)) && (open || !v.files().Fading(digest, v.Now))
		})
		return err
	})
	return missing[:min(len(missing), filesPerCall)], err
}

func anyFile(statement.Digest, stored.Entry) bool { return true }

// baseFor returns the tree that a subject's changes are shown against: that of its
// open ticket, if it has one, or else of the ticket that it would open.
func (f *file) baseFor(v view, subject statement.Subject) (tree statement.Digest, open bool) {
	ticket, found := v.Graph.LatestTicket(subject.Match())
	if found {
		ticket, _ = f.standing(v, ticket, v.past())
	}
	open = ticket.Status.Open()
	if subject.Series() == "" {
		return "", open
	}
	if !open {
		ticket.Since, ticket.SinceDigest = f.governor.Since(v.State, subject)
	}
	_, tree = v.baseOf(ticket)
	return tree, open
}

// baseOf returns the subject of a ticket's Since, if it has one, and the tree that
// the ticket's changes are shown against.
func (v view) baseOf(ticket graph.Ticket) (*statement.Subject, statement.Digest) {
	if ticket.Since == "" {
		return nil, ticket.SinceDigest
	}
	since, _ := v.Graph.Ticket(ticket.Since)
	subject := v.subjectOf(since)
	return &subject, subject.Request.Command.Bound.Tree
}

// missingFiles returns what the approvers need, other than the files in hand and the stored
// ones that count.
func (v view) missingFiles(subject statement.Subject, base statement.Digest, inHand map[statement.Digest][]byte, counts func(statement.Digest, stored.Entry) bool) (missing []statement.Digest, err error) {
	files := v.files()
	sizeOf := func(digest statement.Digest) (int64, bool) {
		if content, ok := inHand[digest]; ok {
			return int64(len(content)), true
		}
		entry, ok := files.Entry(digest)
		return entry.Size, ok && counts(digest, entry)
	}
	read := func(digest statement.Digest) ([]byte, error) {
		if content, ok := inHand[digest]; ok {
			return content, nil
		}
		return files.Read(digest)
	}
	source := func(digest statement.Digest) ([]byte, error) {
		if _, ok := sizeOf(digest); !ok {
			return nil, ErrNotStored
		}
		return read(digest)
	}
	needs, err := filetree.NeedsOf(subject, source, base, read)
	if err != nil {
		return nil, err
	}
	if needs.Partial {
		needs.Shown = nil
	}
	for _, need := range slices.Concat(needs.Whole, needs.Shown) {
		size, ok := sizeOf(need.Digest)
		if !ok {
			missing = append(missing, need.Digest)
		} else if err := need.Check(size); err != nil {
			return nil, err
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing), nil
}

// checkReadable refuses to approve a ticket that cannot be read in full. It is no rule
// of the fold, since a replay has no stored files. The rules must have accepted the
// vote, so that its subject is the ticket's, and its voter a person.
func checkReadable(v view, vote *statement.Vote) error {
	if vote == nil || vote.Stance != statement.Approve {
		return nil
	}
	ticket, _ := v.Graph.Ticket(vote.Ticket)
	_, base := v.baseOf(ticket)
	missing, err := v.missingFiles(vote.Subject, base, nil, anyFile)
	if err != nil {
		return fault.New(ErrRefused, "reject it", "the ticket %s cannot be read, so it cannot be approved: %v", ticket.ID.Short(), err.Error())
	}
	if len(missing) > 0 {
		hint := string(ticket.Requester) + " can store them by asking again; or reject it"
		return fault.As(ErrRefused, hint, fault.Wrapf(ErrNotStored, "the ticket %s cannot be read in full, so it cannot be approved", ticket.ID.Short()))
	}
	return nil
}

func (l local) StoreFiles(ctx context.Context, as statement.AccountID, contents [][]byte) error {
	if err := fault.Combine(as.Check(), l.speakFor(as)); err != nil {
		return err
	}
	files, err := hashAll(contents)
	if err != nil {
		return err
	}
	err = l.storeFor(ctx, as, files)
	if errors.Is(err, ErrCapped) && l.sweep(ctx, stepsAtCap) == nil {
		return l.storeFor(ctx, as, files)
	}
	return err
}

func (f *file) storeFor(ctx context.Context, as statement.AccountID, files []stored.File) error {
	return f.update(ctx, func(v view) error {
		if account, _ := v.Graph.Account(as); account.Status != graph.Active || as == statement.Guest {
			return fault.New(ErrRefused, "ask with the key of an active account", "%s cannot store files", as)
		}
		v.files().ScheduleSweep(v.Now)
		before, limit := v.files().Usage(as), v.Graph.Settings().StoredBytes
		for _, file := range files {
			v.files().Put(as, file)
			if usage := v.files().Usage(as); usage > max(before, limit) {
				return fault.As(ErrRefused, "`kgov db purge` drops the files that no open ticket needs; or an admin can raise the setting stored_bytes, or lower keep_days",
					fault.New(ErrCapped, "", "%s has %d bytes of stored files, and these would take it past its limit of %d", as, before, limit))
			}
		}
		return nil
	})
}

func checkBatch(contents [][]byte) error {
	size := 0
	for _, content := range contents {
		size += len(content)
	}
	if size > filetree.MaxStoredBytes || len(contents) > filesPerCall {
		return fault.New(ErrMalformed, "store fewer at a time; no one file can be larger",
			"%d bytes in %d files are too much to store at once; the limits are %d and %d", size, len(contents), filetree.MaxStoredBytes, filesPerCall)
	}
	return nil
}

func hashAll(contents [][]byte) ([]stored.File, error) {
	if err := checkBatch(contents); err != nil {
		return nil, err
	}
	files := make([]stored.File, len(contents))
	for i, content := range contents {
		files[i] = stored.NewFile(content)
	}
	return files, nil
}

func (l local) ReadFiles(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error) {
	if len(digests) > filesPerCall {
		return nil, fault.New(ErrMalformed, "ask for fewer at a time", "%d files are too many to read at once; the limit is %d", len(digests), filesPerCall)
	}
	for _, digest := range digests {
		if err := digest.Check(); err != nil {
			return nil, err
		}
	}
	found := map[statement.Digest][]byte{}
	err := l.read(ctx, l.caller, func(v view) error {
		size := 0
		for _, digest := range digests {
			if size >= bytesPerCall {
				break
			}
			if content, ok := l.readFile(v, digest); ok {
				found[digest], size = content, size+len(content)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// readFile gives an agent only what it has stored, since a digest can be guessed or overheard.
// It also gets the listings of the first tree, which its own trees share.
func (l local) readFile(v view, digest statement.Digest) ([]byte, bool) {
	entry, _ := v.files().Entry(digest)
	own := l.mayRead(v, everyone) || entry.HeldBy(l.caller) || digest == filetree.Empty
	if !own && !entry.HeldBy(stored.Nobody) {
		return nil, false
	}
	content, err := v.files().Read(digest)
	if err == nil && !own {
		_, err = filetree.Parse(content)
	}
	return content, err == nil
}
