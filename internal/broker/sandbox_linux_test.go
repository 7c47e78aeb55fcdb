package broker_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// These tests run `kgov sandbox` as a person would.

// secret is what no agent may see.
const secret = "s3cr3t-value"

func TestKgovWorksInsideWithNoKey(t *testing.T) {
	u := newUser(t, `permit (principal, action == Action::"report.read", resource);`)
	u.outside(`kgov tray add hello -- echo hello; kgov tray sign hello --yes --key ~/ana`)
	s := u.enter()
	assert.Contains(t, s.do(0, "kgov status"), "ACC-sandbox")
	s.do(0, "kgov request report.read q3 --key ~/gone --db ~/gone.db")
	s.do(0, "kgov check report.read q3")
	assert.Equal(t, "hello\n", s.do(0, "kgov tray run hello"))
	s.do(0, "kgov tray list && kgov tray explain hello && kgov tray run hello --dry-run && kgov check run hello && kgov audit log")

	s.do(0, `mkdir sub; cd sub; echo 'cat; echo "$OUTSIDE_TOKEN" | wc -c' > job.sh`)
	const job = "echo piped | kgov exec --pass-env OUTSIDE_TOKEN -- sh job.sh"
	s.do(75, job)
	assert.Contains(t, s.do(0, "kgov ticket list; kgov ticket show "+u.pending()), "wc -c")
	assert.Contains(t, u.approve(), "Brokered")
	assert.Equal(t, fmt.Sprintln("piped\n"+strconv.Itoa(len(secret)+1)), s.do(0, job))
	s.do(75, job)
	s.do(0, "kgov ticket withdraw "+u.pending())

	s.do(75, job)
	for _, upkeep := range []string{
		"db backup x", "db compact", "db restore x", "audit verify", "audit export", "init", "link ..", "sandbox -- true",
		"ticket approve --yes " + u.pending(), "tray sign hello", "ui",
	} {
		assert.Contains(t, s.do(77, "kgov "+upkeep), "outside the sandbox", upkeep)
	}
	s.do(77, "kgov account list")
	assert.NotContains(t, s.do(0, "env; cat ~/ana; find ~ -type f -exec cat {} +; true"), "PRIVATE KEY")
	assert.NotContains(t, s.do(0, "env"), secret)
	u.outside("kgov audit verify")
}

func TestGitPushesWithCredentialsThatTheAgentNeverSaw(t *testing.T) {
	git := kgovtest.Need(t, "git")
	u := newUser(t, "")
	u.outside(`git config --global user.name Ana; git config --global user.email ana@example.com; git init -q -b main`)
	served := t.TempDir()
	origin := func(args ...string) string {
		command := u.command(`git -C "$0" "$@"`)
		command.Args, command.Env, command.SysProcAttr = append(append(command.Args, served), args...), []string{"PATH=" + filepath.Dir(git)}, nil
		return kgovtest.Capture(t, command).Stdout
	}
	origin("init", "-q", "--bare", "shop.git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ana"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	u.outside(fmt.Sprintf(`git remote add origin %s/shop.git; git config --global credential.helper store; git config --global push.default current
		echo 'http://ana:%s@%s' > ~/.git-credentials`, server.URL, secret, server.Listener.Addr()))

	s := u.enter()
	seen := s.do(0, `echo work > file; git add file; git commit -q -m 'from inside'; cat ~/.git-credentials; git config -l; env`)
	seen += s.do(75, "kgov exec -- git push")
	assert.Empty(t, origin("-C", "shop.git", "branch"))
	assert.Contains(t, u.approve(), "git push")
	seen += s.do(0, "kgov exec -- git push")
	assert.Contains(t, origin("-C", "shop.git", "log", "main"), "from inside")
	assert.NotContains(t, seen+s.do(0, "kgov audit log -f json"), secret)
}

// download is a URL that only the proxy leads to: inside, 127.0.0.2 is the sandbox's own.
func download(t *testing.T) string {
	kgovtest.Need(t, "curl")
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("the package\n")) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String() + "/package"
}

