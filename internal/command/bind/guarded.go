package bind

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A client is where a coding agent keeps the settings that can add or shed a hook.
type client struct {
	// folder is in the user's home and in a project. The variable moves the user's.
	folder, variable string
	files            []string
}

func clients() []client {
	return []client{
		{".claude", "CLAUDE_CONFIG_DIR", []string{"settings*.json"}},
		{".codex", "CODEX_HOME", []string{"hooks.json", "*config.toml"}},
		{".gemini", "", []string{"settings.json"}},
		{".copilot", "COPILOT_HOME", []string{"hooks", "config.json", "settings.json"}},
		{".cursor", "", []string{"hooks.json"}},
	}
}

// managedFolders hold the settings that an organisation gives the clients.
func managedFolders() []string {
	folders := []string{"/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/github-copilot", "/etc/cursor"}
	var shared string
	switch runtime.GOOS {
	case "darwin":
		shared = "/Library/Application Support"
		for _, folder := range folders {
			folders = append(folders, "/private"+folder)
		}
	case "windows":
		shared = os.Getenv("ProgramData")
		folders = []string{filepath.Join(os.Getenv("ProgramFiles"), "ClaudeCode")}
	default:
		return folders
	}
	for _, name := range []string{"ClaudeCode", "OpenAI/Codex", "GeminiCli", "gemini-cli", "GitHub/Copilot", "Cursor"} {
		folders = append(folders, filepath.Join(shared, name))
	}
	return folders
}

// Guarded lists the places on which kgov's own say depends: its state, store, keys and
// programs, and the clients' hook settings. More are further files that count as keys do.
func Guarded(w workspace.Workspace, more ...string) (guards []reach.Guard) {
	known := destinations{}
	// add guards a path as it is spelled and where it leads, or the names in it.
	add := func(secret bool, path string, names ...string) {
		if !filepath.IsAbs(path) {
			return
		}
		spellings := []string{path}
		if real := known.follow(path).real; real != path {
			spellings = append(spellings, real)
		}
		for _, spelling := range spellings {
			if len(names) == 0 {
				guards = append(guards, reach.Guard{Path: spelling, Secret: secret})
			}
			for _, name := range names {
				guards = append(guards, reach.Guard{Path: filepath.Join(spelling, name), Secret: secret})
			}
		}
		// A client may take ".." off the text, where the system would first follow a link.
		for _, folder := range slices.Compact([]string{path, filepath.Clean(path)}) {
			for _, name := range names {
				file := known.follow(folder).enter(strings.ReplaceAll(name, "*", ""))
				if file.isLink { // as into a repository of dotfiles
					guards = append(guards, reach.Guard{Path: file.real, Secret: secret})
				}
			}
		}
	}

	state, _ := workspace.StateDir() // with no home there is none to guard
	add(true, state)
	for _, file := range append([]string{w.DB, w.Key, os.Getenv("KGOV_KEY")}, more...) {
		if file != "" && !strings.HasSuffix(file, ".pub") {
			file, _ = filepath.Abs(file)
			add(true, file)
		}
	}
	if filepath.IsAbs(w.DB) {
		guards = append(guards, reach.Guard{Path: w.DB + ".*", Secret: true})
	}
	self, _ := os.Executable()
	add(false, filepath.Dir(self), "kgov", "kgovd", "kgov.exe", "kgovd.exe")

	home, _ := os.UserHomeDir()
	for _, c := range clients() {
		add(false, filepath.Join(home, c.folder), c.files...)
		add(false, os.Getenv(c.variable), c.files...)
		for _, file := range c.files {
			guards = append(guards, reach.Guard{Path: c.folder + "/" + file})
		}
	}
	for _, path := range append(managedFolders(), ".github/hooks", ".github/copilot/settings*.json") {
		guards = append(guards, reach.Guard{Path: path})
	}
	return guards
}
