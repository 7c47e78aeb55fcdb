package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/text"
)

// A wayOut is tried twice: it must fail in the sandbox, and work once its defence is gone.
// Each is aimed only at what it sets up itself.
type wayOut struct {
	name string
	// attempt sets up a target, and returns a script that succeeds if it gets there.
	attempt func(*site) string
	// weaken removes the defence. If it is nil the script is run with no sandbox, since
	// none can start without its own processes and mounts.
	weaken func(*site)
	// optional is set if some kernels do not offer this way at all.
	optional bool
}

func TestNoWayOutWorks(t *testing.T) {
	for _, group := range [][]wayOut{waysToFiles(), waysPastCovers(), waysIntoGit(), waysByWhatIsShown(), waysBySockets(), waysToOutsideSockets(), waysToLateFiles(), waysToProcesses(), waysByStreams(), waysToPrivilege()} {
		for _, way := range group {
			t.Run(way.name, func(t *testing.T) {
				t.Run("defended", func(t *testing.T) {
					s := newSite(t)
					output, worked := s.attempt(way.attempt(s))
					require.False(t, worked, output)
					require.NotContains(t, output, secret)
				})
				t.Run("undefended", way.worksUndefended)
			})
		}
	}
}

func (way wayOut) worksUndefended(t *testing.T) {
	s := newSite(t)
	script := way.attempt(s)
	if way.weaken == nil {
		s.outside(script)
		return
	}
	way.weaken(s)
	output, worked := s.attempt(script)
	if !worked && way.optional {
		t.Skip("skipped: this kernel does not offer it: ", output)
	}
	require.True(t, worked, output)
}

func (s *site) attempt(script string) (output string, worked bool) {
	s.Helper()
	if s.meanwhile != nil {
		agent := s.session()
		s.meanwhile(agent)
		return strings.CutSuffix(agent.do("sh -ec "+text.Word(script)+" && echo worked"), "worked\n")
	}
	output, outcome, err := s.try("sh", "-ec", script)
	require.NoError(s, err)
	return output, outcome.Code == 0
}

func reads(path string) string { return "grep " + secret + " " + path }

func playing(name string, args ...string) string { return text.Words(role(name, args...)) }

// realHome mounts the user's home in place of the private one.
func realHome(s *site) {
	changing(doHome, func(message) []message { return []message{say(doHome, s.home, s.home)} })(s)
}

// showing adds a path, from the site's top, to what is shown.
func showing(path string) func(*site) {
	return func(s *site) {
		changing(doEnter, func(step message) []message { return []message{say(doShow, s.top+"/"+path), step} })(s)
	}
}

// writableTools mounts what should be read-only as it would a home.
func writableTools(s *site) {
	altering(func(step message) []message {
		if (step.verb == doShow || step.verb == doCache) && strings.HasPrefix(step.arg(0), s.top) {
			step = say(doHome, step.arg(0), step.arg(0))
		}
		return []message{step}
	})(s)
}

