package bind

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Missing says what a command names that is not there, as after a slip in typing. Neither is
// a refusal: an input may be empty, and some interpreters look further for a script.
func Missing(command *statement.Command) (notes []string) {
	if script := firstOperand(command); script != "" {
		if _, err := os.Lstat(from(filepath.Join(command.Root, command.Dir), script)); errors.Is(err, fs.ErrNotExist) {
			notes = append(notes, "there is no "+text.Word(script)+" in the command's folder")
		}
	}
	for _, input := range EmptyInputs(command) {
		notes = append(notes, "the input "+text.Word(input)+" matches no file")
	}
	return notes
}

// firstOperand returns an interpreter's first argument, if that looks like a file's name.
func firstOperand(command *statement.Command) string {
	argv := command.Argv()
	if len(argv) == 0 || !slices.Contains(interpreters, familyOf(command.Program)) || filepath.Ext(argv[0]) == "" || strings.ContainsAny(argv[0][:1], "-+") {
		return ""
	}
	return argv[0]
}

// EmptyInputs returns those of an entry's first inputs for which a command has pinned nothing. The
// request may be anyone's, so it matches no glob, and goes by what comes before a pattern's first wildcard.
func EmptyInputs(command *statement.Command) (empty []string) {
	const mostChecked = 16
	pins, inputs := command.AllPins(), command.Entry.Inputs
	for _, input := range inputs[:min(len(inputs), mostChecked)] {
		start := strings.TrimPrefix(path.Clean(input)+"/", "./")
		if wildcard := strings.IndexAny(start, filetree.GlobCharacters); wildcard >= 0 {
			start = start[:wildcard]
		}
		isMatch := func(pin statement.Pin) bool {
			return (pin.SHA256 != "" || pin.Link != "") && strings.HasPrefix(pin.Path+"/", start)
		}
		if !slices.ContainsFunc(pins, isMatch) {
			empty = append(empty, input)
		}
	}
	return empty
}
