package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// scriptRequest writes run.sh, and returns an unbound request to run it.
func scriptRequest(w *kgovtest.World, script string) kernel.Request {
	w.Write("run.sh", script)
	request, err := tray.Open(w.Kernel).Request(statement.Entry{Program: "sh", Argv: []string{"run.sh"}}, nil, "")
	require.NoError(w.T, err)
	return request
}

func askToRun(w *kgovtest.World, script string) statement.TicketID {
	request, err := tray.Open(w.Kernel).BindAndStore(w.T.Context(), "ACC-bot", scriptRequest(w, script))
	require.NoError(w.T, err)
	return w.Ask("bot", request).Ticket
}

func TestOnlyAScriptThatFitsCanBeApproved(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	c := serve(w, "ana").enter()
	long := askToRun(w, strings.Repeat("#\n", 60_000))
	page := c.ticket(long)
	assert.Contains(t, page.text(), "kgov ticket approve "+long.Short())
	assert.Contains(t, page.text(), "left to vote", "what follows the files is still shown")
	assert.Equal(t, []string{"reject"}, page.stances())
	assert.Equal(t, http.StatusConflict, c.vote(c.ballot(long, statement.Approve)).status)

	fits := askToRun(w, strings.Repeat("# a line of an ordinary length\n", 30_000)+"echo the end\n")
	assert.Contains(t, c.ticket(fits).text(), "echo the end")
	c.vote(c.ballot(fits, statement.Approve))
	assert.Equal(t, statement.Approved, w.Show(fits).Status)
}

func TestATicketWithoutItsFilesOffersNoApproval(t *testing.T) {
	w := kgovtest.New(t)
	request, err := tray.Open(w.Kernel).Bind(t.Context(), "ACC-bot", scriptRequest(w, "echo hi\n"))
	require.NoError(t, err)
	id := w.Ask("bot", request).Ticket
	c := serve(w, "ana").enter()
	page := c.ticket(id)
	assert.Contains(t, page.text(), "cannot be approved: the store lacks")
	assert.NotContains(t, page.text(), "echo hi")
	assert.Equal(t, []string{"reject"}, page.stances())
	assert.Equal(t, http.StatusConflict, c.vote(c.ballot(id, statement.Approve)).status)
}

func foldsLongFiles(t *testing.T, b tab) {
	w := kgovtest.New(t)
	const start = "an-unknown-tool\nrm -rf old\n"
	first := askToRun(w, start)
	w.Approve(first, "ana")
	script := "an-unknown-tool\n# </span><img src=x> \u202e\rhidden\n#" + strings.Repeat(" ", 700) + "Status approved\n"
	for i := range 200 {
		script += fmt.Sprintf("echo step %d\n", i)
	}
	w.Write(".env", "A=1\n")
	id := askToRun(w, script)
	b.do(chromedp.Navigate(b.enter(serve(w, "ana").NewLink()) + "ticket?id=" + string(id)))

	shown := eval[string](b, "document.body.innerText")
	assert.Contains(t, shown, `# </span><img src=x> \u202e\r`)
	assert.NotContains(t, shown, "step 199")
	assert.Equal(t, "sh run.sh", eval[string](b, `document.querySelector(".ballot .what").textContent`))
	assert.Equal(t, "rm -rf old", eval[string](b, `document.querySelector(".row.removed").textContent`))
	assert.Equal(t, 3, eval[int](b, `new Set([".row.added", ".row.removed", ".text"].map((s) => getComputedStyle(document.querySelector(s)).backgroundColor)).size`))
	assert.True(t, eval[bool](b, fmt.Sprintf(`Boolean(document.querySelector('a[href="ticket?id=%s"]'))`, first)))
	for look, width := range map[string]int64{"light": 1200, "narrow": 390} {
		b.do(chromedp.EmulateViewport(width, 800))
		assert.Zero(t, eval[int](b, overflow), look)
		assert.True(t, eval[bool](b, `[...document.querySelectorAll(".row > *")].every((line) => line.scrollWidth <= line.clientWidth)`), "every line wraps")
		b.photograph("diff-" + look)
	}
	b.tabTo(".text summary")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.body.innerText.includes("step 199")`)
}
