package reach

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The variables that mean something, as lists for among.
const (
	// shellsOwn are set by a shell, and most change how it reads what follows.
	shellsOwn = "BASH BASH_* BASHOPTS BASHPID SHELLOPTS ENV IFS CDPATH GLOBIGNORE GLOBSORT EXECIGNORE POSIXLY_CORRECT PS0 PS1 PS2 PS3 PS4 " +
		"PROMPT_COMMAND PWD OLDPWD OPTIND OPTERR RANDOM SRANDOM SECONDS LINENO HISTCMD HISTFILE FUNCNAME FUNCNEST PIPESTATUS DIRSTACK GROUPS " +
		"UID EUID PPID SHLVL EPOCHSECONDS EPOCHREALTIME MAILCHECK TMOUT COMP_* COPROC*"
	// obeyedByAll choose code or files for any program, through the loader or the C library.
	obeyedByAll = "PATH LD_* DYLD_* GCONV_PATH LOCPATH NLSPATH TZDIR GLIBC_TUNABLES MALLOC_TRACE HOSTALIASES RESOLV_HOST_CONF " +
		"TERMINFO* TERMCAP TEXTDOMAIN* DATEMSK _POSIX2_VERSION POSIXLY_CORRECT"
	// obeyedByClients do so for programs with settings of their own, which start helpers in any language.
	obeyedByClients = "XDG_* SHELL BASH_* ENV ZDOTDIR OPENSSL_* SSL_* SSLKEYLOGFILE GNUTLS_* KRB5* GSS_* SASL_* P11_* QLOGDIR NETRC CURL_* " +
		"SSH_ASKPASS* SSH_AUTH_SOCK SSH_SK_* SSH_PKCS11_* SUDO_* PYTHON* NODE_OPTIONS NODE_PATH PERL* RUBY* JAVA_* CLOUDSDK_PYTHON* " +
		"*_FILE *_PATH *_DIR *_HOME *_CONFIG *_COMMAND *_OPTIONS *_OPTS *_CREDENTIALS *_BUNDLE"
	// namesPlaces are obeyed only as paths, so they are harmless while they lead to a trusted place.
	namesPlaces = "KUBECONFIG XDG_* SSL_CERT_* SSH_AUTH_SOCK GNUPGHOME *_FILE *_DIR *_HOME *_BUNDLE *_CREDENTIALS"
	// harmless are exceptions to the lists that a program obeys.
	harmless = "GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT GIT_CONFIG_NOSYSTEM GIT_OPTIONAL_LOCKS GIT_SHA GIT_COMMIT GIT_BRANCH GIT_TAG " +
		"PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE"
	// inherited may come from kgov's own environment.
	inherited = "PATH HOME USER LOGNAME LANG LANGUAGE LC_* TZ TERM COLORTERM NO_COLOR USERNAME PATHEXT TMPDIR TEMP TMP SystemRoot ComSpec " +
		"USERPROFILE APPDATA LOCALAPPDATA ZQK_* KGOV_* *_PROXY *_proxy SSL_CERT_* *_CA_BUNDLE *_CA_CERTS GIT_SSL_* SSH_AUTH_SOCK"
	// preset have values from the shell, and may be set again.
	preset = "_ SHELL HOSTNAME HOSTTYPE OSTYPE MACHTYPE REPLY OPTARG COLUMNS LINES"
)

func (a *analysis) firstScope(c Command) *scope {
	s := &scope{dir: slashed(c.Dir), inherits: c.Inherits, variables: map[string]variable{}, functions: map[string]function{}}
	for name, value := range c.Env {
		s.variables[name] = variable{word: literal(value), exported: true}
	}
	for _, name := range c.Opaque {
		s.variables[name] = variable{word: anyText(), exported: true}
	}
	delete(s.variables, "PWD") // a shell works it out
	return s
}

// lookUp returns a variable's value, and whether it may be set.
func (s *scope) lookUp(name string) (word, bool) {
	v, isSet := s.variables[name]
	switch {
	case name == "PWD" && s.dir != "" && s.fallbackDir == "":
		return literal(s.dir), true
	case among(name, shellsOwn) || among(name, preset):
		return anyText(), true
	case isSet:
		return v.word, true
	case s.blurred || s.inherits || among(name, inherited):
		return anyText(), true
	}
	return word{}, false
}

// assign sets a variable in a shell.
func (a *analysis) assign(s *scope, name string, value word, secret bool) {
	old := s.variables[name]
	v := variable{
		word:     word{text: value.text, computed: value.computed, number: value.number, like: value.like, globbed: value.globbed},
		exported: old.exported || s.exportsAll || among(name, inherited), readOnly: old.readOnly, secret: secret || old.secret,
		written: old.written || !secret && !a.inFile,
	}
	if name == "PATH" && !old.readOnly {
		a.widen("it sets %.60s", v.title(name))
		a.does(runsCode)
	} else if !syntax.ValidName(name) || old.readOnly || name == "HOME" || among(name, shellsOwn) || among(name, obeyedByAll) {
		a.doubt("it sets %.60s", v.title(name))
	}
	s.variables[name] = v
}

func (a *analysis) unset(s *scope, name string) {
	a.assign(s, name, word{}, false)
	delete(s.variables, name)
}

func (v variable) title(name string) string {
	if v.secret {
		return "a variable from a private file"
	}
	return name
}

// checkEnvironment widens if a program is given a variable that it could obey.
func (a *analysis) checkEnvironment(s *scope, program, obeys string, client bool) {
	a.steps += len(s.variables)
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		v := s.variables[name]
		switch {
		case !v.exported || !a.obeyed(name, v.word, obeys, client):
		case name == "PATH", among(name, "*EDITOR") && v.in("true :"), among(name, "PYTHONPATH NODE_OPTIONS"):
			a.widen("%s may obey %.60s", program, v.title(name))
			a.does(runsCode)
		default:
			a.doubt("%s may obey %.60s", program, v.title(name))
		}
	}
}

func (a *analysis) obeyed(name string, value word, obeys string, client bool) bool {
	switch {
	case among(name, obeyedByAll):
		return true
	case name == "HOME":
		// With an empty one, a shell looks in / and not in its folder.
		return (client || among(name, obeys) && !value.is("")) && !a.trustedHome(value)
	case name == "TMPDIR":
		return (client || among(name, obeys)) && !value.is("") && !a.isPlainTemporary(value)
	case among(name, "TZ LANG LANGUAGE LC_*"):
		// Each may be the path of a file that the C library loads.
		return !value.known() || strings.HasPrefix(strings.TrimPrefix(value.text, ":"), "/") || strings.Contains(value.text, "..")
	case among(name, harmless), among(name, "PAGER GIT_PAGER") && (value.is("cat") || value.is("")):
		return false
	case !among(name, obeys) && (!client || !among(name, obeyedByClients)):
		return false
	case among(name, namesPlaces) && !strings.HasPrefix(name, "GIT_") && value.known():
		return slices.ContainsFunc(strings.Split(value.text, ":"), func(part string) bool { return !a.trusted(literal(part)) })
	}
	return true
}
