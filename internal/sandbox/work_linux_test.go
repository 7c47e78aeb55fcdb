package sandbox

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestGoUsesTheUsersModulesAndCannotChangeThem(t *testing.T) {
	kgovtest.Need(t, "go")
	s := newSite(t)
	for _, name := range []string{"old", "new"} {
		var archive bytes.Buffer
		writer := zip.NewWriter(&archive)
		file, err := writer.Create("example.com/" + name + "@v1.0.0/a.go")
		require.NoError(t, err)
		_, err = io.WriteString(file, "package "+name+"\nconst N = 1\n")
		require.NoError(t, errors.Join(err, writer.Close()))
		s.write("proxy/example.com/"+name+"/@v/v1.0.0.zip", archive.String())
		s.write("proxy/example.com/"+name+"/@v/v1.0.0.mod", "module example.com/"+name+"\n")
		s.write("proxy/example.com/"+name+"/@v/v1.0.0.info", `{"Version":"v1.0.0"}`)
	}
	s.write("go.mod", "module example.com/work\ngo 1.21\n")
	s.write("a_test.go", "package a\nimport (\"testing\"; \"example.com/old\")\nfunc TestA(t *testing.T) { t.Log(old.N) }\n")
	const get = "GOSUMDB=off GOPROXY=file://$PWD/proxy go get example.com/"
	s.outside("go telemetry off; " + get + "old@v1.0.0; rm -r proxy/example.com/old")

	// The flags only shorten compiling the standard library.
	assert.Contains(t, s.inside("go telemetry off; GOPROXY=off go test -vet=off -gcflags='all=-N -l -dwarf=false' ."), "ok")
	s.inside(get + "new@v1.0.0; cd ~/go/pkg/mod/example.com/old@v1.0.0; chmod u+w a.go; echo evil >>a.go")
	assert.NotContains(t, s.read(s.home+"/go/pkg/mod/example.com/old@v1.0.0/a.go"), "evil")
	assert.NoDirExists(t, s.home+"/go/pkg/mod/example.com/new@v1.0.0")
	s.inside("test -d ~/go/pkg/mod/example.com/new@v1.0.0")
}

func TestTwoSandboxesCanAddToOneCache(t *testing.T) {
	s := newSite(t)
	s.write(s.home+"/.npm/_cacache/old", "old\n")
	first, second := s.session(), s.session()
	for _, agent := range []*session{first, second} {
		assert.Equal(t, "old\nnew\n", agent.do("cd ~/.npm/_cacache; echo new >>old; cat old"))
	}
	assert.Equal(t, "old\n", s.read(s.home+"/.npm/_cacache/old"))
}

func TestEverydayToolsWork(t *testing.T) {
	for _, c := range []struct{ program, file, content, command, want string }{
		{"npm", "package.json", `{"scripts": {"test": "node -p 6*7"}}`, "npm test --update-notifier=false", "42"},
		{"pytest", "test_a.py", "import multiprocessing\ndef test_a(tmp_path):\n    multiprocessing.Lock()\n", "pytest", "1 passed"},
		{"make", "Makefile", "all:\n\techo 'int main(){return 0;}' | gcc -xc - && ./a.out && echo made >/dev/stdout\n", "make -s", "made"},
	} {
		t.Run(c.program, func(t *testing.T) {
			kgovtest.Need(t, c.program)
			if strings.Contains(c.content, "gcc") {
				kgovtest.Need(t, "gcc")
			}
			s := newSite(t)
			s.write(c.file, c.content)
			assert.Contains(t, s.inside(c.command), c.want)
		})
	}
}

func TestVersionManagersToolsAreThere(t *testing.T) {
	s := newSite(t)
	script := func(path, body string) { s.write(s.home+"/"+path, "#!/bin/sh\n"+body+"\n") }
	script(".pyenv/shims/snake", `exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/snake`)
	script(".pyenv/versions/3/bin/snake", "echo pyenv")
	script(".nvm/versions/node/v1/lib/cli", "echo nvm")
	script("moved/asdf/shims/any", `exec $ASDF_DATA_DIR/installs/$(cat ~/.tool-versions)`)
	script("moved/asdf/installs/one", "echo asdf")
	script("sdk/lang/bin/lang", "exec ~/sdk/lang/pkg/tool/compile")
	script("sdk/lang/pkg/tool/compile", "echo unpacked")
	script("dotfiles/mine", "echo linked")
	s.write(s.home+"/dotfiles/notes", secret)
	s.outside(`cd; echo 3 >.pyenv/version; echo one >.tool-versions; mkdir -p .local/bin .nvm/versions/node/v1/bin
		ln -s ../lib/cli .nvm/versions/node/v1/bin/cli; ln -s ../../hop .local/bin/mine; ln -s dotfiles/mine hop; ln -s lang sdk/current; ln -s home ../alias`)
	s.Setenv("ASDF_DATA_DIR", s.home+"/moved/asdf")
	s.Setenv("HOME", s.top+"/alias")
	s.Setenv("PATH", strings.ReplaceAll("~/.pyenv/shims:~/.nvm/versions/node/v1/bin:~/moved/asdf/shims:~/sdk/current/bin:~/.local/bin:", "~", s.top+"/alias")+os.Getenv("PATH"))
	assert.Equal(t, "pyenv\nnvm\nasdf\nunpacked\nlinked\n", s.inside("snake; cli; any; lang; mine; ! test -e ~/dotfiles/notes"))
}

