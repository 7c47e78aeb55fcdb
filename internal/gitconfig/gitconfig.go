// Package gitconfig reads and writes git's settings, as leniently as people write them.
package gitconfig

import "strings"

// MaxIncludes is how deep git follows includes.
const MaxIncludes = 10

// A Setting is one of git's, with its value decoded. Its section and name are in lower case.
type Setting struct{ Section, Subsection, Name, Value string }

// Key returns its whole name, as git config takes it.
func (s Setting) Key() string {
	if s.Subsection != "" {
		return s.Section + "." + s.Subsection + "." + s.Name
	}
	return s.Section + "." + s.Name
}

// Parse reads git's format, and skips what it does not understand.
func Parse(text string) (settings []Setting) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	var current Setting
	for {
		text = strings.TrimLeft(text, " \t\n")
		if text == "" {
			return settings
		}
		header, isHeader := strings.CutPrefix(text, "[")
		if isHeader {
			header, text = readValue(header, ']')
			end := strings.IndexAny(header+" ", " \t")
			current = Setting{Section: strings.ToLower(header[:end]), Subsection: strings.TrimLeft(header[end:], " \t")}
			continue
		}
		end := strings.IndexAny(text, "=\n#;")
		if end < 0 {
			end = len(text)
		}
		s := current
		s.Name = strings.ToLower(strings.TrimSpace(text[:end]))
		rest, hasValue := strings.CutPrefix(text[end:], "=")
		s.Value, text = readValue(rest, '\n')
		if !hasValue {
			s.Value = "true"
		}
		if s.Section != "" && s.Name != "" && strings.Trim(s.Name, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
			settings = append(settings, s)
		}
	}
}

// readValue decodes text up to a closing byte outside quotes, or the end of the line.
func readValue(text string, closing byte) (value, rest string) {
	var decoded []byte
	var quoted bool
	kept := 0 // the length without trailing blanks
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\n' || c == closing && !quoted:
			return string(decoded[:kept]), text[i+1:]
		case (c == '#' || c == ';') && !quoted:
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(decoded[:kept]), rest
		case (c == ' ' || c == '\t') && !quoted:
			if len(decoded) > 0 {
				decoded = append(decoded, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			escape := strings.IndexByte("ntb", text[i])
			if escape >= 0 {
				decoded = append(decoded, "\n\t\b"[escape])
			} else if text[i] != '\n' {
				decoded = append(decoded, text[i])
			}
		default:
			decoded = append(decoded, c)
		}
		kept = len(decoded)
	}
	return string(decoded[:kept]), ""
}

// Format writes settings as Parse and git read them.
func Format(settings []Setting) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var text strings.Builder
	for _, s := range settings {
		text.WriteString("[" + s.Section)
		if s.Subsection != "" {
			text.WriteString(` "` + escape.Replace(s.Subsection) + `"`)
		}
		text.WriteString("]\n\t" + s.Name + ` = "` + escape.Replace(s.Value) + "\"\n")
	}
	return text.String()
}

// Includes reports whether its value names a further file of settings, under any condition or none.
func (s Setting) Includes() bool {
	return s.Name == "path" && (s.Section == "include" || s.Section == "includeif")
}
