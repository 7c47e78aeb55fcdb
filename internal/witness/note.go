// Package witness signs checkpoints as C2SP notes, has witnesses cosign them, and checks what
// they vouch for. It follows c2sp.org/signed-note, tlog-checkpoint, tlog-cosignature and tlog-witness.
//
// A witness cosigns a checkpoint only if it extends the last one that it saw. So a cosignature says
// that, at its time, the witness knew of no longer log. It says that whoever hands the note over,
// but only to someone who has the witness's key from elsewhere: no key is ever read from a store.
package witness

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// MaxNoteBytes has room for the sixteen post-quantum signatures that a verifier must accept.
const MaxNoteBytes = 128 << 10

const signaturePrefix = "— "

// A Note is a checkpoint with signatures, none of which need be valid.
type Note struct {
	statement.Checkpoint
	// signatures are whole lines, without their ends.
	signatures []string
}

// String returns the signed note, or just the checkpoint if nobody has signed it.
func (n Note) String() string {
	if len(n.signatures) == 0 {
		return n.Checkpoint.String()
	}
	return n.Checkpoint.String() + "\n" + strings.Join(n.signatures, "\n") + "\n"
}

// Origin is the name by which a witness knows a store's log: the first line of its checkpoints.
func Origin(store statement.Digest) string {
	origin, _, _ := strings.Cut(statement.Checkpoint{Store: store}.String(), "\n")
	return origin
}

// Notes are any number of notes.
type Notes []Note

// String returns one note for each checkpoint, with the signatures of all that share it.
func (notes Notes) String() string {
	var merged Notes
	for _, n := range notes {
		i := slices.IndexFunc(merged, func(m Note) bool { return m.Checkpoint == n.Checkpoint })
		if i < 0 {
			i, merged = len(merged), append(merged, Note{Checkpoint: n.Checkpoint})
		}
		for _, line := range n.signatures {
			if !slices.Contains(merged[i].signatures, line) {
				merged[i].signatures = append(merged[i].signatures, line)
			}
		}
	}
	texts := make([]string, len(merged))
	for i, n := range merged {
		texts[i] = n.String()
	}
	return strings.Join(texts, "\n")
}

// asSignedByLog returns the notes that bear the log's own name, with no other signature.
func (notes Notes) asSignedByLog() (signed Notes) {
	for _, n := range notes {
		own := signaturePrefix + Origin(n.Store) + " "
		n.signatures = slices.DeleteFunc(slices.Clone(n.signatures), func(line string) bool { return !strings.HasPrefix(line, own) })
		if len(n.signatures) > 0 {
			signed = append(signed, n)
		}
	}
	return signed
}

// Parse reads whatever `kgov audit checkpoint` prints: checkpoints, signed or not, or its JSON.
// Blank lines and the spaces around a line may vary, since signatures are checked over the canonical text.
func Parse(saved string) (notes Notes, err error) {
	var printed struct {
		Note string `json:"note"`
	}
	if json.Unmarshal([]byte(saved), &printed) == nil && printed.Note != "" {
		saved = printed.Note
	}
	for _, lines := range splitNotes(saved) {
		signed := slices.IndexFunc(lines, isSignature)
		if signed < 0 || slices.ContainsFunc(lines[signed:], func(line string) bool { return !isSignature(line) }) {
			signed = len(lines)
		}
		checkpoint, err := statement.ParseCheckpoint(strings.Join(lines[:signed], "\n"))
		if err != nil {
			return nil, err
		}
		notes = append(notes, Note{checkpoint, lines[signed:]})
	}
	return notes, nil
}

func isSignature(line string) bool { return strings.HasPrefix(line, signaturePrefix) }

// splitNotes returns the lines of each note, and of one at least.
func splitNotes(saved string) [][]string {
	all, origin := [][]string{nil}, Origin("")
	for line := range strings.Lines(saved) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if strings.HasPrefix(line, origin) && len(all[len(all)-1]) > 0 {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], line)
	}
	return all
}