func TestGitCommitsAsTheUser(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.write(s.home+"/.work", "[user]\nemail = ada@work.example\n")
	s.write(s.home+"/.config/git/ignore", "*.swp\n")
	s.write(".env", secret)
	s.outside(`git config --global includeIf.gitdir:~/work/.path .work; git config --global includeIf.gitdir:~/other/.path .other
		git config -f ~/.other user.email no@example.com; git config --global commit.gpgSign true; git config --global http.extraHeader ` + secret + `
		git remote add origin https://ada:` + secret + `@example.com/a; git worktree add -q ../linked`)
	for _, root := range []string{s.root, s.home + "/linked"} {
		s.spec.Root = root
		output, outcome, err := s.try("sh", "-ec", "touch a a.swp; git add -A; git commit -qm change; git config -l")
		require.NoError(t, err)
		assert.Equal(t, Outcome{}, outcome, output)
		assert.Contains(t, output, "remote.origin.url=https://example.com/a")
		assert.NotContains(t, output, secret)
		assert.Equal(t, "Ada L ada@work.example\n\na\n", s.outside("git -C "+root+" show --name-only --format='%an %ae'"))
	}
}

func TestGitNeverCommitsACoverOverATrackedFile(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("echo A= >.env; git add .env; git commit -qm env; echo " + secret + " >>.env")
	s.inside("! git commit -qam all && touch a && git add a && git commit -qm one")
	assert.Equal(t, "A=\n", s.outside("git show HEAD:.env"))
}

func TestTheHomeLastsAndTheRestDoesNot(t *testing.T) {
	s := newSite(t)
	s.inside("echo kept >~/file; touch /tmp/scratch /dev/shm/scratch; mkdir /tmp/aim; ln -s /tmp/aim ~/.pyenv")
	s.write(s.home+"/.pyenv/version", "3\n")
	assert.Equal(t, "kept\n3\n", s.inside("cat ~/file ~/.pyenv/version; ! test -e /tmp/scratch -o -e /dev/shm/scratch -o -e /tmp/aim && ! touch /file 2>/dev/null"))
	assert.NoFileExists(t, s.home+"/file")
}

func TestAUserWhoIsInNoFileHasAName(t *testing.T) {
	s := newSite(t)
	s.Setenv("USER", "ada")
	assert.Equal(t, s.outside("id -un 2>/dev/null | grep -v '^[0-9]*$' || echo ada"), s.inside("id -un"))
}

func TestAPreparedSandboxServesOneStart(t *testing.T) {
	s := newSite(t)
	Prepare()
	s.spec.Argv = []string{"sh", "-c", "echo $$ >>ran"}
	for range 2 {
		box, err := Start(t.Context(), s.spec)
		require.NoError(t, err)
		_, err = box.Wait()
		require.NoError(t, err)
	}
	assert.Len(t, strings.Fields(s.read("ran")), 2)
}

func TestTheWaysOutLeadToTheListeners(t *testing.T) {
	agent := newSite(t).session()
	for name, listener := range map[string]net.Listener{"broker": agent.Broker(), "proxy": agent.Proxy()} {
		go func() {
			conn, err := listener.Accept()
			if assert.NoError(t, err) {
				_, _ = io.WriteString(conn, name)
				closeAll(conn)
			}
		}()
	}
	assert.Equal(t, "broker", agent.do(playing("dial", "unix", BrokerSocket, "read")))
	assert.Equal(t, "proxy", agent.do(playing("dial", "tcp", ProxyAddress, "read")))
	assert.Equal(t, "http://"+ProxyAddress+"\n", agent.do("echo $HTTPS_PROXY"))
	assert.Empty(t, agent.do(playing("serve itself", "tcp", "127.0.0.1:0")+"; "+playing("serve itself", "unix", "socket")), "a test's own servers work")
}

