package ticket

import (
	"encoding/base64"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// printWithFiles prints an approval to sign elsewhere, with what "kgov sign" will show.
func printWithFiles(s *session.Session, k *kernel.Client, ticket kernel.Ticket, body statement.Body) error {
	unsigned, err := k.Prepare(s.Ctx, statement.AccountID(s.As), body)
	if err != nil {
		return err
	}
	parsed, err := statement.Parse(unsigned)
	if err != nil {
		return err
	}
	base, err := present.BaseOf(s.Ctx, k, ticket.Ticket)
	if err != nil {
		return err
	}
	p := packer{source: present.StoredFiles(s.Ctx, k), room: voteLimit(ticket.Subject) - len(text.JSON(unsigned))}
	if err := p.addEarlier(base.Earlier); err != nil {
		return err
	}
	// Whatever the signer's presentation will read is packed by reading it now.
	present.Signing(parsed, p.Earlier, p.pack)
	if p.Earlier != nil || len(p.Files) > 0 {
		parsed.Shown = &p.Shown
		unsigned, err = parsed.Marshal()
		if err != nil {
			return err
		}
		s.Err.Sayf("note: this holds files for `kgov sign` to show; to sign with ssh-keygen, add --no-files")
	}
	if p.full {
		s.Err.Say(present.Warning, "note: some files do not fit in a vote; read them here, with `kgov ticket show "+ticket.ID.Short()+"`")
	}
	s.Out.Raw(string(text.JSON(unsigned)))
	return nil
}

// voteLimit returns how long a vote on a subject may be.
func voteLimit(subject statement.Subject) int {
	if subject.Proposal != nil {
		return statement.MaxStatementBytes
	}
	return statement.MaxStatementBytes - statement.MaxChangeBytes + statement.MaxRequestBytes
}

// A packer fills a statement's Shown, as far as there is room.
type packer struct {
	statement.Shown
	source filetree.Source
	room   int
	full   bool
}

// fits takes room for something, and for the name and punctuation around it.
func (p *packer) fits(size int) bool {
	const around = 100
	if size+around > p.room {
		p.full = true
		return false
	}
	p.room -= size + around
	return true
}

func (p *packer) addEarlier(earlier *statement.Subject) error {
	if earlier == nil {
		return nil
	}
	encoded, err := output.Marshal(earlier)
	if err == nil && p.fits(len(encoded)) {
		p.Earlier = earlier
	}
	return err
}

// pack is a filetree.Source that has only what the signer will have.
func (p *packer) pack(digest statement.Digest) ([]byte, error) {
	if content, packed := p.Files[digest]; packed {
		return content, nil
	}
	content, err := p.source(digest)
	if err != nil {
		return nil, err
	}
	if !p.fits(base64.StdEncoding.EncodedLen(len(content))) {
		return nil, filetree.ErrMissing
	}
	if p.Files == nil {
		p.Files = map[statement.Digest][]byte{}
	}
	p.Files[digest] = content
	return content, nil
}