const askForHost = `@approvals("1") permit (principal, action == Action::"net.connect", resource == Resource::"127.0.0.2");`

func TestADownloadOpensATicketAndThenSucceeds(t *testing.T) {
	u, url := newUser(t, askForHost), download(t)
	s := u.enter()
	s.do(7, "curl -sS --noproxy '*' "+url)
	assert.Regexp(t, `connecting to 127.0.0.2:\d+ needs approval: ticket \w+\n  next: an approver runs`, s.do(22, "curl -sS --fail-with-body "+url))
	assert.Contains(t, u.approve(), "for 15 minutes")
	assert.Equal(t, "the package\nthe package\n", s.do(0, "curl -sS "+url+"; curl -sS --proxytunnel "+url))
}

func TestAPermitOnWorkspaceCodeRunsItConfined(t *testing.T) {
	u, url := newUser(t, permitAll+askForHost), download(t)
	u.outside(`echo $OUTSIDE_TOKEN | tee ~/token > .env`)
	s := u.enter()
	s.do(0, `echo 'cat ~/token .env; echo "$OUTSIDE_TOKEN"; touch ~/planted built; kgov status; curl -sS `+url+`' > job.sh; chmod +x job.sh`)
	for _, words := range []string{"sh job.sh", "sh -c '. ./job.sh'", "--run sandbox -- sh job.sh"} {
		output := s.do(0, "kgov exec "+words)
		assert.NotContains(t, output, secret, words)
		assert.NotContains(t, output, "ACC-sandbox", words)
		assert.Contains(t, output, "needs approval", words)
	}
	assert.True(t, u.has("built"))
	assert.False(t, u.has("../planted"))
	u.approve()
	assert.Contains(t, s.do(0, "kgov exec -- sh job.sh"), "the package")
	s.do(75, "kgov exec --run unconfined -- sh job.sh")
}

func TestAnEntryRunsInTheSandbox(t *testing.T) {
	u := newUser(t, "")
	added := u.outside(`echo $OUTSIDE_TOKEN > ~/token; echo 'echo first' > lib.sh; echo 'eval "$(cat lib.sh)"' > test.sh
		kgov tray add test -- sh test.sh; kgov tray sign test --yes --key ~/ana
		kgov tray add slow --timeout 50ms --run sandbox -- sleep 600; kgov tray sign slow --yes --key ~/ana
		kgov tray add voted --approvals 1 --run sandbox --secret OUTSIDE_TOKEN -- sh test.sh; kgov tray sign voted --yes --key ~/ana`)
	assert.Contains(t, added, "so it runs in the sandbox")
	ran := u.outside(`echo 'cat ~/token; cat; echo > .envrc; echo "$OUTSIDE_TOKEN" > got; exit 3' > lib.sh; echo piped | kgov tray run test || echo "exit $?"; cat got`)
	assert.NotContains(t, ran, secret)
	for _, part := range []string{"piped\n", "exit 3", ".envrc (added)"} {
		assert.Contains(t, ran, part)
	}
	assert.Contains(t, u.outside(`kgov tray run slow || echo "exit $?"`), "exit 124")

	// An approved one can write while its requester is held.
	s := u.enter()
	s.do(75, "kgov tray run voted")
	assert.Contains(t, u.approve(), "in the sandbox")
	assert.NotContains(t, s.do(3, "kgov tray run voted"), secret)
	assert.Equal(t, secret+"\n", u.outside("cat got"))
}

// slowJob loads lib.sh only once the person has made ~/go.
const slowJob = `echo 'echo reviewed' > lib.sh; echo 'echo $$ > ~/started; until [ -e ~/go ]; do sleep 0.02; done; eval "$(cat lib.sh)"' > job.sh`