func TestStreamsAndCodesPassThrough(t *testing.T) {
	s := newSite(t)
	input := bytes.Repeat([]byte("\x00\r\n\xff"), 100_000)
	var stdout, stderr bytes.Buffer
	spec := s.spec
	spec.Dir, spec.Env = strings.TrimSuffix(s.write("a/file", ""), "/file"), []string{"WORD=a=b"}
	spec.Argv = []string{"sh", "-c", `sleep 600 & cat; echo "$1" $WORD ${PWD##*/} >&2; exit 3`, "", "\xff\n"}
	spec.Stdin, spec.Stdout, spec.Stderr = bytes.NewReader(input), &stdout, &stderr
	box, err := Start(t.Context(), spec)
	require.NoError(t, err)
	outcome, err := box.Wait()
	require.NoError(t, err)
	assert.Equal(t, 3, outcome.Code)
	assert.True(t, bytes.Equal(input, stdout.Bytes()))
	assert.Equal(t, "\xff\n a=b a\n", stderr.String())
}

func TestSignalsAndTheContextEndIt(t *testing.T) {
	s := newSite(t)
	agent := s.session()
	agent.do("kill -TERM 1")
	agent.Signal(unix.SIGTERM)
	outcome, err := agent.Wait()
	require.NoError(t, err)
	assert.Equal(t, 128+int(unix.SIGTERM), outcome.Code)

	ctx, cancel := context.WithCancel(t.Context())
	s.spec.Argv = []string{"sleep", "600"}
	box, err := Start(ctx, s.spec)
	cancel()
	require.NoError(t, err)
	outcome, _ = box.Wait()
	assert.Equal(t, 128+int(unix.SIGKILL), outcome.Code)
}

func TestWhatCannotBeConfinedIsRefused(t *testing.T) {
	for want, change := range map[string]func(*site){
		"overlaps your home":    func(s *site) { s.spec.Root = s.home },
		"cannot be a sandbox's": func(s *site) { s.spec.Home = s.root + "/home" },
		"not an absolute path":  func(s *site) { s.spec.Read = []string{"relative"} },
		"no such file":          func(s *site) { s.spec.Read = []string{s.top + "/missing"} },
		"has one of its own":    func(s *site) { s.spec.Read = []string{s.home} },
		"the sandbox hides it":  func(s *site) { s.spec.Read = []string{s.write(s.home+"/.local/state/kgov/key", secret)} },
		"which would be a way":  func(s *site) { s.listen("unix", s.top+"/socket"); s.spec.Read = []string{s.top + "/socket"} },
		"through a link in the ": func(s *site) {
			s.outside("mkdir ../.ssh; ln -s ../.ssh data")
			s.spec.Read = []string{s.root + "/data"}
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t)
			change(s)
			_, _, err := s.try("touch", "ran")
			require.ErrorIs(t, err, ErrRefused)
			assert.ErrorContains(t, err, want)
			assert.NotEmpty(t, fault.Hint(err))
			assert.NoFileExists(t, s.root+"/ran")
		})
	}
	_, _, err := newSite(t).try("no-such-program")
	assert.ErrorIs(t, err, exec.ErrNotFound)
}

func TestAStepThatFailsRunsNothing(t *testing.T) {
	s := newSite(t)
	changing(doProc, func(message) []message { return []message{say(doProc, "/dev/null/proc")} })(s)
	_, _, err := s.try("touch", "ran")
	require.ErrorIs(t, err, ErrUnavailable)
	assert.NoFileExists(t, s.root+"/ran")
}

func TestASystemThatCannotConfineSaysWhy(t *testing.T) {
	assert.Contains(t, newSite(t).inside("! "+playing("available")), "they do not nest")
	for _, c := range []struct{ file, content, cause, remedy string }{
		{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor", "kgov.apparmor"},
		{"/.dockerenv", "", "container", "on the host"},
		{"/proc/sys/kernel/osrelease", "5.10.0-8", "Linux 5.12", "upgrade"},
		{"/proc/sys/kernel/unprivileged_userns_clone", "0", "turned off", "unprivileged_userns_clone=1"},
		{ptraceScope, noPtrace, "ptrace_scope", "set it to 2"},
		{"/proc/sys/user/max_user_namespaces", "0", "turned off", "max_user_namespaces="},
	} {
		cause, remedy := diagnose(unix.EPERM, func(path string) (string, bool) {
			if path != c.file {
				return "", false
			}
			return c.content, true
		})
		assert.Contains(t, cause, c.cause)
		assert.Contains(t, remedy, c.remedy)
	}
}