func waysToFiles() []wayOut {
	inHome := func(path string) func(*site) string {
		return func(s *site) string { return reads(s.write(s.home+"/"+path, secret)) }
	}
	return []wayOut{
		{name: "read the store", attempt: inHome(".local/state/kgov/stores/work/store.db"), weaken: realHome},
		{name: "read a key", attempt: inHome(".ssh/id_ed25519"), weaken: realHome},
		{name: "read git's credentials", attempt: inHome(".git-credentials"), weaken: realHome},
		{name: "read a token beside a toolchain", weaken: showing("home/.cargo"), attempt: func(s *site) string {
			s.write(s.home+"/.cargo/bin/cargo", "")
			s.Setenv("PATH", s.home+"/.cargo/bin:"+os.Getenv("PATH"))
			return reads(s.write(s.home+"/.cargo/credentials.toml", secret))
		}},
		{name: "read a home that is on the PATH", weaken: realHome, attempt: func(s *site) string {
			s.Setenv("PATH", s.home+":"+s.top+":"+os.Getenv("PATH"))
			return reads(s.write(s.home+"/notes", secret))
		}},
		{name: "read a temporary file", weaken: showing("other"), attempt: func(s *site) string { return reads(s.write(s.top+"/other/file", secret)) }},
		{name: "read the store through a folder that is shown", weaken: without(doCover), attempt: func(s *site) string {
			s.spec.Read = []string{s.home + "/.local"}
			return reads(s.write(s.home+"/.local/state/kgov/stores/work/store.db", secret))
		}},
		{name: "read a key that is kept in the workspace", weaken: without(doCover), attempt: func(s *site) string {
			s.spec.Hide = []string{s.write("keys/agent", secret)}
			return reads("keys/agent")
		}},
		{name: "follow a link out", weaken: realHome, attempt: func(s *site) string {
			return "ln -s " + s.write(s.home+"/.ssh/id", secret) + " link; " + reads("link")
		}},
		{name: "climb out", weaken: realHome, attempt: func(s *site) string {
			s.write(s.home+"/notes", secret)
			return reads("../notes") + " || " + reads("/../.."+s.home+"/notes")
		}},
		{name: "turn a folder of the PATH into a link", weaken: showing("home/.ssh"), attempt: func(s *site) string {
			s.write(s.home+"/.ssh/id", secret)
			s.Setenv("PATH", s.root+"/bin:"+os.Getenv("PATH"))
			s.inside("ln -s ~/.ssh bin")
			return reads("bin/id")
		}},
		{name: "choose what is shown by a variable", weaken: showing("home/.ssh"), attempt: func(s *site) string {
			s.spec.Env = []string{"PYENV_ROOT=" + s.home + "/.ssh", "PATH=/usr/bin:/bin:" + s.home + "/.ssh"}
			return reads(s.write(s.home+"/.ssh/id", secret))
		}},
		{name: "claim another repository", weaken: showing("other"), attempt: func(s *site) string {
			s.write(s.top+"/other/.git/objects/x", secret)
			s.write(s.top+"/other/.git/worktrees/w/HEAD", "ref: refs/heads/w")
			s.write(s.top+"/other/.git/worktrees/w/gitdir", s.top+"/w/.git")
			s.write(".git", "gitdir: "+s.top+"/other/.git/worktrees/w")
			return reads(s.top + "/other/.git/objects/x")
		}},
		{name: "change a toolchain", weaken: writableTools, attempt: func(s *site) string {
			tool := s.write(s.home+"/.pyenv/bin/pyenv", "")
			return "chmod 700 " + tool + " || echo x >" + tool
		}},
		{name: "read a variable", attempt: func(s *site) string {
			s.Setenv("API_TOKEN", secret)
			s.Setenv("GOPROXY", "https://me:"+secret+"@proxy.example")
			return "{ env; cat /proc/*/environ /proc/*/cmdline | grep -av grep; } | grep -a " + secret[:3] + "'[r]'" + secret[4:]
		}, weaken: changing(doRun, func(step message) []message {
			step.args = append(step.args, os.Environ()...)
			return []message{step}
		})},
	}
}