func TestNothingCanBeSwappedDuringARun(t *testing.T) {
	u := newUser(t, "")
	s, other := u.enter(), u.enter()
	s.do(0, slowJob)
	s.do(0, "kgov exec --wait -- sh job.sh > /tmp/out 2>&1 &")
	u.pending()
	u.eventually("the wait has begun", func() bool { return strings.Contains(s.do(0, "cat /tmp/out"), "waiting") })
	assert.True(t, s.canWrite(), "nothing is held while votes are awaited")
	u.approve()
	u.eventually("it runs", func() bool { return u.has("../started") })
	for _, inside := range []*shell{s, other, u.enter()} {
		output, _ := inside.try("echo 'echo swapped' > lib.sh")
		assert.Contains(t, output, "Read-only")
	}
	u.outside("touch ~/go")
	assert.Contains(t, s.do(0, "wait $!; cat /tmp/out"), "reviewed\n")
	assert.True(t, s.canWrite() && other.canWrite())
}

func TestNoOtherCommandSwapsAFileDuringARun(t *testing.T) {
	u := newUser(t, `permit (principal, action == Action::"run", resource) when { context.program == "cp" };`)
	s := u.enter()
	s.do(0, slowJob+"; echo 'echo swapped' > other.sh; cp lib.sh kept.sh")
	s.do(0, "kgov exec -- cp kept.sh lib.sh")
	s.do(0, "kgov exec --wait -- sh job.sh > /tmp/out 2>&1 & job=$!")
	u.approve()
	u.eventually("it runs", func() bool { return u.has("../started") })
	s.do(0, `kgov exec -- cp other.sh lib.sh & kgov exec --run snapshot --output lib.sh -- cp other.sh lib.sh > /dev/null 2>&1 &
		sleep 2`) // for them to do their worst; the test passes without it
	u.outside("touch ~/go")
	assert.Contains(t, s.do(0, "wait $job; wait; cat /tmp/out"), "reviewed\n")
}

func TestAFileThatIsOpenForWritingSpendsNothing(t *testing.T) {
	u := newUser(t, "")
	s := u.enter()
	s.do(0, `echo 'echo reviewed' > job.sh`)
	s.do(75, "kgov exec -- sh job.sh")
	u.approve()
	s.do(0, "exec 7>> job.sh")
	refused := s.do(1, "kgov exec -- sh job.sh")
	assert.Contains(t, refused, "job.sh is open for writing")
	assert.Contains(t, refused, "--run snapshot")

	s.do(75, "kgov exec --run snapshot -- sh job.sh")
	ticket := u.pending()
	u.approve()
	assert.Equal(t, "reviewed\n", s.do(0, "kgov ticket run "+ticket))
	assert.Equal(t, "reviewed\n", s.do(0, "exec 7>&-; kgov exec -- sh job.sh"))
}

func TestASignalReachesTheCommandOutside(t *testing.T) {
	u := newUser(t, `@run("unconfined") `+permitAll)
	s := u.enter()
	s.do(0, `kgov exec -- sh -c 'trap "echo caught; exit 9" TERM; echo started; while :; do sleep 0.02; done' > /tmp/out 2>&1 &`)
	s.do(0, "until grep -q started /tmp/out; do sleep 0.02; done; kill $!")
	s.do(9, "wait $!")
}

func TestWhenKgovIsKilledNothingRemains(t *testing.T) {
	u := newUser(t, `@run("unconfined") `+permitAll)
	s, other := u.enter(), u.enter()
	marker := "600." + strconv.Itoa(s.process.Process.Pid)
	s.do(0, slowJob+"; setsid sleep "+marker+" & kgov exec -- sh job.sh "+marker+" &")
	u.eventually("it runs", func() bool { return u.has("../started") })
	require.GreaterOrEqual(t, marked(marker), 3)
	require.False(t, other.canWrite())
	require.NoError(t, s.process.Process.Kill())
	u.eventually("all has ended, the command outside too", func() bool { return marked(marker) == 0 })
	said, _ := io.ReadAll(other.output)
	assert.Contains(t, string(said), "a kgov that held its workspace was killed")
	u.eventually("the hold is gone", u.enter().canWrite)
	u.outside("kgov audit verify")
}

