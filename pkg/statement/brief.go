package statement

import "github.com/zqk-governance/kgov/internal/text"

// A Brief is the start of a subject: enough for one row of a list, and never
// enough to vote on.
type Brief struct {
	// Words start a command line, or are an action and its resource.
	Words []string `json:"words,omitempty"`
	// Change is a proposal's first change, without its long fields.
	Change *BriefChange `json:"change,omitzero"`
	// More counts the words or changes left out.
	More int `json:"more,omitzero"`
}

// A BriefChange is a Change that may lack what would make it valid.
type BriefChange Change

const (
	briefWords     = 12
	briefWordRunes = 80
)

// Brief shortens the subject.
func (s Subject) Brief() Brief {
	if s.Proposal != nil {
		first := BriefChange(s.Proposal.Changes[0])
		first.Key, first.Cedar = "", ""
		if first.Entry != nil {
			first.Entry = &Entry{Name: first.Entry.Name}
		}
		return Brief{Change: &first, More: len(s.Proposal.Changes) - 1}
	}
	words := []string{s.Request.Action, s.Request.Resource}
	if s.Request.Command != nil {
		words = s.Request.Command.Words()
	}
	var b Brief
	for _, word := range words[:min(len(words), briefWords)] {
		b.Words = append(b.Words, text.Clip(word, briefWordRunes))
	}
	b.More = len(words) - len(b.Words)
	return b
}

// String returns one line that is safe to print.
func (b Brief) String() string {
	line, more := text.Words(b.Words), "more argument"
	if b.Change != nil {
		line, more = Change(*b.Change).Summary(), "more change"
	}
	if b.More > 0 {
		line += " and " + text.Count(b.More, more)
	}
	return line
}
