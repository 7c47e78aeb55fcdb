package broker_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// marked counts the processes that have a word among their arguments.
func marked(word string) (n int) {
	lines, _ := filepath.Glob("/proc/*/cmdline")
	for _, path := range lines {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), "\x00"+word+"\x00") {
			n++
		}
	}
	return n
}

// Each of these steps would source lib.sh, outside, after the agent has had its turn to write it.
func TestNothingThatACommandStartedOutlivesItsHold(t *testing.T) {
	const untilStarted = "until test -e ../started; do sleep 0.02; done"
	agent := func(line string) func(*shell) {
		return func(s *shell) { s.try(line + "; wait $!") }
	}
	kill := func(s *shell) { require.NoError(s, s.process.Process.Kill()) }
	for name, c := range map[string]struct {
		job string
		end func(*shell)
	}{
		"it ends by itself":                 {"sh step.sh $1 & " + untilStarted, agent("true")},
		"a step ignores the signal":         {"(trap '' TERM; sh step.sh $1) & wait", agent("kill $!")},
		"a step has a group of its own":     {"timeout 60 sh step.sh $1; true", agent("kill -9 $!")},
		"a step has its own session":        {"setsid -w sh step.sh $1; true", agent("kill $!")},
		"kgov is killed":                    {"sh step.sh $1; true", kill},
		"kgov is killed as groups are made": {`timeout 60 sh -c 'for i in $(seq 40); do timeout 60 sh step.sh $0 & sleep 0.005; done; wait' $1; true`, kill},
		"kgov is killed, in other group":    {"timeout 60 sh step.sh $1; true", kill},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, "")
			s := u.enter()
			marker := "step-" + strconv.Itoa(s.process.Process.Pid)
			s.do(0, `echo 'touch ../started; until test -e ../go; do sleep 0.02; done; . ./lib.sh' > step.sh; echo true > lib.sh`)
			s.do(0, "cat > job.sh <<'END'\n"+c.job+"\nEND")
			s.do(0, "kgov exec --wait -- sh job.sh "+marker+" > /tmp/out 2>&1 &")
			u.approve()
			u.eventually("it runs", func() bool { return u.has("../started") })
			c.end(s)
			u.eventually("the hold is gone", func() bool {
				return kgovtest.Capture(u, u.command(`kgov sandbox -- sh -c 'echo touch ../swapped > lib.sh'`)).Code == 0
			})
			u.outside("touch ~/go")
			u.eventually("all has ended", func() bool { return marked(marker) == 0 })
			assert.False(t, u.has("../swapped"))
		})
	}
}

func TestWhatIsLeftRunningIsAskedToStopAndItsCallerIsTold(t *testing.T) {
	u := newUser(t, `@run("unconfined") `+permitAll)
	s := u.enter()
	s.do(0, `echo 'trap "touch ../tidied; exit" TERM; touch ../started; while :; do sleep 0.02; done' > server.sh`)
	s.do(0, `echo 'sh server.sh >/dev/null 2>&1 & until test -e ../started; do sleep 0.02; done' > start.sh`)
	s.do(0, `echo '(sleep 0.3; touch ../finished) >/dev/null 2>&1 &' > brief.sh`)
	assert.Contains(t, s.do(0, "kgov exec -- sh start.sh"), "has left running")
	assert.True(t, u.has("../tidied"))
	assert.Empty(t, s.do(0, "kgov exec -- sh brief.sh"))
	assert.True(t, u.has("../finished"))
}

func TestACommandThatOnlyLooksForFilesIsHeldToo(t *testing.T) {
	u := newUser(t, permitAll)
	s := u.enter()
	s.do(0, "mkdir sub")
	for line, held := range map[string]bool{
		"echo *.tgz": true, "echo sub/*": true, "cd sub; pwd -P": true, "test -e sub/new": true, "rev -": true, "echo sub/../new": false, "echo plain": false,
	} {
		s.do(0, `: > /tmp/out; kgov exec -- sh -c 'echo up; sleep 60; `+line+`' > /tmp/out 2>&1 & until test -s /tmp/out; do sleep 0.02; done`)
		assert.Equal(t, held, !s.canWrite(), line)
		s.do(143, "kill $!; wait $!")
	}
}

func TestGitTidiesUpBeforeTheHoldEnds(t *testing.T) {
	kgovtest.Need(t, "git")
	u := newUser(t, permitAll)
	u.outside(`git config --global user.name Ana; git config --global user.email ana@example.com; git config --global gc.autoPackLimit 1; git init -q
		for n in 1 2; do echo $n > file; git add file; git -c maintenance.auto=false commit -qm $n; git repack -q; done`)
	assert.Contains(t, u.enter().do(0, "kgov exec -- git commit --allow-empty -m third"), "Auto packing the repository for optimum performance")
}
