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
		plain := beside(s, s.Name, withoutLogin(s.Value))
		switch {
		case isDriver(s) && (plain != s || commandHasCredential(s)): // with a part cut out, it would do something else
			failing = append(failing, hiddenDriver(s), beside(s, "required", "true"))
		case !commandHasCredential(plain):
			kept = append(kept, plain)
		}
	}
	return append(kept, failing...)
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
