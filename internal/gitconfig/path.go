package gitconfig

import (
	"os/user"
	"path"
	"strings"
)

// Readings returns each path that some version of git takes a setting's value for, the newest
// version's first. One may be relative. It keeps each "..", which after a link does not undo a name.
func Readings(home, value string) []string {
	if rest, marked := strings.CutPrefix(value, ":(optional)"); marked {
		return append(Readings(home, rest), value)
	}
	if rest, marked := strings.CutPrefix(value, "%(prefix)/"); marked {
		if !path.IsAbs(rest) {
			rest = "/usr/" + rest // where git is installed, as a rule
		}
		return []string{rest, value}
	}
	return []string{InHome(home, value)}
}

// InHome replaces a leading ~ or ~user.
func InHome(home, value string) string {
	first, _, _ := strings.Cut(value, "/")
	if first == "~" {
		return home + value[1:]
	}
	if strings.HasPrefix(first, "~") {
		if named, err := user.Lookup(first[1:]); err == nil {
			return named.HomeDir + value[len(first):]
		}
	}
	return value
}
