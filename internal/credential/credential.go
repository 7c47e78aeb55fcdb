// Package credential recognises what looks like a password, token or key, so that a
// statement can be refused before the log keeps it for ever.
//
// It goes by shapes and names, so it catches mistakes and proves nothing. Start at
// [InRequest] and [InBody].
package credential

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ErrFound is the kind of every error here, beside statement.ErrMalformed.
var ErrFound = errors.New("a credential")

// InRequest returns a statement.ErrMalformed if a request seems to hold a credential,
// and is not marked NotSecret. The error says where, and never repeats the value.
func InRequest(request *statement.Request) error {
	if request.Command != nil && !request.NotSecret {
		if err := InEntry(request.Command.Entry); err != nil {
			return err
		}
	}
	return BeyondEntry(request)
}

// BeyondEntry is InRequest without what InEntry looks at.
func BeyondEntry(request *statement.Request) error {
	if request.NotSecret {
		return nil
	}
	if c := request.Command; c != nil {
		if err := cmp.Or(inArguments(c.Entry.Program, c.Argv(), len(c.Entry.Argv)), inValues("variable", c.Carried)); err != nil {
			return err
		}
	}
	for _, part := range request.Parts {
		if err := cmp.Or(refuse("a resource", inText(part.Resource)), inExpanded(request.Command, part.Words)); err != nil {
			return err
		}
	}
	return cmp.Or(
		refuseWith(takeOut, "the action", inText(request.Action)), refuse("the resource", inText(request.Resource)),
		inValues("parameter", request.Params), inReason(request.Reason), inNotes(request.Notes))
}

// inExpanded looks at the words that a part has by expansion, as from a file that its line
// reads in. The rest are in the command's own words, and are judged there.
func inExpanded(command *statement.Command, words []string) error {
	for _, word := range words {
		found := inText(word)
		if found != "" && command != nil && !strings.Contains(strings.Join(command.Argv(), " "), word) {
			return refuse("a word that the line expands to", found)
		}
	}
	return nil
}

// InEntry is InRequest for an entry's words, variables, inputs and outputs.
func InEntry(entry statement.Entry) error {
	// `--secret $TOKEN` puts the value where its name belongs.
	for _, name := range slices.Concat(entry.Secrets, entry.PassEnv) {
		if found := inText(name); found != "" {
			return refuse("the name of a variable", found)
		}
	}
	return cmp.Or(
		refuseWith(takeOut, "the entry's name", inText(entry.Name)), refuse("the program's name", inText(entry.Program)),
		inArguments(entry.Program, entry.Argv, 0), inValues("variable", entry.Env), inPaths("input", entry.Inputs), inPaths("output", entry.Outputs))
}

// inPaths looks for a token that was given in place of a path, which need not exist yet. Real names
// can look much like one, so it passes over those that have a folder or an extension.
func inPaths(noun string, paths []string) error {
	for i, written := range paths {
		found := webTokenIn(written)
		if !strings.ContainsAny(written, "./") {
			found = tokenIn(written)
		}
		if found != "" {
			return refuseWith(takeOut, "the name of "+noun+" "+strconv.Itoa(i+1), found)
		}
	}
	return nil
}

// inArguments looks at the arguments from an index on. Each may be the value of the one before.
func inArguments(program string, arguments []string, from int) error {
	tool := toolAfter(noTool, path.Base(program))
	for i, argument := range arguments {
		tool = toolAfter(tool, argument)
		if i < from {
			continue
		}
		found := cmp.Or(inText(argument), tool.inJoinedOption(argument))
		if found == "" && i > 0 {
			found = afterOption(arguments[i-1], argument, tool)
		}
		if found != "" {
			return refuse("argument "+strconv.Itoa(i+1), found)
		}
	}
	return nil
}

func inValues(noun string, values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if found := inText(name); found != "" {
			return refuse("the name of a "+noun, found)
		}
		if found := cmp.Or(inText(values[name]), underName(name, values[name])); found != "" {
			return refuse("the "+noun+" "+strconv.Quote(name), found)
		}
	}
	return nil
}

// inText says what kind of credential is somewhere in a text, or "".
func inText(text string) string {
	return cmp.Or(tokenIn(text), privateKeyIn(text), webTokenIn(text), urlPasswordIn(text), namedValueIn(text))
}

// The next steps, by what holds the credential.
const (
	passAsSecret = "put it in a variable and pass that with --secret NAME, which logs only the name; if it is no credential, add --not-secret"
	takeOut      = "take it out; if it is no credential, add --not-secret"
	// A change may come from a page or a file that has no such flag.
	takeOutOfChange = "take it out; if it is no credential, propose this change with a command's --not-secret"
	reword          = "leave it out, or say only where it is kept; if it is no credential, put it in other words"
	rename          = "choose another name"
)

func refuse(where, found string) error { return refuseWith(passAsSecret, where, found) }

func refuseWith(hint, where, found string) error {
	if found == "" {
		return nil
	}
	return fault.As(ErrFound, "", fault.New(statement.ErrMalformed, hint, "%s holds what looks like %s, and the log would keep it for ever", where, found))
}
