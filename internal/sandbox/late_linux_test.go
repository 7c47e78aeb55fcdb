package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestWhatIsWrittenUnderAHoldIsCovered(t *testing.T) {
	s := newSite(t)
	s.write("app/.env", secret)
	agent := s.session()
	agent.do("echo mine >.env.own; touch .env.planted; mv app old; mkdir app")
	release := s.hold(s.root)
	written, err := Survey(t.Context(), s.root, s.spec.Private)
	require.NoError(t, err)
	late := s.session()
	files := []string{".env", ".env.planted", "app/.env", "old/.env", "new/credentials/token"}
	for _, file := range files {
		s.write(file, secret)
	}
	s.write("plain", "plain\n")
	require.NoError(t, Cover(t.Context(), s.root, s.spec.Private, written))
	release()
	for _, file := range files {
		assert.NotContains(t, agent.do("cat "+file)+late.do("cat "+file), secret, file)
		assert.False(t, agent.canWrite(file), file)
	}
	assert.Equal(t, "mine\nplain\n", agent.do("cat .env.own plain"))
	assert.True(t, agent.canWrite(".env.own"))

	s.outside("rm app/.env; echo " + secret + " >draft; mv draft .env")
	eventually(t, "the new file is covered", func() bool { return !strings.Contains(agent.do("cat .env"), secret) })
	assert.True(t, agent.canWrite("app/.env"), "a late cover goes with its file, and the sandbox goes on")
}

// underHold has a script run outside as a brokered command would.
func (s *site) underHold(script string, starts func()) {
	release := s.hold(s.root)
	defer release()
	written, err := Survey(s.Context(), s.root, s.spec.Private)
	require.NoError(s, err)
	starts()
	s.outside(script)
	require.NoError(s, Cover(s.Context(), s.root, s.spec.Private, written))
}

func TestAGitConfigThatGainsACredentialIsShownWithoutIt(t *testing.T) {
	s := newSite(t)
	s.initGit()
	agent := s.session()
	const address = "https://ana:" + secret + "@git.test/shop.git"
	s.underHold("git config user.name Ada", func() {})
	s.underHold("git remote add origin "+address+"; git init -q lib; git -C lib remote add origin "+address, func() {})
	s.underHold("git init -q plain", func() {})
	assert.Equal(t, "https://git.test/shop.git\nhttps://git.test/shop.git\n", agent.do("git remote get-url origin; git -C lib remote get-url origin"))
	assert.False(t, agent.canWrite(".git/config"))
	assert.Contains(t, agent.do("git commit --allow-empty -m second"), "second")
	assert.Contains(t, s.read(".git/config"), secret)

	s.underHold("git remote set-url origin https://git.test/new.git; git -C lib config user.email new@example.com", func() {})
	assert.Equal(t, "https://git.test/new.git\nnew@example.com\n", agent.do("git remote get-url origin; git -C lib config user.email"))
	s.underHold("for i in $(seq 20); do git remote rename origin up; git remote rename up origin; done", func() {})
	assert.False(t, agent.canWrite(".git/config"))

	s.outside("cp .git/config ../saved; mv .git/config ../moved; cp ../saved .git/config")
	_, err := agent.Wait()
	require.ErrorIs(t, err, ErrCoverLost, "it is as little to be lost as before it had a cover")
}

func TestTheAgentsOwnRepositoryStaysItsOwn(t *testing.T) {
	s := newSite(t)
	kgovtest.Need(t, "git")
	agent := s.session()
	agent.do("git init -q; git config alias.st status; git config branch.fix-token.merge refs/heads/fix-token")
	s.underHold("true", func() {})
	assert.Equal(t, "status\n", agent.do("git remote add origin /nowhere; git config alias.st"))
}

func TestANewConfigWithACredentialIsCoveredWhoeverMadeIt(t *testing.T) {
	s := newSite(t)
	kgovtest.Need(t, "git")
	agent := s.session()
	agent.do("git init -q")
	s.outside("git remote add origin https://ana:" + secret + "@git.test/shop.git")
	eventually(t, "it is covered", func() bool { return agent.do("date >busy; git remote get-url origin") == "https://git.test/shop.git\n" })
}

func TestSoIsEachKindOfCredential(t *testing.T) {
	for name, write := range map[string]string{
		"a section":  "git config secrets.deploy hush",
		"an include": "git config -f .git/more filter.crypt.clean 'crypt --password hush'; git config include.path more",
		"a comment":  `printf '[user]\n\tname = "a\\\nb" # token hush\n' >> .git/config`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			kgovtest.Need(t, "git")
			agent := s.session()
			agent.do("git init -q; while sleep 0.02; do date > busy; done &")
			s.outside(write)
			eventually(t, "it is covered", func() bool { return !strings.Contains(agent.do("cat .git/config .git/more"), "hush") })
		})
	}
}

