package offline

import (
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// show prints a statement with its files. Those that did not come with it are taken
// from a store, if one is at hand. Any store will do, since digests name them.
func show(s *session.Session, parsed *statement.Statement) error {
	var shown statement.Shown
	if parsed.Shown != nil {
		shown = *parsed.Shown
	}
	vote := parsed.Body.Vote
	if err := checkShown(shown, vote); err != nil {
		return err
	}
	store := sync.OnceValues(s.Client)
	if vote != nil && vote.Stance == statement.Approve && vote.Since != "" && shown.Earlier == nil && shown.Files[vote.Since] == nil {
		if k, err := store(); err == nil {
			shown.Earlier = earlierSubject(s, k, vote)
		}
	}
	propose.Show(s, s.Err, present.Signing(parsed, shown.Earlier, func(digest statement.Digest) ([]byte, error) {
		if content, came := shown.Files[digest]; came {
			return content, nil
		}
		k, err := store()
		if err != nil {
			return nil, filetree.ErrMissing
		}
		return k.StoredFile(s.Ctx, digest)
	}))
	if vote != nil && vote.Stance == statement.Approve {
		s.Err.Sayf("note: only the store knows its history, such as an earlier rejection, and what a change would lead to: `kgov ticket show %s`", vote.Ticket.Short())
	}
	return nil
}

func checkShown(shown statement.Shown, vote *statement.Vote) error {
	const hint = "do not sign it: it was altered after kgov prepared it"
	for digest, content := range shown.Files {
		if statement.DigestOf(content) != digest {
			return fault.New(statement.ErrMalformed, hint, "a file that comes with the statement does not match its digest, %.64q", string(digest))
		}
	}
	if earlier := shown.Earlier; earlier != nil && (vote == nil || earlier.Check() != nil || earlier.Digest() != vote.Since) {
		return fault.New(statement.ErrMalformed, hint, "the earlier request that comes with the statement is not the one that the vote names")
	}
	return nil
}

// earlierSubject returns the subject that a vote's Since names, or nil if the store does not know it.
func earlierSubject(s *session.Session, k *kernel.Client, vote *statement.Vote) *statement.Subject {
	standing, err := k.Standing(s.Ctx, vote.Ticket)
	if err != nil {
		return nil
	}
	base, err := present.BaseOf(s.Ctx, k, standing.Ticket)
	if err != nil || base.Earlier == nil || base.Earlier.Digest() != vote.Since {
		return nil
	}
	return base.Earlier
}

// withoutShown returns the bytes to sign. They go into the log for ever, so they
// hold no file's text.
func withoutShown(parsed statement.Statement) ([]byte, error) {
	parsed.Shown = nil
	unsigned, err := parsed.Marshal()
	return text.JSON(unsigned), err
}