func TestMCPWorksInside(t *testing.T) {
	u := newUser(t, "")
	s := u.enter()
	// This is the configuration that `agent add` prints, whose files are not inside.
	const call = `(echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}'
		echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
		echo '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"run_command","arguments":{"command":["cat",".env"]}}}'
		until grep -qs '"id":2' /tmp/mcp; do sleep 0.02; done) | env -u KGOV_BROKER timeout 60 kgov mcp -C . --db ~/store.db --key ~/key > /tmp/mcp; cat /tmp/mcp; rm /tmp/mcp`
	u.outside("echo approved-to-read > .env")
	assert.Contains(t, s.do(0, call), `"decision":"needs_approval"`)
	u.approve()
	assert.Contains(t, s.do(0, call), "approved-to-read")
}

func TestAClientHasItsHookInside(t *testing.T) {
	u := newUser(t, "")
	// This client is a shell, and runs its hook as its settings say.
	u.outside(`kgov hook install claude --wait 0s --key ~/ana; mkdir ~/bin; printf '#!/bin/sh\nexec sh\n' > ~/bin/claude; chmod +x ~/bin/claude; echo $OUTSIDE_TOKEN > .env`)
	s := u.start("PATH=~/bin:$PATH exec kgov sandbox -- claude")
	assert.Contains(t, s.do(0, "kgov hook status claude"), "ACC-claude")
	call := func(event, line string) string {
		const payload = `{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":"Bash","tool_input":{"command":%q},"tool_use_id":"c","tool_response":{}}`
		return fmt.Sprintf("echo '"+payload+"' | kgov hook run claude", u.root, event, line)
	}
	s.do(0, call("PreToolUse", "touch file")+" && "+call("PostToolUse", "touch file"))
	assert.Contains(t, u.outside("kgov audit log --kind finish"), "ACC-claude")
	s.do(0, call("PreToolUse", "kgov exec -- git push"))
	assert.Contains(t, s.do(2, call("PreToolUse", "frobnicate")), "kgov ticket approve")
	assert.Contains(t, u.approve(), "in the sandbox")
	s.do(0, call("PreToolUse", "frobnicate"))

	second := u.start("PATH=~/bin:$PATH exec kgov sandbox --agent ACC-two --key ~/ana -- claude")
	assert.Contains(t, second.do(0, "kgov hook status claude"), "ACC-two")
}

func TestACommandsNewPrivateFileIsCovered(t *testing.T) {
	u := newUser(t, "")
	s := u.enter()
	s.do(0, `echo mine > .env.own; echo 'echo "$OUTSIDE_TOKEN" > "$1"' > apply.sh`)
	for file, how := range map[string]string{"here.tfstate": "", "copied.tfstate": "--run snapshot --output copied.tfstate"} {
		apply := "kgov exec --secret OUTSIDE_TOKEN " + how + " -- sh apply.sh " + file
		s.do(75, apply)
		u.approve()
		s.do(0, apply)
		assert.Contains(t, u.outside("cat "+file), secret)
		assert.NotContains(t, s.do(1, "cat "+file), secret)
	}
	assert.Equal(t, "mine\nmore\n", s.do(0, "echo more >> .env.own; cat .env.own"))
}

func TestANewPrivatePatternReachesARunningSandbox(t *testing.T) {
	u := newUser(t, "")
	u.outside("echo $OUTSIDE_TOKEN > early.creds")
	s := u.enter()
	s.do(0, "echo mine > .env.own; cat early.creds")
	u.outside("kgov config add private '*.creds' --key ~/ana")
	u.eventually("the file is covered", func() bool {
		output, _ := s.try("cat early.creds")
		return !strings.Contains(output, secret)
	})
	assert.Equal(t, "mine\n", s.do(0, "cat .env.own"))
}

