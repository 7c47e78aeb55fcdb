package launch

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Every command inherits these and nothing else undeclared, since variables
// such as BASH_ENV and LD_PRELOAD choose code to run.
var (
	inheritedValues = []string{
		"USER", "LOGNAME", "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME",
		"TZ", "TERM", "COLORTERM", "NO_COLOR", "USERNAME", "PATHEXT",
	}
	// A network behind a proxy is no use without these.
	proxies = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}
	// Programs read their settings from these, so none may be the workspace's.
	inheritedPaths = []string{"HOME", "TMPDIR", "SystemRoot", "ComSpec", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"}
	certificates   = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "PIP_CERT"}
)

// Extras are what a command gets beside its own variables.
type Extras struct {
	// Path has the folders of its PATH.
	Path []string
	// Agent passes on ssh-agent's socket. That can sign votes, so few commands get it.
	Agent bool
	// Bytecode, if set, is where Python is to keep compiled modules, so that it reads
	// none from the workspace: an approver has read the source, and not those.
	Bytecode string
	// Held is for a command that has Options.Hold.
	Held bool
	// Secrets are for a command on the runner, which is passed none of this process's variables by name.
	Secrets map[string]string
}

// Environment returns all the variables that a command is given, in order, as NAME=value.
func Environment(w workspace.Workspace, command *statement.Command, extras Extras) []string {
	entry := command.Entry
	env := map[string]string{
		"PATH": strings.Join(extras.Path, string(filepath.ListSeparator)),
		"PWD":  workingDir(command),
	}
	paths, values := slices.Concat(inheritedPaths, certificates), slices.Concat(inheritedValues, proxies)
	passed := entry.Passed()
	switch {
	case entry.Runner:
		paths, passed = certificates, nil
	case command.Confined:
		paths, values = nil, inheritedValues // the sandbox has its own
	case extras.Agent:
		paths = append(paths, "SSH_AUTH_SOCK")
	}
	for _, name := range paths {
		if value := filepath.Clean(os.Getenv(name)); filepath.IsAbs(value) && !w.Touches(value) {
			env[name] = value
		}
	}
	if extras.Bytecode != "" {
		env["PYTHONPYCACHEPREFIX"] = extras.Bytecode
	}
	if entry.Run == statement.RunSnapshot {
		// The copy has no repository, and git would go on to one above it, such as a home's.
		env["GIT_CEILING_DIRECTORIES"] = filepath.Dir(command.Root)
	}
	for _, name := range slices.Concat(values, passed) {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	maps.Copy(env, extras.Secrets)
	maps.Copy(env, command.Carried)
	maps.Copy(env, entry.Env)
	maps.Copy(env, safeguards(runtime.GOOS))
	if extras.Held {
		keepGitAttached(env)
	}
	env["ZQK_EXEC_SOURCE"] = "tray"

	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// keepGitAttached stops git from tidying a repository as a daemon, which would go on reading it after the hold.
func keepGitAttached(env map[string]string) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	for _, key := range []string{"gc.autoDetach", "maintenance.autoDetach"} {
		env["GIT_CONFIG_KEY_"+strconv.Itoa(count)], env["GIT_CONFIG_VALUE_"+strconv.Itoa(count)] = key, "false"
		count++
	}
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
}