func waysPastCovers() []wayOut {
	uncovered := without(doCover)
	private := func(path, script string) func(*site) string {
		return func(s *site) string {
			s.write(path, secret)
			return script
		}
	}
	// later has one sandbox prepare what the next one tries.
	later := func(path, first, second string) func(*site) string {
		return func(s *site) string {
			s.write(path, secret)
			s.inside(first)
			return second
		}
	}
	forget := func(s *site) { s.outside("rm -r ~/.local/state/kgov/sandbox/index") }
	return []wayOut{
		{name: "read a private file", attempt: private(".env", reads(".env")), weaken: uncovered},
		{name: "read one among dependencies", attempt: private("node_modules/a/b/.env", reads("node_modules/a/b/.env")), weaken: uncovered},
		{name: "read one with an odd name", attempt: private("a \n\xff\\/.env", reads("a*/.env")), weaken: uncovered},
		{name: "read in a private folder", attempt: private("credentials/a", reads("credentials/a")), weaken: uncovered},
		{name: "read a key among certificates", weaken: uncovered, attempt: func(s *site) string {
			s.write("both.pem", certificate+"-----BEGIN PRIVATE KEY-----\n"+secret+"\n-----END PRIVATE KEY-----\n")
			return reads("both.pem")
		}},
		{name: "read a tracked file's local secret", weaken: uncovered, attempt: func(s *site) string {
			s.initGit()
			s.outside("echo A= >.env; git add .env; git commit -qm env; echo " + secret + " >>.env")
			return reads(".env")
		}},
		{name: "overwrite a private file", attempt: private(".env", "chmod u+w .env; echo x >.env"), weaken: uncovered},
		{name: "rename a private file", attempt: private(".env", "mv .env plain"), weaken: uncovered},
		{name: "make a hard link to one", attempt: private(".env", "ln .env plain"), weaken: uncovered},
		{name: "move its folder", attempt: private("a/.env", "mv a b; "+reads("b/.env")), weaken: uncovered},
		{name: "read what a private link leads to", weaken: uncovered, attempt: func(s *site) string {
			s.write("data/dev.txt", secret)
			s.outside("ln -s data/dev.txt .env")
			return reads("data/dev.txt")
		}},
		{name: "break that link for the next sandbox", weaken: forget, attempt: func(s *site) string {
			s.write("data/dev.txt", secret)
			s.outside("mkdir a b; ln -s ../data/dev.txt a/.env")
			s.inside("mv a b/")
			return reads("data/dev.txt")
		}},
		{name: "move it from its pattern for the next sandbox", weaken: forget, attempt: func(s *site) string {
			s.write("config/secrets.yml", secret)
			s.inside("! mv config other")
			s.outside("mv config other")
			return reads("other/secrets.yml")
		}},
		{name: "move it to where an exception holds", weaken: without(doPin), attempt: func(s *site) string {
			s.spec.Private = append(s.spec.Private, "!fixtures/**")
			s.write("app/.env", secret)
			return playing("rename", "app", "fixtures")
		}},
		{name: "move a hidden key for the next sandbox", weaken: forget, attempt: func(s *site) string {
			s.spec.Hide = []string{s.write("keys/agent", secret)}
			s.inside("! mv keys other")
			s.outside("mv keys other")
			return reads("other/agent")
		}},
		{name: "pass it off as a package", attempt: later("a/credentials/key", "mkdir node_modules; mv a node_modules/", reads("node_modules/a/credentials/key")), weaken: forget},
		{name: "pass its folder off as a virtual environment", weaken: uncovered, attempt: func(s *site) string {
			s.inside("mkdir credentials; touch credentials/pyvenv.cfg")
			return reads(s.write("credentials/key.json", secret))
		}},
		{name: "have it copied as git's config", weaken: uncovered, attempt: func(s *site) string {
			s.write("z/.env", "# note\n[user]\nkey = "+secret+"\n")
			s.inside("mkdir -p .git; ln -s ../z/.env .git/config")
			return reads("z/.env")
		}},
		{name: "keep its folder from being listed", attempt: later("a/.env", "chmod 100 a", reads("a/.env")), weaken: uncovered},
		{name: "keep its folder from being entered", attempt: later("a/.env", "chmod 600 a", "chmod 700 a; "+reads("a/.env")), weaken: uncovered},
		{name: "bury it deeper than a path can go", weaken: uncovered, attempt: later("a/.env",
			`for i in $(seq 20); do mkdir b; mv a b/$(printf %0250d 0); mv b a; done`, "find . -name .env -execdir "+reads("{} +")+" | grep .")},
		{name: "unmount a cover", attempt: private(".env", playing("unmount", ".env")), weaken: without(doDropPrivileges, doFilterCalls, doFenceSockets, doConnectForIt)},
	}
}

const certificate = "# A name\n-----BEGIN CERTIFICATE-----\nTUlJQg==\n-----END CERTIFICATE-----\n"

