package sandbox

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A toolHome is a folder that holds toolchains, or what they have fetched. Where it also
// holds credentials, only parts of it are shown.
type toolHome struct {
	// variable, if it is set, says where the folder is, in place of usual.
	variable string
	// usual is from the user's home.
	usual string
	// shown and cached list parts of the folder. "." is all of it. A part that is shown may be a glob with *.
	shown, cached string
}

func toolHomes() []toolHome {
	return []toolHome{
		{"GOROOT", "", ".", ""},
		{"GOPATH", "go", "bin", "pkg/mod"},
		{"GOMODCACHE", "", "", "."},
		{"GOENV_ROOT", ".goenv", ".", ""},
		{"GVM_ROOT", ".gvm", ".", ""},
		{"RUSTUP_HOME", ".rustup", ".", ""},
		{"CARGO_HOME", ".cargo", "bin env", "registry git"},
		{"PYENV_ROOT", ".pyenv", ".", ""},
		{"VIRTUAL_ENV", "", ".", ""},
		{"CONDA_PREFIX", "", ".", ""},
		{"PIPX_HOME", ".local/share/pipx", "venvs shared", ""},
		{"NVM_DIR", ".nvm", "versions alias nvm.sh nvm-exec", ""},
		{"FNM_DIR", ".local/share/fnm", ".", ""},
		{"NODENV_ROOT", ".nodenv", ".", ""},
		{"VOLTA_HOME", ".volta", ".", ""},
		{"PNPM_HOME", ".local/share/pnpm", ".", "store"},
		{"BUN_INSTALL", ".bun", "bin install/global", "install/cache"},
		{"RBENV_ROOT", ".rbenv", ".", ""},
		{"GEM_HOME", "", "bin gems specifications extensions", ""},
		{"JAVA_HOME", "", ".", ""},
		{"SDKMAN_DIR", ".sdkman", "candidates", ""},
		{"GRADLE_USER_HOME", ".gradle", "jdks", "caches/modules-2 wrapper"},
		{"ASDF_DIR", "", ".", ""},
		{"ASDF_DATA_DIR", ".asdf", ".", ""},
		{"MISE_DATA_DIR", ".local/share/mise", ".", ""},
		{"", ".", ".tool-versions .python-version .node-version .ruby-version .nvmrc .rvm .ghcup .opam .nix-profile .claude/local .codex/packages", ".npm/_cacache .m2/repository .m2/wrapper"},
		{"", ".local", "lib pipx/venvs pipx/shared share/uv/python share/uv/tools share/gem/ruby share/claude/versions", ""},
		// Beside Playwright's browsers are their profiles, with your cookies.
		{"", ".cache/ms-playwright", "chromium*-[0-9]* firefox-[0-9]* webkit-[0-9]* ffmpeg-[0-9]*", ""},
		{"", ".cache", "pypoetry/virtualenvs", "pip uv yarn node/corepack"},
	}
}

const (
	// toolchainMarks mark the folder above a bin as one toolchain's own.
	toolchainMarks = "pyvenv.cfg conda-meta pkg/tool include/node lib/rustlib lib/modules lib/node_modules"
	// plainVariables say how to show things, or which version of a tool to use.
	plainVariables = "USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME TZ TERM COLORTERM NO_COLOR GIT_LFS_SKIP_SMUDGE " +
		"PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION RUSTUP_TOOLCHAIN CONDA_DEFAULT_ENV"
	goSettings = "GOFLAGS GOTOOLCHAIN GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB CGO_ENABLED"
	// certificateVariables name the authorities that the user trusts.
	certificateVariables = "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT"
)

