package reach

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file gives the effects that come from where a path is. Its lists are for hasPart,
// or for among.
const (
	// credentials are where programs outside the workspace keep secrets, or what was typed.
	credentials = ".ssh .aws .kube .gnupg .docker .azure gcloud .oci .password-store .vault-token .terraform.d .config/gh .config/hub .config/op .config/rclone " +
		".config/sops .m2/settings.xml .gradle/gradle.properties .cargo/credentials.toml .claude.json .credentials.json .codex/auth.json .gemini/oauth_creds.json " +
		".bash_history .zsh_history .psql_history .my.cnf .mozilla google-chrome keychains keyrings etc/shadow etc/gshadow etc/sudoers etc/ssh ssl/private run/secrets"
	// software is installed for all to read, and toolchains is the same in a user's home.
	software = "/usr/* /bin/* /sbin/* /lib/* /lib64/* /opt/homebrew/* /opt/hostedtoolcache/* /nix/store/* /go/pkg/* /Library/Developer/* /System/Library/* " +
		"/etc/os-release/ /etc/lsb-release/ /etc/debian_version/ /proc/cpuinfo/ /proc/meminfo/ /proc/version/ /proc/loadavg/ /proc/uptime/"
	toolchains = "go/pkg/* go/bin/* sdk/* .cargo/registry/* .cargo/bin/* .rustup/* .nvm/* .volta/* .pyenv/* .rbenv/* .asdf/* .local/bin/* .local/lib/* .local/share/uv/python/* " +
		".local/share/mise/* .local/share/pnpm/* .cache/go-build/* .cache/pip/* .cache/uv/* .cache/pypoetry/* .m2/repository/* .gradle/caches/* .bun/install/*"
	// runsByItself is what git, a shell, an editor or a coding agent runs, or obeys, unasked.
	runsByItself = ".git .husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml .gitconfig .config/git .envrc .mise.toml mise.toml .mcp.json .cursor/mcp.json " +
		".vscode/tasks.json .vscode/settings.json .vscode/mcp.json .idea .zed .devcontainer .devcontainer.json .exrc .nvim.lua .vimrc .dir-locals.el " +
		".claude/hooks .claude/agents .claude/commands .claude/skills .claude/plugins .codex/rules .gemini/extensions .gemini/commands " +
		".bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin .config/fish .config/autostart .config/systemd launchagents"
)

// hasPart reports whether one of a list's paths is somewhere in name, whatever its case.
func hasPart(name, list string) bool {
	name = "/" + strings.ToLower(name) + "/"
	for item := range strings.FieldsSeq(list) {
		for rest, found := name, true; found; {
			var before string
			before, rest, found = strings.Cut(rest, item)
			if found && strings.HasSuffix(before, "/") && strings.HasPrefix(rest, "/") {
				return true
			}
		}
	}
	return false
}

// names returns every path by which a place is reached.
func (p place) names() []string {
	return slices.Compact(append([]string{p.spelled, p.real}, p.links...))
}

func (a *analysis) isTemporary(name string) bool {
	const folders = "/tmp/* /var/tmp/* /private/tmp/* /var/folders/* /private/var/folders/* /dev/shm/*"
	return among(name, folders) && (!among(a.usersHome, folders) || !within(name, a.usersHome))
}

// isScratch is isTemporary, but for what lies around a workspace that is temporary itself.
func (a *analysis) isScratch(name string) bool {
	around := path.Dir(a.disk.top)
	isRoot := among(around, "/ */tmp */T /dev/shm")
	return a.isTemporary(name) && (!a.forSandbox || within(name, newTemporary)) && !within(a.disk.top, name) && (isRoot || !within(name, around))
}

func (a *analysis) inAnotherRoot(name string) bool {
	return !a.disk.holds(name) && slices.ContainsFunc(a.roots, func(root string) bool { return within(name, slashed(root)) })
}

