//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestReviewFollowsAndOffersWhatIsPossible(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Policy("POL-pay", `@approvals("1") @once permit (principal, action == Action::"pay", resource);`))
	fetch := func(host string) kernel.Request { return kernel.Request{Action: "web.fetch", Resource: host} }
	term := atTerminal(t, w.Command("ana", "ticket", "review", "--follow"), "PAGER=cat")
	term.answer("waiting for tickets", "a\n") // typed too early, and must not approve

	skipped := w.Ask("bot", kernel.Request{Action: "pay", Resource: "rent"}).Ticket
	term.answer("\a", "")
	term.answer("[a]pprove once, [r]eject, [s]kip or [q]uit?", "f\n")
	term.answer("[q]uit?", "s\n")

	w.Ask("bot", fetch("a.test"))
	term.answer("any number of times, for 1h", "")
	term.answer("[a]pprove once, [f]or an hour, al[w]ays, [r]eject", "f\n")
	term.answer("any number of times, until", "")
	assert.True(t, w.Ask("bot", fetch("a.test")).Allowed())
	assert.True(t, w.Ask("bot", fetch("a.test")).Allowed())

	w.Ask("bot", fetch("b.test"))
	term.answer("[q]uit?", "w\n")
	term.answer(`permit (principal == Account::"ACC-bot"`, "")
	term.answer("Propose this? [y/N]", "n\n")
	term.answer("[q]uit?", "w\n")
	term.answer("Propose this? [y/N]", "y\n")
	term.answer("applied", "")
	assert.Equal(t, statement.CausePermit, w.Ask("bot", fetch("b.test")).Cause)

	w.Ask("bot", fetch("c.test"))
	term.answer("[q]uit?", "q\n")
	assert.Equal(t, 1, strings.Count(term.end(0), string(skipped)))
	assert.Equal(t, statement.Pending, w.Show(skipped).Status)
}

func TestWatchPrintsEachRecordAsItComes(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	earlier := w.Ask("bot", kernel.Request{Action: "a", Resource: "earlier"}).Record
	var watchers []*exec.Cmd
	start := func(args ...string) func() string {
		watcher := w.Command("", append([]string{"watch"}, args...)...)
		output, err := watcher.StdoutPipe()
		require.NoError(t, err)
		watcher.Stderr = watcher.Stdout
		require.NoError(t, watcher.Start())
		watchers = append(watchers, watcher)
		lines := bufio.NewScanner(output)
		next := func() string {
			require.True(t, lines.Scan())
			return lines.Text()
		}
		require.Contains(t, next(), "watching after record")
		return next
	}
	fromNow, fromEarlier := start(), start("--after", fmt.Sprint(earlier-1), "-f", "json")
	w.Ask("bot", kernel.Request{Action: "a", Resource: "later\x1b"})
	assert.Regexp(t, `^2  .*  request  ACC-bot  a "later\\x1b"  needs_approval`, fromNow())
	assert.Regexp(t, `^\{"seq":1,.*"summary":"a earlier"\}$`, fromEarlier())
	assert.Contains(t, fromEarlier(), `{"seq":2,`)
	assert.Contains(t, w.Kgov(2, "", "watch", "--after", "99").Stderr, "past the log's last record")
	for _, watcher := range watchers {
		require.NoError(t, watcher.Process.Signal(os.Interrupt))
		require.NoError(t, watcher.Wait())
	}
}
