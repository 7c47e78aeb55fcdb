package reach

import (
	"slices"
	"strings"
	"unicode"
)

// plainSed reports whether a script for sed is made only of commands that edit the
// stream. Others run programs (e), read files (r, R) and write them (w, W).
func plainSed(script string) bool {
	// On macOS an empty argument is the suffix of -i, and the next one is the script.
	valid := script != ""
	for valid {
		script = strings.TrimLeft(script, " \t\n;{},!$0123456789")
		if script == "" {
			return true
		}
		command, rest := script[0], script[1:]
		switch {
		case command == '/':
			script, valid = skipDelimited(rest, '/', true)
		case command == 's' && rest != "" && strings.IndexByte("/|#,:@%!_~", rest[0]) >= 0:
			script, valid = skipDelimited(rest[1:], rest[0], true)
			if valid {
				script, valid = skipDelimited(script, rest[0], false)
			}
			script = strings.TrimLeft(script, "gpiI0123456789")
			valid = valid && (script == "" || strings.IndexByte(";\n}", script[0]) >= 0)
		default:
			script, valid = rest, strings.IndexByte("pdqnN=GHghxDP", command) >= 0
		}
	}
	return false
}

// editsOnly is plainSed for effects. It reads a script as GNU's sed does, and knows more commands.
func editsOnly(script string) bool {
	valid := script != ""
	for valid {
		script = strings.TrimLeft(script, " \t\n;{},!$+~0123456789")
		if script == "" {
			return true
		}
		command, rest := script[0], script[1:]
		switch {
		case command == '/':
			script, valid = skipPattern(rest, '/')
		case command == '\\' && rest != "":
			script, valid = skipPattern(rest[1:], rest[0])
		case (command == 's' || command == 'y') && rest != "":
			script, valid = skipPattern(rest[1:], rest[0])
			if !valid {
				return false
			}
			script, valid = skipEscaped(script, rest[0])
			script = strings.TrimLeft(script, "gpiImM0123456789")
		case strings.IndexByte("aic#", command) >= 0:
			script, _ = skipEscaped(rest, '\n')
		case strings.IndexByte(":btT", command) >= 0:
			script = strings.TrimLeftFunc(strings.TrimLeft(rest, " "), unicode.IsLetter)
		default:
			script, valid = rest, strings.IndexByte("pdqQnNlz=GHghxDPI", command) >= 0
		}
	}
	return false
}

// skipPattern is skipEscaped for a pattern, in which a [set] may hold the delimiter.
func skipPattern(text string, delimiter byte) (rest string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[i+1:], true
		case '\\':
			i++
		case '[':
			end := endOfSet(text[i:])
			if end < 0 {
				return "", false
			}
			i += end
		}
	}
	return "", false
}

// skipEscaped returns what follows the next delimiter that has no backslash.
func skipEscaped(text string, delimiter byte) (rest string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[i+1:], true
		case '\\':
			i++
		}
	}
	return "", false
}

// skipDelimited returns what follows the next delimiter. Programs differ on one
// inside a pattern's [set], so that is not valid.
func skipDelimited(text string, delimiter byte, pattern bool) (rest string, valid bool) {
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		switch {
		case text[i] == delimiter:
			return text[i+1:], true
		case text[i] == '\\':
			i++
		case text[i] == '[' && pattern:
			end := endOfSet(text[i:])
			if end < 0 || strings.IndexByte(text[i:i+end], delimiter) >= 0 || text[i+end-1] == '\\' {
				return "", false
			}
			i += end
		}
	}
	return "", false
}

// endOfSet returns the index of the ] that closes a set, or -1.
func endOfSet(text string) int {
	i := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[1:], "^"), "]"))
	for ; i < len(text) && text[i] != ']'; i++ {
		if strings.HasPrefix(text[i:], "[.") || strings.HasPrefix(text[i:], "[=") {
			return -1
		}
		if strings.HasPrefix(text[i:], "[:") {
			class := strings.Index(text[i+2:], ":]")
			if class < 0 {
				return -1
			}
			i += class + 3
		}
	}
	if i >= len(text) {
		return -1
	}
	return i
}

// sedInPlace notes an edit that keeps only what it prints, or deletes every line. It widens
// for -i with a suffix, which writes a second file under a name of sed's making.
func sedInPlace(c *call) {
	deletesAll := slices.ContainsFunc(c.args, func(w word) bool { return w.in("d 1,$d") })
	if c.marks["edits"] && (c.marks["-n"] || c.marks["--quiet"] || deletesAll) {
		c.does(discardsWork)
	}
	for _, arg := range c.args {
		_, suffix, found := strings.Cut(arg.text, "i")
		if c.marks["-i"] && found && strings.HasPrefix(arg.text, "-") && !strings.HasPrefix(arg.text, "--") && (suffix != "" || !arg.known()) {
			c.widen("sed keeps a copy of what it edits")
		}
	}
}
