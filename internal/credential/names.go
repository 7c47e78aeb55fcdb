package credential

import (
	"slices"
	"strings"
)

// This file finds the credentials that can be told only by the name that they go under.

const nameCharacters = "_-."

// namedValueIn looks at what follows each name in a text: NAME=VALUE, a header, a
// member of a JSON object, or an option and its value in a shell line.
func namedValueIn(text string) string {
	tool := noTool
	for text != "" {
		name := leading(text, nameCharacters)
		if name == "" {
			text = text[1:]
			continue
		}
		whole := text
		text, tool = text[len(name):], toolAfter(tool, name)
		if strings.HasPrefix(name, "-") && tool.inJoinedOption(firstValue(whole)) != "" {
			return password
		}
		if found := afterName(name, text, tool); found != "" {
			return found
		}
	}
	return ""
}

func afterName(name, rest string, tool tool) string {
	rest = rest[:min(len(rest), longestLook)]
	unquoted := strings.TrimLeft(rest, `\"'`)
	switch {
	case strings.EqualFold(name, "authorization") || strings.EqualFold(name, "proxy-authorization"):
		return inAuthorization(strings.TrimLeft(rest, `\"':= `))
	case strings.EqualFold(name, "bearer") && strings.HasPrefix(rest, " "):
		if value := firstValue(rest[1:]); len(value) >= 16 && hasDigit(value) && !standsIn(value) {
			return "a bearer token"
		}
	case strings.HasPrefix(name, "-") && strings.HasPrefix(rest, " "):
		return afterOption(name, firstValue(strings.TrimLeft(rest, " ")), tool)
	case kindNamed(name) == "":
	case strings.HasPrefix(rest, "=") && !strings.HasPrefix(rest, "=="):
		return underName(name, firstValue(rest[1:]))
	case unquoted != rest && strings.HasPrefix(unquoted, ":"):
		return underName(name, firstValue(strings.TrimLeft(unquoted[1:], " ")))
	case strings.HasPrefix(rest, ": "):
		// Prose has colons too: "the token: expired".
		if value := firstValue(strings.TrimLeft(rest[1:], " ")); hasDigit(value) {
			return underName(name, value)
		}
	}
	return ""
}

func inAuthorization(header string) string {
	scheme, rest, _ := strings.Cut(header, " ")
	value := firstValue(strings.TrimLeft(rest, " "))
	// A plain word there is prose: "authorization token expired".
	if !slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) || len(value) < 6 || count(value, isLower) == len(value) && len(value) < 16 || standsIn(value) {
		return ""
	}
	return "an Authorization header"
}

// afterOption looks at a word that may be the value of the option before it.
func afterOption(option, value string, tool tool) string {
	switch {
	case tool.takesPassword(option, value):
		return password
	case !strings.HasPrefix(option, "--") || leading(option, nameCharacters) != option || strings.HasPrefix(value, "-"):
		return ""
	// The option may take no value, as with psql --password, and the word be something else.
	case !hasDigit(value) || hasAnyPrefix(option, "--no-", "--with-", "--ask-"):
		return ""
	}
	return underName(option, value)
}

// firstValue returns the value that a text starts with, without its quotes.
func firstValue(text string) string {
	text = strings.TrimPrefix(text, `\`)
	if hasAnyPrefix(text, `"`, `'`) {
		return strings.TrimSuffix(upTo(text[1:], text[:1]), `\`)
	}
	return upTo(text, " \t\r\n\"';&|,)")
}

const (
	password = "a password"
	secret   = "a secret"
)

// kindNamed says what a name such as DB_PASSWORD, --api-key or authToken promises, or "".
func kindNamed(name string) string {
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool {
			return len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending)
		})
	}
	if endsIn("key") {
		name = strings.TrimRight(name[:len(name)-len("key")], nameCharacters)
		if endsIn("api", "secret", "access", "private", "account", "encryption", "master") {
			return "a key"
		}
		return ""
	}
	if endsIn("token") {
		name = strings.TrimRight(name[:len(name)-len("token")], nameCharacters)
		// These mark a place in a list, or make a retry harmless.
		if endsIn("page", "next", "starting", "continuation", "idempotency", "request") {
			return ""
		}
		return "a token"
	}
	switch {
	case endsIn("password", "passwd", "passphrase", "_pass", "_pwd"):
		return password
	case endsIn("secret"):
		return secret
	}
	return ""
}

// underName says what a value is, if its name promises a credential and it could be one.
func underName(name, value string) string {
	kind := kindNamed(name)
	switch {
	case len(value) < 4 || len(value) < 6 && kind != password:
		return ""
	case kind == secret && namesASecret(name, value):
		return ""
	case kind == "" || standsIn(value):
		return ""
	}
	return kind
}

// namesASecret is for options and settings such as --secret API_KEY, --secret id=npm
// or existingSecret=db-login, which say where a secret is kept.
func namesASecret(name, value string) bool {
	if count(name, isLower) == 0 {
		return false
	}
	isVariable := count(value, isLower) == 0 && leading(value, "_") == value && count(value, isDigit) <= 2
	isWords := count(value, isUpper) == 0 && leading(value, "-./_") == value && count(value, isDigit) <= 2
	holdsOne := strings.Contains(strings.ToLower(name), "client") || strings.Contains(name, "_")
	return !holdsOne && (isVariable || isWords || hasAnyPrefix(value, "id=", "source="))
}

// isLogin reports whether USER:PASSWORD has a real password. One that repeats the
// user is a default, such as a test database's.
func isLogin(login string) bool {
	user, password, _ := strings.Cut(login, ":")
	return password != "" && password != user && !standsIn(password)
}

func hasDigit(text string) bool { return count(text, isDigit) > 0 }

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
