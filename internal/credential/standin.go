package credential

import (
	"path"
	"slices"
	"strings"
)

// standsIn reports whether a value only stands for a credential, or says where one is.
func standsIn(value string) bool {
	return isReference(value) || isPlaceholder(value) || isPath(value) || isPattern(value)
}

// isPattern knows how a regular expression for any value starts, as given to grep or sed.
func isPattern(value string) bool {
	return hasAnyPrefix(strings.TrimPrefix(value, "("), ".*", ".+", `.\+`, "[^", "[[:", "[a-z", "[A-Z", "[0-9", "w+/", "S+/")
}

// isReference knows the variables of shells and templates, and addresses in a vault.
func isReference(value string) bool {
	_, variable, _ := strings.Cut(value, "$")
	name := leading(variable, "_")
	switch {
	case hasAnyPrefix(value, "`", "{{", "env:", "arn:") || strings.Contains(value, "://") || hasAnyPrefix(variable, "{", "("):
		return true
	case strings.HasPrefix(value, "%"):
		return value == "%s" || len(value) > 2 && strings.HasSuffix(value, "%")
	case strings.HasPrefix(value, "$"):
		return name != "" && (name == variable || !isDigit(name[0]))
	}
	// Within a word, only capitals make it a variable, since a password may hold a $ too.
	return len(name) >= 3 && count(name, isLower) == 0 && isUpper(name[0])
}

var placeholders = []string{
	"true", "false", "none", "null", "unset", "empty", "required", "optional", "disabled", "enabled", "default", "string", "value",
	"pass", "passwd", "password", "secret", "token", "key", "api", "access", "auth", "my", "your", "the", "a", "here", "goes", "not", "real",
	"changeme", "change", "me", "replace", "example", "sample", "dummy", "fake", "test", "testing", "placeholder", "redacted", "todo",
}

func isPlaceholder(value string) bool {
	value = strings.TrimSuffix(strings.TrimSuffix(value, "/g"), "/") // as at the end of sed's replacement
	if strings.Trim(value, "xX*.…#0-_") == "" || strings.HasSuffix(value, "...") || strings.HasSuffix(value, "…") ||
		strings.Contains(value, "xxxxxx") || strings.Contains(value, "EXAMPLE") {
		return true
	}
	if strings.HasPrefix(value, "<") {
		return strings.HasSuffix(value, ">") || !hasDigit(value)
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune("-_ []", r) }) {
		if !slices.Contains(placeholders, word) {
			return false
		}
	}
	return true
}

func isPath(value string) bool {
	if hasAnyPrefix(value, "/", "./", "../", "~/", `.\`, "file:", "@/", "@.") || len(value) > 3 && value[1:3] == `:\` {
		return !isRandom(value) // base64 can start with a slash
	}
	extensions := []string{".txt", ".json", ".yaml", ".yml", ".pem", ".key", ".env", ".token", ".secret", ".gpg", ".age", ".p12"}
	return slices.Contains(extensions, path.Ext(value)) || strings.Contains(value, "/") && leading(value, "/._-") == value && count(value, isUpper)+count(value, isDigit) == 0
}