// addToolchains shows the user's tools, and returns their caches. It goes by this
// process's own variables, and by nothing that a sandbox could write.
func (l *layout) addToolchains() (caches []string) {
	saved := l.savedGoSettings()
	setting := func(name string) string { return cmp.Or(os.Getenv(name), saved[name]) }
	for _, tool := range toolHomes() {
		folder, _, _ := strings.Cut(setting(tool.variable), ":")
		switch {
		case filepath.IsAbs(folder):
			l.variables[tool.variable] = folder
		case tool.usual != "":
			folder = filepath.Join(l.home, tool.usual)
		default:
			continue
		}
		if !exists(folder) {
			continue
		}
		l.addInstallations(folder)
		for part := range strings.FieldsSeq(tool.shown) {
			names := []string{part}
			if strings.Contains(part, "*") {
				names, _ = fs.Glob(os.DirFS(folder), part)
			}
			for _, name := range names {
				l.show(filepath.Join(folder, name))
			}
		}
		for part := range strings.FieldsSeq(tool.cached) {
			caches = append(caches, filepath.Join(folder, part))
		}
	}
	for name := range strings.FieldsSeq(plainVariables + " " + goSettings + " " + certificateVariables) {
		value := setting(name)
		hasLogin := strings.Contains(value, "://") && strings.Contains(value, "@")
		if value != "" && !hasLogin {
			l.variables[name] = value
		}
	}
	for name := range strings.FieldsSeq(certificateVariables) {
		l.show(os.Getenv(name))
	}
	path := []string{ownFolder + "/bin"}
	for _, folder := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
		if filepath.IsAbs(folder) && !slices.Contains(path, folder) {
			path = append(path, folder)
			l.addPrograms(filepath.Clean(folder))
		}
	}
	l.variables["PATH"] = strings.Join(path, ":")
	return caches
}

// savedGoSettings returns what `go env -w` has saved.
func (l *layout) savedGoSettings() map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(l.readUsers(filepath.Join(l.configFolder(), "go", "env"))) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if name != "" {
			settings[name] = value
		}
	}
	return settings
}

func (l *layout) configFolder() string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(l.home, ".config"))
}

// addPrograms shows a folder of the PATH, with what its programs need.
func (l *layout) addPrograms(folder string) {
	real, ok := l.locate(folder)
	if !ok || workspace.Within(real, l.home) || l.listed(real) {
		return
	}
	if l.addInstallation(real) {
		return
	}
	l.mounts = append(l.mounts, say(doShow, real))
	entries, _ := os.ReadDir(real)
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink {
			continue
		}
		link := filepath.Join(real, entry.Name())
		info, err := os.Stat(link)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		program, ok := l.locate(link)
		if ok && !l.listed(program) && !l.addInstallation(filepath.Dir(program)) {
			l.mounts = append(l.mounts, say(doShow, program))
		}
	}
}

// addInstallation shows the folder above a bin, if that is one toolchain's own.
func (l *layout) addInstallation(bin string) bool {
	above := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" || workspace.Within(above, filepath.Join(l.home, ".local")) || !l.mayShow(above) {
		return false
	}
	for mark := range strings.FieldsSeq(toolchainMarks) {
		if !exists(filepath.Join(above, mark)) {
			continue
		}
		if mark == "lib/node_modules" { // npm's prefix, whose etc may hold a token
			l.show(filepath.Join(above, mark))
			return false
		}
		l.mounts = append(l.mounts, say(doShow, above))
		return true
	}
	return false
}

// listed reports whether a real path is in a folder that is to be shown. One above the
// home does not count for what is in the home.
func (l *layout) listed(path string) bool {
	return slices.ContainsFunc(l.mounts, func(mount message) bool {
		return mount.verb == doShow && workspace.Within(mount.arg(0), path) && workspace.Within(l.home, path) == workspace.Within(l.home, mount.arg(0))
	})
}

// environment returns all of the program's variables.
func (l *layout) environment(extra []string) (list []string) {
	all := maps.Clone(l.variables)
	all["HOME"], all["PWD"], all["GIT_CONFIG_SYSTEM"] = l.home, l.dir, gitConfigFile
	if !l.served {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
			all[name] = "http://" + ProxyAddress
		}
		all["NO_PROXY"], all["no_proxy"], all["NODE_USE_ENV_PROXY"] = OwnHosts, OwnHosts, "1"
	}
	for _, variable := range extra {
		name, value, _ := strings.Cut(variable, "=")
		all[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, name+"="+all[name])
	}
	return list
}
