package bind

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Interpreters run the file that their first operand names. After -c, a shell
// runs the operand itself.
var (
	shells       = []string{"sh", "bash", "dash", "ash", "ksh", "zsh", "fish"}
	interpreters = append([]string{"pwsh", "powershell", "python", "node", "ruby", "perl", "php", "lua", "Rscript"}, shells...)
)

// valuelessFlags are letters after which the next word is not a mere value, for
// any of the interpreters.
const valuelessFlags = "euvwxB"

// scriptNames returns the pin names of the files that the command's program may
// run as code.
func (r *resolver) scriptNames(argv []string) map[string]bool {
	names := map[string]bool{}
	for _, word := range scriptsOf(r.command.Program, argv) {
		if script, err := r.locate(r.dir, word); err == nil {
			names[script.name] = true
		}
	}
	return names
}

// scriptsOf returns the arguments that a program may run as code. An operand
// after a flag that is not known could be the script or the flag's value, so it
// counts, and the search goes on.
func scriptsOf(program string, argv []string) (scripts []string) {
	name := familyOf(program)
	if !slices.Contains(interpreters, name) {
		return batchFiles(program, argv)
	}
	var mayBeValue, isShellLine bool
	for _, word := range argv {
		switch {
		case strings.HasPrefix(word, "--"):
			mayBeValue = word != "--" && !strings.Contains(word, "=")
		case strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+"):
			if slices.Contains(shells, name) && strings.Contains(word, "c") {
				isShellLine = true
				word = strings.ReplaceAll(word, "c", "")
			}
			mayBeValue = strings.Trim(word[1:], valuelessFlags) != ""
		default:
			if isShellLine {
				scripts = append(scripts, scriptsOfLine(word)...)
			} else {
				scripts = append(scripts, word)
			}
			if !mayBeValue {
				return scripts
			}
			mayBeValue = false
		}
	}
	return scripts
}

// batchFiles returns the names under which cmd would look for the batch file that it is told to run.
func batchFiles(program string, argv []string) (names []string) {
	if runtime.GOOS != "windows" || familyOf(program) != "cmd" {
		return nil
	}
	at := 1 + slices.IndexFunc(argv, func(word string) bool { return strings.EqualFold(word, "/c") || strings.EqualFold(word, "/k") })
	if at == 0 || at == len(argv) {
		return nil
	}
	first, _, _ := strings.Cut(argv[at], " ")
	for _, name := range slices.Compact([]string{first, argv[at]}) {
		if isBatchFile(name) {
			names = append(names, name)
		} else {
			names = append(names, name+".cmd", name+".bat")
		}
	}
	return names
}

func isBatchFile(name string) bool {
	return slices.Contains([]string{".bat", ".cmd"}, strings.ToLower(filepath.Ext(name)))
}

// scriptsOfLine is scriptsOf for the command that a line of script starts with.
func scriptsOfLine(line string) []string {
	words := tokens(line)
	switch {
	case len(words) == 0:
		return nil
	case strings.Contains(words[0], "/"):
		return append(scriptsOf(words[0], words[1:]), words[0])
	}
	return scriptsOf(words[0], words[1:])
}

// dataFlags take a file that is not run.
var dataFlags = []string{"--env-file", "--env-file-if-exists", "--ssl-keyfile", "--ssl-certfile", "--tls-key", "--tls-cert"}

// inlineFlags are the letters after which an interpreter has its code, so that its operands are data.
var inlineFlags = map[string]string{"python": "c", "node": "ep", "perl": "eE", "ruby": "e", "php": "r"}

// mayRun is scriptsOf for a refusal: it has the values of flags too, which may be modules
// to load, but none that is known to be data. Signatures depend on scriptsOf as it is.
func mayRun(words []string) (names []string) {
	if len(words) == 0 || !slices.Contains(interpreters, familyOf(words[0])) {
		return nil
	}
	family, mayBeValue, inline := familyOf(words[0]), false, false
	for i := 1; i < len(words); i++ {
		word := words[i]
		flag, value, attached := strings.Cut(word, "=")
		switch {
		case slices.Contains(dataFlags, flag):
			mayBeValue = false
			if !attached {
				i++
			}
		case strings.HasPrefix(word, "--"):
			names, mayBeValue = append(names, value), word != "--" && !attached
		case len(word) > 1 && (word[0] == '-' || word[0] == '+'):
			names, mayBeValue = append(names, word[2:]), strings.Trim(word[1:], valuelessFlags) != ""
			if strings.Trim(word[1:len(word)-1], "alnpuw") == "" && strings.ContainsAny(word[len(word)-1:], inlineFlags[family]) {
				inline, mayBeValue = true, false
				i++
			}
		case inline && !mayBeValue:
			return names
		default:
			names = append(names, word)
			if family == "node" {
				names = append(names, word+".js")
			}
			if !mayBeValue {
				return names
			}
			mayBeValue = false
		}
	}
	return names
}

func familyOf(program string) string {
	name := strings.TrimRight(strings.TrimSuffix(filepath.Base(program), ".exe"), "0123456789.")
	if runtime.GOOS == "windows" { // where plainName has lost the case
		return cmp.Or(map[string]string{"py": "python", "rscript": "Rscript"}[name], name)
	}
	return name
}
