package bind

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"
)

// maxBases bounds the folders that one command can be seen to change into.
const maxBases = 8

// changesDir lists the words after which a folder becomes the base of the rest.
var changesDir = []string{"cd", "pushd", "-C", "--directory", "--chdir", "-chdir", "--cwd"}

// namedFiles guesses which workspace files a command's words name, and returns them
// with the links that they pass through. It errs towards pinning: a word need only
// look like a file.
func (r *resolver) namedFiles(words []string) ([]pathInfo, error) {
	s := argumentScan{resolver: r, variables: r.variableExpander(), bases: []string{r.dir}, triedAsInput: map[basedPath]bool{}}
	for _, word := range words {
		word = s.variables.Replace(word)
		s.followDirChanges(word)
		rest, outputs := splitRedirects(word)
		for _, candidate := range candidatePaths(rest) {
			if err := s.try(candidate, asInput); err != nil {
				return nil, err
			}
		}
		for _, output := range outputs {
			if err := s.try(output, asOutput); err != nil {
				return nil, err
			}
		}
	}
	return s.found, nil
}

// An argumentScan is the state of namedFiles as it goes through the words.
type argumentScan struct {
	*resolver
	variables *strings.Replacer
	// bases are the folders that a relative path may start from: the command's own,
	// and each that it has been seen to change into.
	bases []string
	// previousToken may be in an earlier word, as in `git -C DIR`.
	previousToken string
	triedAsInput  map[basedPath]bool
	found         []pathInfo
}

type basedPath struct{ base, path string }

// A pathUse is what a command seems to do with a path.
type pathUse int

const (
	asInput pathUse = iota
	asOutput
)

// followDirChanges adds to the bases each folder that a word changes into.
func (s *argumentScan) followDirChanges(word string) {
	for _, token := range tokens(word) {
		if dir, attached := strings.CutPrefix(token, "-C"); attached && dir != "" {
			s.previousToken = "-C"
			token = dir
		}
		if slices.Contains(changesDir, s.previousToken) && len(s.bases) < maxBases {
			s.addBase(token)
		}
		if token != "--" {
			s.previousToken = token
		}
	}
}

func (s *argumentScan) addBase(dir string) {
	p, err := s.locate(s.bases[len(s.bases)-1], dir)
	switch {
	case err != nil: // if it is a path to refuse, try refuses it next
	case s.confined && !p.controlled:
		// A confined caller must not learn whether a folder outside exists.
		s.bases = append(s.bases, p.path)
	case p.isDir():
		s.bases = append(s.bases, p.real)
	}
}

// try looks for a path under every base, and keeps what should be pinned.
func (s *argumentScan) try(path string, use pathUse) error {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = s.variables.Replace("$HOME/") + rest
	}
	if path == "" || len(path) > maxPathBytes {
		return nil
	}
	for _, base := range s.bases {
		key := basedPath{base, path}
		if s.triedAsInput[key] {
			continue
		}
		p, err := s.locate(base, path)
		if err := cmp.Or(err, s.ctx.Err()); err != nil {
			return err
		}
		s.triedAsInput[key] = use == asInput
		// A folder's contents are pinned only when asked for: most arguments that
		// name one mean a tree that is meant to change. So is a file that is only
		// written to. A link to either is pinned all the same.
		if p.controlled && (p.link != "" || p.unreliable || use == asInput && p.hasContent()) {
			s.found = append(s.found, p)
		}
	}
	return nil
}

// variableExpander writes out the ways of saying "here", and the command's variables.
func (r *resolver) variableExpander() *strings.Replacer {
	values := map[string]string{"PWD": ".", "HOME": os.Getenv("HOME")}
	maps.Copy(values, r.command.Entry.Env)
	pairs := []string{"/proc/self/cwd/", "./", "/proc/self/root/", "/", "$(pwd)", ".", "`pwd`", "."}
	// Backwards, so that $AB is tried before $A.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(values))) {
		if value := values[name]; len(value) <= maxPathBytes/16 {
			pairs = append(pairs, "${"+name+"}", value, "$"+name, value)
		}
	}
	return strings.NewReplacer(pairs...)
}

// splitRedirects takes the targets of > and >> out of a line of script.
func splitRedirects(word string) (rest string, targets []string) {
	parts := strings.Split(word, ">")
	for i, part := range parts[1:] {
		part = strings.TrimLeft(part, " ")
		end := strings.IndexAny(part+" ", " \t\n;&|<()`")
		target := part[:end]
		// A word without a space is no line of script, and an odd quote means that
		// the target does not end where it seems to.
		quotesPair := strings.Count(target, `"`)%2 == 0 && strings.Count(target, "'")%2 == 0
		if quotesPair && strings.Contains(word, " ") {
			targets = append(targets, unquote.Replace(target))
			parts[i+1] = part[end:]
		}
	}
	return strings.Join(parts, ">"), targets
}

var unquote = strings.NewReplacer(`"`, "", "'", "", `\`, "")

// tokens splits a word wherever a shell, a flag or a list could.
func tokens(word string) []string {
	const escapedSpace = "\x00" // no argument holds a NUL
	parts := strings.FieldsFunc(strings.ReplaceAll(word, `\ `, escapedSpace), func(c rune) bool {
		return unicode.IsSpace(c) || strings.ContainsRune("=:,@;&|<>(){}[]\"'`?#", c)
	})
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(part, escapedSpace, " ")
	}
	return parts
}

// isPlainPath reports whether a word is no flag, and has nothing to split, unquote or decode.
func isPlainPath(word string) bool {
	return !strings.HasPrefix(word, "-") && !strings.ContainsFunc(word, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("/._-", c)
	})
}

// candidatePaths returns the parts of a word that a program could take for a path:
// FILE, --flag=FILE, -fFILE, @FILE, A:FILE, file://FILE, and words of a script.
func candidatePaths(word string) []string {
	if isPlainPath(word) {
		return []string{word}
	}
	found := slices.Concat([]string{word}, tokens(word), tokens(unquote.Replace(word)))
	// These keep a name whole that has spaces or punctuation of its own.
	for _, separators := range []string{" \t\n;&|<>", `"'`, ",", ":", "="} {
		found = append(found, strings.FieldsFunc(word, func(c rune) bool { return strings.ContainsRune(separators, c) })...)
	}
	for _, whole := range slices.Clone(found) {
		if i := strings.IndexAny(whole, "=:@"); i >= 0 {
			found = append(found, whole[i+1:], strings.TrimPrefix(whole[i+1:], "@"), strings.TrimPrefix(whole[i+1:], "//"))
		}
		// Several one-letter flags may come before the one that takes the file.
		for i := 1; strings.HasPrefix(whole, "-") && i < min(len(whole), 8) && unicode.IsLetter(rune(whole[i])); i++ {
			found = append(found, whole[i+1:])
		}
	}
	for _, candidate := range slices.Clone(found) {
		if decoded, err := url.PathUnescape(candidate); err == nil && decoded != candidate && !strings.Contains(decoded, "\x00") {
			found = append(found, decoded)
		}
	}
	return found
}