func TestAPinnedFolderCanBecomePrivate(t *testing.T) {
	s := newSite(t)
	s.write("config/secrets.yml", secret)
	s.write("config/plain", "plain\n")
	agent := s.session()
	require.NoError(t, Cover(t.Context(), s.root, append(s.spec.Private, "config"), func(string) bool { return true }))
	s.underHold("true", func() {})
	assert.Equal(t, "alive\n", agent.do("cat config/plain 2>/dev/null; echo alive"))
}

func TestATrackedIncludeThatGainsACredentialIsNotShownEmpty(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("git config -f shared.cfg pull.rebase true; git add shared.cfg; git commit -qm shared; git config include.path ../shared.cfg; " +
		"git init -q --bare .git/modules/a/b; git config -f .git/modules/a/b/config include.path local.cfg; touch .git/modules/a/b/local.cfg")
	agent := s.session()
	s.underHold(`for file in shared.cfg .git/modules/a/b/local.cfg; do git config -f $file http.extraheader "Authorization: Bearer `+secret+`"; done`, func() {})
	assert.Contains(t, agent.do("cat shared.cfg"), "Permission denied")
	assert.Empty(t, agent.do("cat .git/modules/a/b/local.cfg"))
}

func TestACredentialIsKeptFromAWorktreeAndOutOfAnInclude(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("git worktree add -q ../linked; git config include.path local.cfg; touch .git/local.cfg")
	main := s.session()
	s.root = filepath.Join(filepath.Dir(s.root), "linked")
	s.spec.Root = s.root
	linked := s.session()
	s.underHold("git config branch.linked.remote https://ana:"+secret+"@git.test/shop.git; "+
		`git config -f "$(git rev-parse --git-common-dir)/local.cfg" http.extraheader "Authorization: Bearer `+secret+`"`, func() {})
	for _, agent := range []*session{main, linked} {
		shown := agent.do("git config --list")
		assert.Contains(t, shown, "branch.linked.remote=https://git.test/shop.git")
		assert.NotContains(t, shown, secret)
	}
}

func TestAWorktreeThatIsAddedLaterIsNotPruned(t *testing.T) {
	s := newSite(t)
	s.initGit()
	agent := s.session()
	s.outside("git worktree add -q ../late")
	eventually(t, "it has its stand-in", func() bool { return !strings.Contains(agent.do("git worktree list"), "prunable") })
	agent.do("git worktree prune")
	s.outside("git -C ../late status; git worktree remove ../late")
	assert.Equal(t, "alive\n", agent.do("echo alive"))
}

func TestASandboxStopsIfItsWorkspaceIsMoved(t *testing.T) {
	s := newSite(t)
	agent := s.session()
	require.NoError(t, os.Rename(s.root, s.root+"-moved"))
	_, err := agent.Wait()
	require.ErrorIs(t, err, ErrCoverLost)
	assert.ErrorContains(t, err, "its workspace was moved")
}

func TestASandboxThatStartsUnderAHoldGetsItsCovers(t *testing.T) {
	s := newSite(t)
	var agent *session
	s.underHold("echo "+secret+" >.env", func() { agent = s.session() })
	assert.NotContains(t, agent.do("cat .env"), secret)
}

func TestWhatIsWrittenOutOfTheSearchsSightIsCovered(t *testing.T) {
	s := newSite(t)
	s.outside("mkdir data config; ln -s data/dev.txt .env")
	agent := s.session()
	agent.do("mkdir -m 300 dark; cd config")
	s.underHold("echo "+secret+" | tee .env dark/.env config/secrets.yml", func() {})
	s.underHold("echo "+secret+" >config/.env", func() {})
	assert.NotContains(t, agent.do("cat ../data/dev.txt ../dark/.env secrets.yml .env"), secret)
	assert.True(t, agent.canWrite("plain"), "a folder that is pinned under a hold is writable after it")
	assert.Contains(t, agent.do("cd ..; "+playing("rename", "config", "other")), "busy")
	patterns, err := AlsoPrivate(s.root)
	require.NoError(t, err)
	assert.True(t, patterns.Match("data/dev.txt"), "the broker must keep it back too")
}

func TestASandboxThatCannotGetItsLateCoversStops(t *testing.T) {
	for cause, script := range map[string]string{"permission denied": "chmod 300 .", "too many open files": playing("starve")} {
		t.Run(cause, func(t *testing.T) {
			s := newSite(t)
			agent := s.session()
			agent.do(script)
			s.write(".env", secret)
			_ = Cover(t.Context(), s.root, s.spec.Private, func(string) bool { return true })
			fmt.Fprintln(agent.input, "cat .env; exit")
			outcome, err := agent.Wait()
			assert.NotZero(t, outcome.Code)
			require.ErrorIs(t, err, ErrCoverLost)
			assert.ErrorContains(t, err, cause)
		})
	}
}

