package tray

import (
	"cmp"
	"io/fs"
	"maps"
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
	expand := r.expander()
	bases, seen, previous := []string{r.dir}, map[[2]string]bool{}, ""
	for _, word := range words {
		word = expand.Replace(word)
		for _, token := range tokens(word) {
			if dir, attached := strings.CutPrefix(token, "-C"); attached && dir != "" {
				previous, token = "-C", dir
			}
			if slices.Contains(changesDir, previous) && len(bases) < maxBases {
				if p, err := r.locate(bases[len(bases)-1], token); err == nil && r.confined && !p.ours {
					bases = append(bases, p.path) // whether or not it is there
				} else if err == nil && p.info != nil && p.info.IsDir() {
					bases = append(bases, p.real)
				}
			}
			if token != "--" {
				previous = token
			}
		}
		read, written := splitRedirects(word)
		candidates := spellings(read)
		for i, spelling := range append(candidates, written...) {
			if rest, ok := strings.CutPrefix(spelling, "~/"); ok {
				spelling = expand.Replace("$HOME/") + rest
			}
			for _, base := range bases {
				if spelling == "" || len(spelling) > maxPathBytes || seen[[2]string{base, spelling}] {
					continue
				}
				p, err := r.locate(base, spelling)
				if err = cmp.Or(err, r.ctx.Err()); err != nil {
					return nil, err
				}
				// A folder's contents are pinned only when asked for: most arguments
				// that name one mean a tree that is meant to change. So is a file
				// that is only written to.
				isRead := i < len(candidates)
				seen[[2]string{base, spelling}] = isRead
				if p.ours && (p.link != "" || p.unsure || isRead && p.info != nil && p.info.Mode()&(fs.ModeDir|fs.ModeSocket) == 0) {
					places = append(places, p)
				}
			}
		}
	}
	return places, nil
}

// expander writes out the ways of saying "here", and the command's variables.
func (r *resolver) expander() *strings.Replacer {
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
		if target := part[:end]; strings.Count(target, `"`)%2 == 0 && strings.Count(target, "'")%2 == 0 && strings.Contains(word, " ") {
			targets, parts[i+1] = append(targets, unquote.Replace(target)), part[end:]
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

// spellings returns the parts of a word that a program could take for a path:
// FILE, --flag=FILE, -fFILE, @FILE, A:FILE, file://FILE, and words of a script.
func spellings(word string) []string {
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
	for _, spelled := range slices.Clone(found) {
		if decoded, err := url.PathUnescape(spelled); err == nil && decoded != spelled && !strings.Contains(decoded, "\x00") {
			found = append(found, decoded)
		}
	}
	return found
}