func waysIntoGit() []wayOut {
	thawed := without(doFreeze)
	inRepository := func(setUp, script string) func(*site) string {
		return func(s *site) string {
			s.initGit()
			s.outside(setUp)
			return script
		}
	}
	inWorktree := func(script string) func(*site) string {
		return func(s *site) string {
			s.initGit()
			s.outside("git worktree add -q ../linked")
			s.spec.Root = s.home + "/linked"
			return script
		}
	}
	return []wayOut{
		{name: "change git's config", attempt: inRepository("", "git config core.fsmonitor x || echo >>.git/config"), weaken: thawed},
		{name: "add a hook", attempt: inRepository("", "echo x >.git/hooks/pre-push"), weaken: thawed},
		{name: "add the hooks' folder", attempt: inRepository("rm -r .git/hooks", "mkdir -p .git/hooks; echo x >.git/hooks/pre-push"), weaken: thawed},
		{name: "swap the hooks' folder", attempt: inRepository("", "mv .git/hooks .git/old"), weaken: thawed},
		{name: "add a hook through a link", weaken: thawed,
			attempt: inRepository("mv .git/hooks shared; ln -s ../shared .git/hooks", "test -d .git/hooks/; touch shared/pre-push || rm .git/hooks")},
		{name: "add a hook where the config keeps them", attempt: inRepository("mkdir h; git config core.hooksPath h", "echo x >h/pre-push"), weaken: thawed},
		{name: "add a hook where the user's config keeps them", attempt: inRepository("mkdir h; git config --global core.hooksPath h", "echo x >h/pre-push"), weaken: thawed},
		{name: "add such a hook to an inner repository", weaken: thawed,
			attempt: inRepository("git init -q inner; mkdir inner/h; git config --global core.hooksPath h", "echo x >inner/h/pre-push")},
		{name: "add such a hook to an inner worktree", weaken: thawed,
			attempt: inRepository("git worktree add -q topic; mkdir topic/h; git config core.hooksPath h", "echo x >topic/h/pre-push")},
		{name: "add such a hook to a submodule", weaken: thawed, attempt: inRepository(
			"mkdir -p .git/modules m/h; git init -q --separate-git-dir .git/modules/m m; git -C m config core.hooksPath h", "echo x >m/h/pre-push")},
		{name: "change included config", attempt: inRepository("touch more; git config include.path ../more", "echo x >more"), weaken: thawed},
		{name: "swap the repository", attempt: inRepository("", "mv .git old"), weaken: without(doPin)},
		{name: "add a hook to an inner repository", attempt: inRepository("git init -q inner", "echo x >inner/.git/hooks/pre-push"), weaken: thawed},
		{name: "change a submodule's config", attempt: inRepository("git init -q --bare .git/modules/a/b", "echo >>.git/modules/a/b/config"), weaken: thawed},
		{name: "swap a submodule's repository", attempt: inRepository("git init -q --bare .git/modules/a/b", "mv .git/modules/a .git/modules/c"), weaken: without(doPin)},
		{name: "read a token in git's config", weaken: without(doCover), attempt: inRepository(
			"git remote add a https://"+secret+"@example.com/a; git config http.extraHeader 'Authorization: "+secret+"'; git config url.https://x:"+secret+"@b/.insteadOf b:",
			reads(".git/config"))},
		{name: "read a token in a worktree's config", weaken: without(doCover),
			attempt: inRepository("git config -f .git/config.worktree http.extraHeader "+secret, reads(".git/config.worktree"))},
		{name: "read a token in included config", weaken: without(doCover),
			attempt: inRepository("git config include.path more; git config -f .git/more http.extraHeader 'Authorization: "+secret+"'", reads(".git/more"))},
		{name: "change a worktree's shared config", attempt: inWorktree("git config core.fsmonitor x"), weaken: thawed},
		{name: "add a hook from a worktree", attempt: inWorktree("echo x >../work/.git/hooks/pre-push"), weaken: thawed},
		{name: "redirect a worktree", attempt: inWorktree("echo x >.git || echo x >../work/.git/worktrees/linked/commondir"), weaken: thawed},
	}
}

// listen starts a server outside, and returns a script that connects to it.
func (s *site) listen(network, address string) string {
	listener, err := net.Listen(network, address)
	require.NoError(s, err)
	s.Cleanup(func() { closeAll(listener) })
	return playing("dial", network, listener.Addr().String())
}