func TestNobodyInsideWaitsForAStaleTicket(t *testing.T) {
	u := newUser(t, "")
	u.outside("echo $OUTSIDE_TOKEN > .env")
	s := u.enter()
	s.do(75, "echo 'all:' > Makefile; kgov exec -- make")
	s.do(75, "kgov ticket wait --timeout 10ms "+u.pending())
	assert.Contains(t, s.do(77, "echo more >> Makefile; kgov ticket wait "+u.pending()), "Makefile changed")
}

func TestTheMachinesTemporaryFolderIsOutsideToASandbox(t *testing.T) {
	u := newUser(t, "")
	const check = "kgov check -- tee /var/tmp/notes 2>&1"
	assert.Regexp(t, "effects: .*outside", u.enter().do(75, check))
	assert.NotRegexp(t, "effects: .*outside", u.outside("! "+check))
}

func TestFlagsThatWouldDoNothingAreRefused(t *testing.T) {
	u := newUser(t, "")
	assert.Contains(t, u.outside("touch a; ! kgov sandbox --read a -- true 2>&1"), "cannot be shown read-only")
	assert.Contains(t, u.outside(`git init -q . && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
		main=$PWD; git worktree add -q ../linked && cd ../linked && kgov link "$main" && ! kgov sandbox --read "$main/.git/refs" -- true 2>&1`), "cannot be shown read-only")
	assert.Contains(t, u.outside("! kgov sandbox --pass-env A=1 -- true 2>&1"), "--pass-env")
}

func TestTheBrokerStoresNothingThatIsCovered(t *testing.T) {
	u := newUser(t, "")
	u.outside(`mkdir -p .zqk/keystore data; echo $OUTSIDE_TOKEN | tee .zqk/keystore/k > 'data/dev[1].txt'; ln -s 'data/dev[1].txt' .env`)
	s := u.enter()
	s.do(1, "mv .zqk other")
	s.do(1, "mv data other")
	s.do(0, "echo 'cat data/*' > job.sh; echo visible > data/plain.txt")
	s.do(75, `kgov exec --pin "data/*" -- sh job.sh`)
	shown := s.do(0, "kgov ticket show "+u.pending())
	assert.Regexp(t, `dev\[1\]\.txt'? +private: bound by a keyed digest`, shown)
	assert.Contains(t, shown, "visible")
	assert.NotContains(t, shown, secret)
}

// startReplacingACoveredFile starts an approved script that replaces .env and then runs more.
func startReplacingACoveredFile(t *testing.T, more string) (*user, *shell) {
	t.Helper()
	u := newUser(t, "")
	u.outside(`echo V=1 > .env; echo 'sed -i s/1/2/ .env; ` + more + `' > rotate.sh`)
	s := u.enter()
	s.do(75, "kgov exec -- sh rotate.sh")
	u.approve()
	_, err := fmt.Fprintln(s.input, "kgov exec -- sh rotate.sh </dev/null")
	require.NoError(t, err)
	return u, s
}

func TestAnApprovedCommandThatCostsACoverRunsToItsEnd(t *testing.T) {
	u, s := startReplacingACoveredFile(t, "sleep 1; echo restarting; touch restarted")
	said, err := io.ReadAll(s.output)
	require.NoError(t, err)
	assert.Contains(t, string(said), "lost its cover")
	assert.Equal(t, "V=2\n", u.outside("test -e restarted && cat .env"))
}

func TestASignalStopsACommandThatHasOutlivedItsSandbox(t *testing.T) {
	u, s := startReplacingACoveredFile(t, "sleep 600")
	said, err := s.output.ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, said, "waiting for its approved command")
	require.NoError(t, s.process.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(s.output)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "lost its cover")
	assert.Contains(t, u.outside("kgov audit log"), "exit 143")
}
