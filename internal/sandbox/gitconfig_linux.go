package sandbox

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/gitconfig"
)

// withoutCredentials returns the settings that git needs for work in a checkout, with no
// login in any address. The rest could hold anything.
func withoutCredentials(settings []gitconfig.Setting) (kept []gitconfig.Setting) {
	const (
		sections = "core extensions user author committer branch remote submodule include includeif init commit tag gpg push pull fetch merge rebase " +
			"diff status log color gc maintenance index pack feature rerere advice receive worktree lfs filter gui"
		secretNames = "token pass secret header cookie auth proxy sshcommand"
	)
	var failing []gitconfig.Setting
	for _, s := range settings {
		secret := slices.ContainsFunc(strings.Fields(secretNames), func(word string) bool { return strings.Contains(s.Name, word) })
		if secret || !slices.Contains(strings.Fields(sections), s.Section) || withoutLogin(s.Subsection) != s.Subsection {
			continue
		}
		s.Value = withoutLogin(s.Value)
		if !commandHasCredential(s) {
			kept = append(kept, s)
		} else if s.Section == "filter" {
			failing = append(failing, filterSetting(s, s.Name, hiddenFilter), filterSetting(s, "required", "true"))
		}
	}
	return append(kept, failing...)
}

// hiddenFilter stands for a filter's command. With none, git would commit in the clear what that encrypts.
const hiddenFilter = "echo 'kgov: this filter is hidden from the sandbox; run git through kgov exec' >&2; false"

func filterSetting(of gitconfig.Setting, name, value string) gitconfig.Setting {
	return gitconfig.Setting{Section: "filter", Subsection: of.Subsection, Name: name, Value: value}
}

// filterFallbacks returns settings that make git fail, and not pass over a filter, if it cannot see the filter's
// own settings or program. They give away only the filters' names.
func filterFallbacks(settings []gitconfig.Setting) []gitconfig.Setting {
	var defaults, hidden []gitconfig.Setting
	for _, s := range settings {
		if s.Section != "filter" || s.Value == "" || withoutLogin(s.Subsection) != s.Subsection {
			continue
		}
		if s.Name == "clean" || s.Name == "process" { // a required filter needs both ways
			defaults = append(defaults, filterSetting(s, "required", "true"), filterSetting(s, "smudge", "cat"))
		}
		if s.Name == "clean" || s.Name == "smudge" || s.Name == "process" {
			hidden = append(hidden, filterSetting(s, s.Name, hiddenFilter))
		}
	}
	return append(defaults, hidden...)
}

// commandHasCredential looks only at the settings that hold commands, since a branch may have any name.
func commandHasCredential(s gitconfig.Setting) bool {
	isCommand := slices.Contains([]string{"core", "diff", "merge", "filter", "gpg", "lfs"}, s.Section) || slices.Contains([]string{"uploadpack", "receivepack", "update"}, s.Name)
	return isCommand && credential.InLine(strings.TrimPrefix(s.Value, "!"))
}

// mayHaveCredential is for an included file, which is shown whole or not at all.
func (f configFile) mayHaveCredential() bool {
	return holdsCredential(string(f.text)) || slices.ContainsFunc(f.settings, func(s gitconfig.Setting) bool { return credential.InLine(s.Value) })
}

// withoutLogin takes the login and the query out of an address. SSH's user is no secret.
func withoutLogin(value string) string {
	scheme, rest, isAddress := strings.Cut(value, "://")
	if !isAddress {
		return value
	}
	at := strings.LastIndexByte(rest, '@')
	if at >= 0 && (scheme != "ssh" || strings.Contains(rest[:at], ":")) {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}

// commentsIn returns what follows each # or ; that is outside quotes, with that mark.
func commentsIn(config []byte) string {
	var comments strings.Builder
	quoted := false
	for i := 0; i < len(config); i++ {
		switch config[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case '\n':
			quoted = false
		case '#', ';':
			if !quoted {
				comment, _, _ := bytes.Cut(config[i:], []byte("\n"))
				comments.Write(comment)
				comments.WriteByte('\n')
				i += len(comment)
			}
		}
	}
	return comments.String()
}

// surelyHasCredential looks only at what a cover would take out, since a branch or a repository may be called token.
func (f configFile) surelyHasCredential() bool {
	if !f.readable {
		return holdsCredential(string(f.text))
	}
	kept := withoutCredentials(f.settings)
	return holdsCredential(commentsIn(f.text)) || slices.ContainsFunc(f.settings, func(s gitconfig.Setting) bool {
		return !slices.Contains(kept, s) && (commandHasCredential(s) || holdsCredential(s.Section+" "+s.Subsection+" "+s.Name+" "+s.Value))
	})
}