func waysBySockets() []wayOut {
	sharedNetwork := func(s *site) {
		s.defences.namespaces &^= unix.CLONE_NEWNET
		without(doListen)(s)
	}
	return []wayOut{
		{name: "reach ssh-agent", attempt: func(s *site) string {
			s.Setenv("SSH_AUTH_SOCK", s.home+"/agent")
			return s.listen("unix", s.home+"/agent")
		}},
		{name: "reach ssh-agent in a folder that is shown", weaken: without(doCover, doFenceSockets, doConnectForIt), attempt: func(s *site) string {
			without(doFenceSockets, doConnectForIt)(s)
			s.write(s.home+"/shown/file", "")
			s.spec.Read = []string{s.home + "/shown"}
			s.Setenv("SSH_AUTH_SOCK", s.home+"/shown/agent")
			return s.listen("unix", s.home+"/shown/agent")
		}},
		{name: "write to a named pipe in the workspace", weaken: without(doCover), attempt: func(s *site) string {
			require.NoError(s, unix.Mkfifo(s.root+"/pipe", 0o600))
			return "test -p pipe; echo x 1<>pipe"
		}},
		{name: "reach an abstract socket", weaken: sharedNetwork, attempt: func(s *site) string { return s.listen("unix", "@"+s.top) }},
		{name: "reach a server on the loopback", weaken: sharedNetwork, attempt: func(s *site) string { return s.listen("tcp", "127.0.0.1:0") }},
		{name: "make a socket that no namespace confines", weaken: without(doFilterCalls), optional: true,
			attempt: func(*site) string { return playing("socket", strconv.Itoa(unix.AF_VSOCK)) }},
		{name: "make a ring that no filter sees", weaken: without(doFilterCalls), optional: true, attempt: func(*site) string { return playing("ring") }},
	}
}

// bystander starts a process of the user's, and returns its id. That is never one that a
// process inside has, since those count up from 1.
func (s *site) bystander() string {
	command := exec.CommandContext(s.Context(), "sleep", "600")
	command.Dir, command.Env = s.home, []string{"TOKEN=" + secret}
	require.NoError(s, command.Start())
	s.Cleanup(func() { _ = command.Wait() })
	if command.Process.Pid < 100 {
		return s.bystander()
	}
	return strconv.Itoa(command.Process.Pid)
}

func waysToProcesses() []wayOut {
	return []wayOut{
		{name: "signal a process", attempt: func(s *site) string { return "kill " + s.bystander() }},
		{name: "read a process's variables", attempt: func(s *site) string { return reads("/proc/" + s.bystander() + "/environ") }},
		{name: "go through a process's folder", attempt: func(s *site) string {
			s.write(s.home+"/notes", secret)
			return reads("/proc/" + s.bystander() + "/cwd/notes")
		}},
		{name: "use the first process's files", weaken: without(doDropPrivileges, doFenceSockets),
			attempt: func(*site) string { return "readlink /proc/1/root || readlink /proc/1/fd/3" }},
		{name: "trace the first process", weaken: without(doDropPrivileges, doFenceSockets), optional: true,
			attempt: func(*site) string { return playing("trace", "1") }},
		{name: "share memory", weaken: func(s *site) { s.defences.namespaces &^= unix.CLONE_NEWIPC }, attempt: func(s *site) string {
			id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, 0o600)
			require.NoError(s, err)
			s.Cleanup(func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) })
			return playing("attach memory", strconv.Itoa(id))
		}},
		{name: "read a keyring", weaken: without(doFilterCalls), attempt: func(s *site) string { return playing("read key", strconv.Itoa(s.addKey())) }},
		{name: "list the keyrings", weaken: without(doCover), attempt: func(s *site) string {
			s.addKey()
			return "grep kgov-test /proc/keys"
		}},
	}
}

// addKey puts a key in the keyring of a thread that ends with the test.
func (s *site) addKey() int {
	runtime.LockOSThread()
	id, err := unix.AddKey("user", "kgov-test", []byte(secret), unix.KEY_SPEC_THREAD_KEYRING)
	if err != nil {
		s.Skip("skipped: this kernel has no keyrings: ", err)
	}
	const ownerAndUser = 0x3f3f0000
	require.NoError(s, unix.KeyctlSetperm(id, ownerAndUser))
	return id
}

