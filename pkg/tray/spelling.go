package tray

import (
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxPathBytes is longer than any path that a system accepts.
	maxPathBytes = 4096
	// maxBases bounds the folders that one command can be seen to change into.
	maxBases = 8
)

// changesDir lists the words after which a folder becomes the base of the rest.
var changesDir = []string{"cd", "pushd", "-C", "--directory", "--chdir", "-chdir", "--cwd"}

// named returns the workspace files that words name, and the links that they
// pass through. It errs towards pinning: a word need only look like a file.
func (r *resolver) named(words []string) (places []place, err error) {
	home, _ := os.UserHomeDir()
	expand := strings.NewReplacer(
		"/proc/self/cwd/", "./", "$PWD/", "./", "${PWD}/", "./", "$(pwd)/", "./", "`pwd`/", "./",
		`"$PWD"/`, "./", "$HOME/", home+"/", "${HOME}/", home+"/")
	bases, seen, previous := []string{r.dir}, map[[2]string]bool{}, ""
	for _, word := range words {
		word = expand.Replace(word)
		for _, token := range tokens(word) {
			if slices.Contains(changesDir, previous) && len(bases) < maxBases {
				if p, err := r.locate(bases[len(bases)-1], token); err == nil && p.info != nil && p.info.IsDir() {
					bases = append(bases, p.real)
				}
			}
			previous = token
		}
		for _, spelling := range spellings(word) {
			if rest, ok := strings.CutPrefix(spelling, "~/"); ok {
				spelling = home + "/" + rest
			}
			for _, base := range bases {
				if spelling == "" || len(spelling) > maxPathBytes || seen[[2]string{base, spelling}] {
					continue
				}
				seen[[2]string{base, spelling}] = true
				p, err := r.locate(base, spelling)
				if err != nil {
					return nil, err
				}
				// A folder's contents are pinned only when asked for: most
				// arguments that name one mean a tree that is meant to change.
				if p.ours && (p.link != "" || p.info != nil && p.info.Mode()&(fs.ModeDir|fs.ModeSocket) == 0) {
					places = append(places, p)
				}
			}
		}
	}
	return places, nil
}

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

// spellings returns the parts of a word that a program could take for a path:
// FILE, --flag=FILE, -fFILE, @FILE, A:FILE, file://FILE, and words of a script.
func spellings(word string) []string {
	found := append([]string{word}, tokens(word)...)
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
	for _, spelled := range slices.Clone(found) {
		if decoded, err := url.PathUnescape(spelled); err == nil && decoded != spelled && !strings.Contains(decoded, "\x00") {
			found = append(found, decoded)
		}
	}
	return found
}
