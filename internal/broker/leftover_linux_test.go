package broker_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	for name, c := range map[string]struct {
		job string
		end func(*shell)
	}{
		"it ends by itself":              {"sh step.sh $1 & " + untilStarted, agent("true")},
		"a step ignores the signal":      {"(trap '' TERM; sh step.sh $1) & wait", agent("kill $!")},
		"a step has a group of its own":  {"timeout 60 sh step.sh $1; true", agent("kill -9 $!")},
		"a step has its own session":     {"setsid -w sh step.sh $1; true", agent("kill $!")},
		"kgov is killed":                 {"sh step.sh $1; true", func(s *shell) { require.NoError(s, s.process.Process.Kill()) }},
		"kgov is killed, in other group": {"timeout 60 sh step.sh $1; true", func(s *shell) { require.NoError(s, s.process.Process.Kill()) }},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, "")
			s, other := u.enter(), u.enter()
			marker := "step-" + strconv.Itoa(s.process.Process.Pid)
			s.do(0, `echo 'touch ../started; until test -e ../go; do sleep 0.02; done; . ./lib.sh' > step.sh; echo true > lib.sh`)
			s.do(0, "cat > job.sh <<'END'\n"+c.job+"\nEND")
			s.do(0, "kgov exec --wait -- sh job.sh "+marker+" > /tmp/out 2>&1 &")
			u.approve()
			u.eventually("it runs", func() bool { return u.has("../started") })
			c.end(s)
			u.eventually("the hold is gone", other.canWrite)
			other.do(0, "echo 'touch ../swapped' > lib.sh")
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
	s.do(0, `echo 'sh server.sh >/dev/null 2>&1 & until test -e ../started; do sleep 0.02; done' > start.sh; echo 'true & wait' > whole.sh`)
	assert.Contains(t, s.do(0, "kgov exec -- sh start.sh"), "left running was stopped")
	assert.True(t, u.has("../tidied"))
	assert.Empty(t, s.do(0, "kgov exec -- sh whole.sh"))
}
