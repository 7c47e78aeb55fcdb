package reach

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/internal/credential"
)

const (
	// harmlessOverrides are the keys that git -c may set.
	harmlessOverrides = "user.name user.email color.* advice.* core.quotepath core.autocrlf commit.gpgsign tag.gpgsign init.defaultbranch gc.auto maintenance.auto"
	// harmlessKeys start nothing and name no file. In harmlessSections, * stands for any subsection.
	harmlessKeys = harmlessOverrides + " core.repositoryformatversion core.filemode core.logallrefupdates core.ignorecase core.precomposeunicode " +
		"core.symlinks core.eol core.safecrlf core.abbrev core.longpaths extensions.objectformat extensions.worktreeconfig user.useconfigonly gpg.format " +
		"push.default push.autosetupremote push.followtags pull.rebase pull.ff fetch.prune merge.ff merge.conflictstyle rebase.autostash rebase.autosquash " +
		"rerere.enabled remote.pushdefault branch.autosetupmerge branch.autosetuprebase http.postbuffer http.extraheader lfs.repositoryformatversion"
	harmlessSections = "remote.*.url remote.*.pushurl remote.*.fetch remote.*.tagopt remote.*.prune remote.*.gh-resolved branch.*.remote branch.*.pushremote " +
		"branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base http.*.extraheader"
)

// A setting is one line of git's config. Its section and name are in lower case.
type setting struct {
	section, subsection, name, value string
	// quoted means that value has quotes, escapes or a comment, which are left in it.
	quoted bool
}

type gitConfig []setting

func (s setting) key() string {
	if s.subsection != "" {
		return s.section + ".*." + s.name
	}
	return s.section + "." + s.name
}

func (s setting) harmless() bool {
	switch s.key() {
	case "core.bare":
		return s.value == "false"
	case "receive.denycurrentbranch": // updateInstead changes working files
		return among(s.value, "refuse warn ignore true false")
	case "user.signingkey":
		// For SSH it is a path, unless it holds the key.
		return !s.quoted && (among(s.value, "key::* ssh-* ~/.ssh/*") && !strings.Contains(s.value, "..") || strings.Trim(s.value, "0123456789ABCDEFabcdef") == "")
	case "credential.helper", "credential.*.helper":
		return s.value == "" || among(s.value, "cache store osxkeychain manager libsecret wincred")
	}
	return among(s.key(), harmlessKeys) || slices.Contains(strings.Fields(harmlessSections), s.key())
}

func (config gitConfig) has(section, subsection, name string) bool {
	return slices.ContainsFunc(config, func(s setting) bool {
		return s.section == section && s.subsection == subsection && s.name == name && s.value != ""
	})
}

var configSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\[([A-Za-z0-9-]+)(?: "([^"\\]+)")?\]|([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=[ \t]*(.*))?)$`)
})

// parseConfig reads the plain form that git itself writes. It skips any other line,
// and then reports that it has not understood all.
func parseConfig(text string) (config gitConfig, understood bool) {
	understood = !strings.Contains(text, "\x00")
	var section setting
	for line := range strings.Lines(text) {
		line = strings.Trim(line, " \t\r\n")
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		parts := configSyntax().FindStringSubmatch(line)
		switch {
		case parts == nil || strings.HasSuffix(line, `\`):
			understood, section = false, setting{section: "?"}
		case parts[1] != "":
			section = setting{section: strings.ToLower(parts[1]), subsection: parts[2]}
		default:
			s := section
			s.name, s.value, s.quoted = strings.ToLower(parts[3]), parts[4], strings.ContainsAny(parts[4], "\"\\#;")
			config = append(config, s)
		}
	}
	return config, understood
}

// credentialInText finds those in a value that may be a command. Each ends where its word does.
var credentialInText = sync.OnceValue(func() *regexp.Regexp {
	const (
		letter = "[^\\s;|&<>()`]"
		label  = `(?i:(?:password|passwd|token|secret|authorization|bearer)\b[=: ] *(?:(?:basic|bearer|token) +)?)`
		quotes = `\\?['"][\w .,:@%+=/!-]*\\?['"]`
	)
	return regexp.MustCompile(`(://)(?:[^\s/]*@` + letter + `*|[^\s/]*|` + letter + `*)(@)|(\?)` + letter + `+(?:&[\w.-]+=` + letter + `*)*|(` + label + `)(?:` + quotes + `|` + letter + `+)`)
})

// webAddress matches one whose host is still in sight once its credentials are masked.
var webAddress = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^"?(?:https?|ssh)://(?:[^\s/?#\\]*@)?[^\s@]*$`)
})

// shown spells a setting with any credential in it masked. It is partial if the mask
// could hide a command, or where git connects to.
func (s setting) shown() (line string, partial bool) {
	const mask = "***"
	hide := func(text string) string { return credentialInText().ReplaceAllString(text, "${1}${3}${4}"+mask+"${2}") }
	subsection, value := hide(s.subsection), hide(s.value)
	if s.name == "proxy" && !strings.Contains(s.value, "://") { // git takes one with no scheme
		value = strings.TrimPrefix(hide("://"+s.value), "://")
	}
	isCommand := among(s.section, "alias pager") || s.key() == "core.askpass"
	if !isCommand && containsAny(s.name, "header token pass secret cookie apikey api-key privatekey") || s.section == "?" || credential.InLine(value) {
		value = mask
	}
	isAddress := s.leadsElsewhere() || among(s.name, "remote pushremote")
	partial = (value != s.value || subsection != s.subsection) && (!s.harmless() || isAddress && !webAddress().MatchString(s.value))
	return strings.Replace(s.key(), "*", subsection, 1) + " = " + value, partial
}

func (s setting) leadsElsewhere() bool {
	return s.section == "remote" && among(s.name, "url pushurl pushdefault")
}
