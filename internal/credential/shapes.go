package credential

import (
	"iter"
	"strings"
)

// This file finds the credentials that can be told by their shape alone.

// A shape is a kind of token: a prefix, and then at least so many letters and digits.
type shape struct {
	kind     string
	prefixes []string
	least    int
	// more are the other characters that may follow the prefix.
	more string
	// mixedCase is asked for where ordinary names can have the prefix too.
	mixedCase bool
}

var shapes = []shape{
	{kind: "a GitHub token", prefixes: []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, least: 30},
	{kind: "a GitHub token", prefixes: []string{"github_pat_"}, least: 40, more: "_", mixedCase: true},
	{kind: "a GitLab token", prefixes: []string{"glpat-", "gldt-", "glrt-", "glptt-", "glcbt-"}, least: 20, more: "_-", mixedCase: true},
	{kind: "an AWS access key", prefixes: []string{"AKIA", "ASIA"}, least: 16},
	{kind: "a Slack token", prefixes: []string{"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-"}, least: 20, more: "-"},
	{kind: "a Slack webhook", prefixes: []string{"hooks.slack.com/services/"}, least: 40, more: "/", mixedCase: true},
	{kind: "a Stripe key", prefixes: []string{"sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_"}, least: 20},
	{kind: "a Google key", prefixes: []string{"AIza", "ya29.", "GOCSPX-"}, least: 28, more: "_-", mixedCase: true},
	{kind: "an npm token", prefixes: []string{"npm_"}, least: 36},
	{kind: "a PyPI token", prefixes: []string{"pypi-AgE"}, least: 40, more: "_-"},
	{kind: "an OpenAI or Anthropic key", prefixes: []string{"sk-"}, least: 32, more: "_-", mixedCase: true},
	{kind: "a Hugging Face token", prefixes: []string{"hf_"}, least: 30, mixedCase: true},
	{kind: "a Vault token", prefixes: []string{"hvs.", "hvb."}, least: 24, more: "_-", mixedCase: true},
	{kind: "a Docker token", prefixes: []string{"dckr_pat_"}, least: 24, more: "_-", mixedCase: true},
	{kind: "a DigitalOcean token", prefixes: []string{"dop_v1_", "doo_v1_"}, least: 60},
	{kind: "a Shopify token", prefixes: []string{"shpat_", "shpss_"}, least: 32},
	{kind: "a SendGrid key", prefixes: []string{"SG."}, least: 60, more: "_-.", mixedCase: true},
	{kind: "the signature of an Azure URL", prefixes: []string{"sig="}, least: 43, more: "%+/", mixedCase: true},
	{kind: "the signature of a storage URL", prefixes: []string{"X-Amz-Signature=", "X-Goog-Signature="}, least: 64},
	{kind: "an age key", prefixes: []string{"AGE-SECRET-KEY-1"}, least: 50},
}

const (
	// shortestToken spares most words the search.
	shortestToken = 20
	// longestLook bounds how far a search reads from one place, which keeps it linear.
	longestLook = 512
)

func tokenIn(text string) string {
	if len(text) < shortestToken {
		return ""
	}
	for _, s := range shapes {
		for _, prefix := range s.prefixes {
			for rest := range after(text, prefix) {
				if s.fits(leading(rest[:min(len(rest), 2*s.least)], s.more)) {
					return s.kind
				}
			}
		}
	}
	return ""
}

func (s shape) fits(body string) bool {
	return len(body) >= s.least && varied(body) && !strings.Contains(body, "EXAMPLE") &&
		(!s.mixedCase || count(body, isUpper) >= 3 && count(body, isLower) >= 3)
}

// after yields what follows each place where a word starts with the prefix.
func after(text, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for from := 0; ; {
			i := strings.Index(text[from:], prefix)
			if i < 0 {
				return
			}
			start := from + i
			from = start + len(prefix)
			if endsWord(text[:start]) && !yield(text[from:]) {
				return
			}
		}
	}
}

// endsWord reports whether a word could start after a text. An escape such as \n or
// %20 ends in a letter or a digit, and stands for neither.
func endsWord(text string) bool {
	n := len(text)
	return n == 0 || !isAlphanumeric(text[n-1]) || n >= 2 && text[n-2] == '\\' || n >= 3 && text[n-3] == '%'
}

// privateKeyIn wants some of the key, so that a search for its first line passes.
func privateKeyIn(text string) string {
	_, rest, _ := strings.Cut(text, "-----BEGIN ")
	_, rest, _ = strings.Cut(rest, "PRIVATE KEY")
	for rest = rest[:min(len(rest), longestLook)]; rest != ""; rest = rest[1:] {
		if line := leading(rest, "+/"); len(line) >= 40 && isRandom(line) {
			return "a private key"
		}
	}
	return ""
}

// webTokenIn looks for three parts with dots between, of which two are JSON in base64.
func webTokenIn(text string) string {
	if !strings.Contains(text, ".eyJ") {
		return ""
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) && !strings.ContainsRune("_-.", r) }) {
		header, rest, _ := strings.Cut(word, ".eyJ")
		_, signature, _ := strings.Cut(rest, ".")
		if strings.Contains(header, "eyJ") && len(signature) >= 16 {
			return "a JSON web token"
		}
	}
	return ""
}

func urlPasswordIn(text string) string {
	for {
		_, rest, found := strings.Cut(text, "://")
		if !found {
			return ""
		}
		authority := upTo(rest, "/?# \t\r\n\"")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 && isLogin(authority[:at]) {
			return "a password in a URL"
		}
		text = rest
	}
}

// leading returns the start of a text that is letters, digits and more.
func leading(text, more string) string {
	for i := range len(text) {
		if !isAlphanumeric(text[i]) && strings.IndexByte(more, text[i]) < 0 {
			return text[:i]
		}
	}
	return text
}

func upTo(text, stops string) string {
	text = text[:min(len(text), longestLook)]
	if i := strings.IndexAny(text, stops); i >= 0 {
		return text[:i]
	}
	return text
}

// varied is false for a filler such as xxxxxxxx.
func varied(text string) bool {
	var seen [256]bool
	distinct := 0
	for i := range len(text) {
		if !seen[text[i]] {
			seen[text[i]] = true
			distinct++
		}
	}
	return distinct >= 8
}

// isRandom tells base64 from words and paths, which have few capitals.
func isRandom(text string) bool {
	return len(text) >= 24 && leading(text, "+/=") == text && count(text, isUpper) >= len(text)/5
}

func count(text string, is func(byte) bool) (n int) {
	for i := range len(text) {
		if is(text[i]) {
			n++
		}
	}
	return n
}

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isUpper(c) || isLower(c) || isDigit(c) }