func (a *analysis) isPrivate(p place) bool {
	return slices.ContainsFunc(p.names(), func(name string) bool {
		if a.disk.holds(name) {
			return a.private.MatchSpelled(native(a.disk.top), a.disk.name(name))
		}
		inOtherCheckout := slices.ContainsFunc(a.roots, func(root string) bool {
			rest, inside := strings.CutPrefix(name, slashed(root)+"/")
			return inside && a.private.MatchSpelled(root, rest)
		})
		return inOtherCheckout || a.private.Match(name[1:]) || hasPart(name, credentials) || strings.HasPrefix(name, "/proc/") && path.Base(name) == "environ"
	})
}

// isSample reports whether a file, by custom, holds the names of secrets and no values.
func isSample(name string) bool { return among(name, "*.example *.sample *.template *.dist") }

// isSoftware reports whether a path outside is part of an installed program or library.
func (a *analysis) isSoftware(name string) bool {
	if within(name, a.home) {
		return among(strings.TrimPrefix(name+"/", a.home+"/"), toolchains)
	}
	return among(name+"/", software) && !among(name+"/", "/usr/local/etc/* /usr/local/var/* /opt/homebrew/etc/* /opt/homebrew/var/* /usr/home/*")
}

// isOutside reports whether meeting a path in the given way leaves the workspace.
func (a *analysis) isOutside(how access, name string) bool {
	return !a.disk.holds(name) && !a.isScratch(name) && name != "/tmp" && (how >= writing || !a.isSoftware(name))
}

// visit notes the effects that come from where a place is.
func (a *analysis) visit(how access, p place) {
	if how == reading {
		a.noteRead(p)
	}
	sample := len(p.links) == 0 && isSample(p.real) && a.disk.holds(p.real)
	if !sample && a.isPrivate(p) {
		a.does(private)
	}
	if a.isOutside(how, p.real) {
		a.does(outside)
	}
	a.guard(how, p)
	if how == removing {
		a.guardAbove(how, p)
	}
	if how < writing || how == making {
		return
	}
	for _, name := range p.names() {
		if a.disk.holds(name) {
			name = a.disk.name(name)
		}
		if hasPart(name, runsByItself) {
			a.does(runsLater)
		}
	}
}

// mention notes the effects of a word that may be a path, for a program that may read it.
func (c *call) mention(w word) {
	p, found := c.named(w)
	if found && (!c.disk.holds(p.real) || c.disk.exists(p.real)) {
		c.visit(reading, p)
	}
}

// mayChange is for a path that is given to a program which may read it or write it.
func (a *analysis) mayChange(p place) {
	if a.isOutside(writing, p.real) {
		a.does(outside)
	}
	before := a.current.effects
	a.visit(writing, p)
	grave := a.current.effects &^ before & (governance | runsLater)
	a.current.effects = before
	// A folder such as .git is mostly named to be left out.
	if grave != 0 && !among(path.Base(p.real), ".git .idea") {
		a.does(unknown)
	}
}

// A Use is what a tool does with a file.
type Use uint8

// The uses.
const (
	Read Use = iota
	Write
	Remove
)

// FileEffects returns the effects of using one path, as a command that did the same would
// have them. It takes from c all but the program and its arguments. The path is absolute or
// from c.Dir, and may start with ~/.
func FileEffects(ctx context.Context, c Command, use Use, name string) ([]statement.Effect, error) {
	a := newAnalysis(ctx, c)
	defer a.disk.close()
	a.current = &record{}

	dir, w := slashed(c.Dir), literal(filepath.ToSlash(name))
	switch {
	case w.in("~ ~/*") && a.home != "":
		w.text = a.home + w.text[1:]
	case w.in("~*"), name == "":
		w = anyText()
	case name == "-":
		w.text = "./-"
	}
	switch use {
	case Read:
		a.does(reads) // even of a device
		a.read(dir, w)
	case Write:
		a.does(writes)
		a.change(writing, dir, w)
	default:
		a.remove(dir, w)
	}
	return a.current.effects.list(), ctx.Err()
}

// remove is for a tool that removes a file or a folder alike.
func (a *analysis) remove(dir string, w word) {
	p, found := a.locate(dir, w)
	if found && a.disk.isFolder(p.real) {
		a.removeTree(dir, w)
	} else {
		a.removeFile(dir, w)
	}
}
