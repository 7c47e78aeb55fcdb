package credential

import "strings"

// A tool is a program that takes a password under a name that does not say so.
type tool int

const (
	noTool tool = iota
	curl
	mysql
	redis
	sshpass
	openssl
	// opensslCommand is openssl once it has a subcommand.
	opensslCommand
	gpg
	// login is the subcommand, as in docker login and az login.
	login
)

// toolAfter returns the tool whose options follow a word. It need not be the first
// word, since a wrapper such as sudo or env may come before it.
func toolAfter(before tool, word string) tool {
	if _, program, installed := strings.Cut(word, "bin/"); installed {
		word = program
	}
	if before == openssl && word != "openssl" && !strings.HasPrefix(word, "-") {
		before = opensslCommand
	}
	switch strings.TrimSuffix(word, ".exe") {
	case "curl":
		return curl
	case "mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump":
		return mysql
	case "redis-cli":
		return redis
	case "sshpass":
		return sshpass
	case "openssl":
		return openssl
	case "gpg", "gpg2":
		return gpg
	case "kubectl", "pytest", "make", "sort", "tar", "du", "df": // later on its line, with a -k of their own
		if before == opensslCommand {
			return noTool
		}
	case "login":
		if before == noTool {
			return login
		}
	}
	return before
}

// takesPassword reports whether the word after an option is a real password.
func (t tool) takesPassword(option, value string) bool {
	switch {
	case t == curl:
		return (option == "-u" || option == "--user" || option == "-U" || option == "--proxy-user") && isLogin(value)
	case t == redis && option == "-a", (t == sshpass || t == login) && option == "-p":
		return couldBePassword(value)
	case t == opensslCommand && (option == "-k" || option == "-K"), t == gpg && option == "--passphrase":
		return underName("password", value) != ""
	case t == opensslCommand && strings.HasPrefix(option, "-pass"):
		given, isGiven := strings.CutPrefix(value, "pass:")
		return isGiven && underName("password", given) != ""
	}
	return false
}

// inJoinedOption looks at a word such as -pVALUE, which is how mysql takes a password.
func (t tool) inJoinedOption(word string) string {
	if len(word) <= 2 {
		return ""
	}
	option, value := word[:2], word[2:]
	if t == opensslCommand { // whose -kfile is an option of its own
		option, value, _ = strings.Cut(word, "=")
	}
	if t.takesPassword(option, value) || t == mysql && option == "-p" && couldBePassword(value) {
		return password
	}
	return ""
}

// couldBePassword passes over ports and plain words, which other programs on the same
// line take under the same letters.
func couldBePassword(value string) bool {
	return hasDigit(value) && strings.Trim(value, "0123456789:") != "" && underName("password", value) != ""
}