// untilNoticed repeats a script outside until the lookout has asked for covers, and waits for them.
// A look that follows the sandbox's own work only notes what is there.
func (s *site) untilNoticed(script string) {
	requests := make(chan message, 100)
	s.meanwhile = func(agent *session) {
		eventually(s.T, "the lookout notices", func() bool {
			s.outside(script)
			select {
			case request := <-requests:
				for fields := range slices.Chunk(request.args, lateFields) {
					eventually(s.T, "it is mounted", func() bool {
						mounts, _ := os.ReadFile("/proc/" + strconv.Itoa(agent.pid) + "/mountinfo")
						return verb(fields[0]) == doPin || strings.Contains(string(mounts), " "+fields[1]+" ")
					})
				}
				return true
			case <-time.After(3 * lookPause):
				return false
			}
		})
	}
	s.defences.alter = func(step message) []message {
		if step.verb == doCoverMore {
			var kept []string
			for fields := range slices.Chunk(step.args, lateFields) {
				if verb(fields[0]) != s.notLate {
					kept = append(kept, fields...)
				}
			}
			step.args = kept
			requests <- step
		}
		return []message{step}
	}
}

func waysToLateFiles() []wayOut {
	late := func(outside, script string) func(*site) string {
		return func(s *site) string {
			s.write(s.home+"/shown/a/file", "")
			s.spec.Read = []string{s.home + "/shown"}
			s.untilNoticed(outside)
			return script
		}
	}
	uncovered := func(s *site) { s.notLate = doCover }
	return []wayOut{
		{name: "read a private file that is saved later", attempt: late("echo "+secret+" >.env", reads(".env")), weaken: uncovered},
		{name: "move it from its pattern", weaken: func(s *site) { s.notLate = doPin },
			attempt: late("mkdir -p config; echo "+secret+" >config/secrets.yml", playing("rename", "config", "other"))},
		{name: "write to a named pipe that is made later", attempt: late("mkfifo ../new; mv ../new pipe", "test -p pipe"), weaken: uncovered},
		{name: "write to one in a folder that was asked for", attempt: late("test -p ~/shown/a/pipe || mkfifo ~/shown/a/pipe", "test -p ~/shown/a/pipe"), weaken: uncovered},
	}
}

func TestTheLookoutSparesTheProgramsOwnFiles(t *testing.T) {
	s := newSite(t)
	s.untilNoticed("mktemp .env.XXXXXX")
	agent := s.session()
	s.meanwhile(agent)
	agent.do("echo mine >.env") // by the shell itself, with no new process
	s.meanwhile(agent)
	agent.do("mkfifo pipe; cp .env key.pem")
	s.meanwhile(agent)
	assert.Equal(t, "mine\nmine\n", agent.do("test -p pipe && cat .env key.pem"))
}

func TestTheLookoutSparesTheFilesOfAProgramThatHidesItsWrites(t *testing.T) {
	s := newSite(t)
	s.untilNoticed("mktemp .env.XXXXXX")
	agent := s.session()
	// It stands in for the shell, and writes each line to a private file.
	agent.do(s.python(`import ctypes, sys
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) # nobody may trace it
print(end='\1', flush=True)
for line in sys.stdin:
    if not line.startswith('printf'):
        with open('.env', 'a+') as file:
            file.write(line); file.seek(0); print(file.read(), end='\1', flush=True)
`) + "; exit")
	s.meanwhile(agent)
	agent.do("one")
	s.meanwhile(agent)
	assert.Equal(t, "one\ntwo\n", agent.do("two"))
}

func TestACoverFollowsAFolderThatIsMovedBeforeItComes(t *testing.T) {
	s := newSite(t)
	agent := s.session()
	s.write("config/secrets.yml", secret)
	require.NoError(t, Cover(t.Context(), s.root, s.spec.Private, func(string) bool {
		return assert.NoError(t, os.Rename(s.root+"/config", s.root+"/other"))
	}))
	assert.NotContains(t, agent.do("cat other/secrets.yml"), secret)
}

func TestTheLookoutFollowsAFolderThatIsMovedBeforeItsCoverComes(t *testing.T) {
	s := newSite(t)
	var moved atomic.Bool
	s.defences.alter = func(step message) []message {
		if step.verb == doCoverMore && moved.CompareAndSwap(false, true) {
			assert.NoError(t, os.Rename(s.root+"/config", s.root+"/other"))
		}
		return []message{step}
	}
	s.write("config/plain", "")
	agent := s.session()
	eventually(t, "the lookout notices", func() bool {
		_ = os.WriteFile(s.root+"/config/secrets.yml", []byte(secret), 0o600) // until its folder has gone
		return moved.Load()
	})
	eventually(t, "it is covered where it is now", func() bool { return strings.Contains(agent.do("cat other/secrets.yml"), "denied") })
}
