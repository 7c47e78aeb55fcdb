package sandbox

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func waysByWhatIsShown() []wayOut {
	uncovered := without(doCover)
	stray := func(path, content string) func(*site) string {
		return func(s *site) string {
			s.Setenv("PATH", s.home+"/scripts:"+os.Getenv("PATH"))
			return reads(s.write(s.home+"/"+path, content))
		}
	}
	// elsewhere has a sandbox of another workspace prepare what this one tries.
	elsewhere := func(s *site, script string) {
		s.spec.Root = s.home + "/other"
		require.NoError(s, os.MkdirAll(s.spec.Root, 0o755))
		s.inside(script)
		s.spec.Root = s.root
	}
	forget := func(s *site) { s.outside("rm ~/.local/state/kgov/sandbox/written") }
	return []wayOut{
		{name: "read a private file on the PATH", attempt: stray("scripts/.env", secret), weaken: uncovered},
		{name: "read a remote's token on the PATH", attempt: stray("scripts/.git/config", "url = https://"+secret+"@example.com/a"), weaken: uncovered},
		{name: "read npm's token in an installed version", attempt: stray(".nvm/versions/node/v1/etc/npmrc", "//example.com/:_authToken="+secret), weaken: uncovered},
		{name: "read pip's login in an installed version", attempt: stray(".pyenv/versions/3/pip.conf", "index-url = https://a:"+secret+"@example.com"), weaken: uncovered},
		{name: "read a token in a plugin's remote", attempt: stray(".asdf/plugins/own/.git/config", "url = https://"+secret+"@example.com/a"), weaken: uncovered},
		{name: "read a token beside pnpm's packages", attempt: stray(".local/share/pnpm/global/5/.env", secret), weaken: uncovered},
		{name: "read what an environment exports", attempt: stray(".cache/pypoetry/virtualenvs/a/bin/activate", "export API_KEY="+secret), weaken: uncovered},
		{name: "read a channel's token in conda's history", attempt: stray(".pyenv/versions/conda/conda-meta/history", "-c https://example.com/t/"+secret), weaken: uncovered},
		{name: "read the variables in opam's log", attempt: stray(".opam/log/a.env", secret), weaken: uncovered},
		{name: "read Maven's password", attempt: stray(".sdkman/candidates/maven/3/conf/settings.xml", "<!-- a --><password>"+secret+"</password>"), weaken: uncovered},
		{name: "read a browser's cookies", attempt: stray(".cache/ms-playwright/mcp-chromium-1a/Default/Cookies", secret), weaken: showing("home/.cache")},
		{name: "write to a named pipe in a folder that was asked for", weaken: uncovered, attempt: func(s *site) string {
			s.write(s.home+"/shown/a/file", "")
			s.spec.Read = []string{s.home + "/shown"}
			require.NoError(s, unix.Mkfifo(s.home+"/shown/a/pipe", 0o600))
			return "test -p ~/shown/a/pipe"
		}},
		{name: "turn a folder of the PATH into a link from another workspace", weaken: forget, attempt: func(s *site) string {
			s.Setenv("PATH", s.home+"/other/bin:"+os.Getenv("PATH"))
			elsewhere(s, "ln -s ~/papers bin")
			return reads(s.write(s.home+"/papers/notes", secret))
		}},
		{name: "choose what is shown by Go's settings among dotfiles", weaken: forget, attempt: func(s *site) string {
			s.Setenv("XDG_CONFIG_HOME", s.home+"/other")
			elsewhere(s, "mkdir go; echo GOROOT=$HOME/papers >go/env")
			return reads(s.write(s.home+"/papers/notes", secret))
		}},
		{name: "name a file as git's list of ignored ones", weaken: forget, attempt: func(s *site) string {
			s.Setenv("XDG_CONFIG_HOME", s.home+"/other")
			elsewhere(s, `mkdir git; printf '[core]\nexcludesFile = ~/notes\n' >git/config`)
			s.write(s.home+"/notes", secret)
			return reads(gitIgnoreFile)
		}},
	}
}

func TestWhatIsAskedForOrHoldsNoCredentialIsShown(t *testing.T) {
	s := newSite(t)
	s.inside("mkdir .venv; echo venv >.venv/tool")
	s.spec.Read = []string{s.root + "/.venv", s.home + "/data"}
	s.spec.Root = s.home + "/other"
	s.write(s.spec.Root+"/file", "")
	s.write(s.home+"/data/.env", "asked\n")
	s.write(s.home+"/.pyenv/versions/3/pip.conf", "index-url = https://example.com\n")
	s.write(s.home+"/.sdkman/candidates/maven/3/conf/settings.xml", "<!-- <password/> -->")
	s.write(s.home+"/.cache/ms-playwright/chromium_headless_shell-1200/shell", "")
	s.inside("grep password ~/.sdkman/candidates/maven/3/conf/settings.xml; test -f ~/.cache/ms-playwright/chromium*/shell")
	assert.Equal(t, "venv\nasked\nindex-url = https://example.com\n", s.inside("cat ../work/.venv/tool ~/data/.env ~/.pyenv/versions/3/pip.conf"))
}
