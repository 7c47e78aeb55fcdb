package filetree

import (
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Attributes are what a snapshot keeps of a file or folder beside its tree, since they differ between
// checkouts. Without them make would take an old build for new, and a deploy would ship
// to everyone what only its owner could read.
type Attributes struct {
	Mode     fs.FileMode
	Modified time.Time
}

// MaxAttributesBytes leaves room for the longest line for each file.
const MaxAttributesBytes = MaxSnapshotItems * len("777 -9223372036854775808\n")

// EachWithAttributes visits all of a tree but its links, in the order of their list.
func EachWithAttributes(source Source, root statement.Digest, visit func(path string) error) error {
	return Diff(source, Empty, root, func(change Change) error {
		if change.New.Kind == Link {
			return nil
		}
		return visit(change.Path)
	})
}

// AppendAttributes adds a file's line to a list: its mode in octal, and its time in Unix nanoseconds.
func AppendAttributes(list []byte, a Attributes) []byte {
	list = append(strconv.AppendUint(list, uint64(a.Mode.Perm()), 8), ' ')
	return append(strconv.AppendInt(list, a.Modified.UnixNano(), 10), '\n')
}

// ParseAttributes returns those of each file of a tree, by its path.
func ParseAttributes(list []byte, source Source, root statement.Digest) (map[string]Attributes, error) {
	rest, byPath := string(list), map[string]Attributes{}
	err := EachWithAttributes(source, root, func(path string) error {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		modeText, timeText, _ := strings.Cut(line, " ")
		mode, modeErr := strconv.ParseUint(modeText, 8, 9)
		nanoseconds, timeErr := strconv.ParseInt(timeText, 10, 64)
		if modeErr != nil || timeErr != nil {
			return errAttributes
		}
		byPath[path] = Attributes{fs.FileMode(mode), time.Unix(0, nanoseconds)}
		return nil
	})
	if err == nil && rest != "" {
		err = errAttributes
	}
	return byPath, err
}

var errAttributes = fault.New(statement.ErrMalformed, "reject the ticket: kgov did not make it", "a stored file is not the list of a snapshot's modes and times")