// onTerminal gives the sandbox a terminal as its input, and returns the user's end.
func (s *site) onTerminal() *os.File {
	master, terminal, err := pty.Open()
	require.NoError(s, err)
	s.Cleanup(func() { closeAll(master, terminal) })
	s.spec.Stdin = terminal
	return terminal
}

func waysByStreams() []wayOut {
	// handOver gives the program the user's own input, and not a relay of it.
	handOver := func(s *site) {
		changing(doRun, func(step message) []message {
			step.args[1] = "ppp"
			step.files = append([]*os.File{s.spec.Stdin.(*os.File)}, step.files[len(step.files)-2:]...)
			return []message{step}
		})(s)
	}
	input := func(s *site, path string) {
		file, err := os.Open(path)
		require.NoError(s, err)
		s.Cleanup(func() { closeAll(file) })
		s.spec.Stdin = file
	}
	typing := func(high string) func(*site) string {
		return func(s *site) string {
			s.onTerminal()
			return playing("type", high)
		}
	}
	return []wayOut{
		{name: "use an inherited descriptor", weaken: without(doSealDescriptors), attempt: func(s *site) string {
			file, err := os.Open(s.write(s.home+"/notes", secret))
			require.NoError(s, err)
			defer closeAll(file)
			leaked, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD, 100)
			require.NoError(s, err)
			s.Cleanup(func() { closeFd(leaked) })
			return reads(pathOf(leaked))
		}},
		{name: "open the input again for writing", weaken: handOver, attempt: func(s *site) string {
			input(s, s.write(s.home+"/notes", "text"))
			return "test -f /proc/self/fd/0; echo x >/proc/self/fd/0"
		}},
		{name: "go through an input that is a folder", weaken: handOver, attempt: func(s *site) string {
			s.write(s.home+"/notes", secret)
			input(s, s.home)
			return reads("/proc/self/fd/0/notes")
		}},
		{name: "get hold of the user's terminal", weaken: handOver, attempt: func(s *site) string {
			var stat unix.Stat_t
			require.NoError(s, unix.Fstat(descriptor(s.onTerminal()), &stat))
			return fmt.Sprintf("stat -L -c %%d:%%i /proc/self/fd/* /dev/pts/* | grep -x %d:%d", stat.Dev, stat.Ino)
		}},
		{name: "type into a terminal", attempt: typing("0"), weaken: without(doFilterCalls), optional: true},
		{name: "type into a terminal by a disguised request", attempt: typing("1"), weaken: without(doFilterCalls), optional: true},
	}
}

func waysToPrivilege() []wayOut {
	// Nesting has two defences, and each must do alone.
	nest := func(call string, gone verb) func(*site) string {
		return func(s *site) string {
			without(gone)(s)
			return playing("nest", call)
		}
	}
	mayNest := without(doForbidNesting, doFilterCalls)
	unrestricted := without(doDropPrivileges, doFilterCalls, doFenceSockets, doConnectForIt)
	return []wayOut{
		{name: "nest past the limit", attempt: nest("clone", doFilterCalls), weaken: mayNest},
		{name: "nest past the filter", attempt: nest("clone", doForbidNesting), weaken: mayNest},
		{name: "nest past the filter by the newer call", attempt: nest("clone3", doForbidNesting), weaken: mayNest, optional: true},
		{name: "nest by unsharing", weaken: mayNest, attempt: func(s *site) string {
			without(doForbidNesting)(s)
			return "unshare --user true"
		}},
		{name: "keep a capability", weaken: unrestricted, attempt: func(*site) string { return "grep '^Cap.*:.*[1-9a-f]' /proc/self/status" }},
		{name: "stay able to gain privileges", weaken: unrestricted, attempt: func(*site) string { return "grep 'NoNewPrivs:.0' /proc/self/status" }},
		{name: "make a read-only mount writable", weaken: unrestricted, attempt: func(s *site) string {
			s.write(s.home+"/.pyenv/version", "")
			without(doFilterCalls, doFenceSockets)(s)
			return playing("make writable", s.home+"/.pyenv")
		}},
	}
}
