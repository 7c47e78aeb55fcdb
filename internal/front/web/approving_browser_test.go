package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// at waits for a ticket's page, and for its buttons to take a press.
func (b tab) at(id statement.TicketID) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.getElementById("ticket")?.dataset.id === %q`, id) + settled)
}

func (b tab) open(home string, id statement.TicketID) {
	b.t.Helper()
	b.do(chromedp.Navigate(home + "ticket?id=" + string(id)))
	b.at(id)
}

// press types as a keyboard does, where a key that a page takes types no letter.
func (b tab) press(keys string) {
	b.t.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		for _, event := range []input.DispatchKeyEventParams{{Type: "keyDown", Text: key.Text}, {Type: "keyUp"}} {
			event.Key, event.Code, event.WindowsVirtualKeyCode = key.Key, key.Code, key.Windows
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
			require.NoError(b.t, err)
		}
	}
}

func goesThroughTheQueue(t *testing.T, b tab) {
	w := kgovtest.New(t)
	skipped, approved, rejected := ask(w, "bot", "a"), ask(w, "bot", "b"), ask(w, "bot", "c")
	b.enter(serve(w, "ana").NewLink())
	b.press("n")
	b.at(skipped)
	b.press("n")
	b.at(approved)
	b.press("a" + kb.Enter)
	b.at(rejected)
	assert.Contains(t, eval[string](b, `document.getElementById("receipt").innerText`), "You approved "+approved.Short())
	b.press("cnot a draft" + kb.Escape + "r" + kb.Enter)
	b.until(`document.querySelectorAll("#mine li").length === 1`)
	assert.Equal(t, statement.Pending, w.Show(skipped).Status)
	assert.Equal(t, statement.Approved, w.Show(approved).Status)
	assert.Equal(t, "not a draft", w.Show(rejected).Votes[0].Comment)
}

// countSubmits keeps the page's forms from being sent, and counts them in its variable sent.
func (b tab) countSubmits() {
	eval[chromedp.Void](b, `window.sent = 0, void addEventListener("submit", (event) => { event.preventDefault(); sent++; })`)
}

func guardsAPolicyLikeAVote(t *testing.T, b tab) {
	w := kgovtest.New(t)
	page := b.enter(serve(w, "ana").NewLink()) + "always?id=" + string(ask(w, "bot", "q3"))
	b.do(chromedp.Navigate(page), chromedp.SendKeys("[name=reason]", "routine"), chromedp.Navigate(page))
	b.until("true" + settled)
	assert.Equal(t, "routine", eval[string](b, `document.querySelector("[name=reason]").value`))
	b.countSubmits()
	b.tabTo(".ballot button")
	b.press(" ")
	assert.Zero(t, eval[int](b, "sent"), "the space bar")
	b.press(kb.Enter)
	assert.Equal(t, 1, eval[int](b, "sent"))
}

func keepsACommentToItsWriter(t *testing.T, b tab) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	server, link := serveTeam(t, w)
	commentAs := func(name string) string {
		b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link(name, "login")), chromedp.Click(".passkey button"))
		b.until(`document.getElementById("inbox")`)
		b.open(server+"/", id)
		return eval[string](b, typed)
	}
	commentAs("ana")
	eval[chromedp.Void](b, typed+` = "between us", void document.getElementById("comment").dispatchEvent(new Event("input"))`)
	assert.Empty(t, commentAs("ben"))
	assert.Equal(t, "between us", commentAs("ana"))
	b.do(chromedp.Click(".me button:last-child"))
	b.until(`document.querySelector(".passkey")`)
	assert.NotContains(t, eval[string](b, "JSON.stringify(localStorage)"), "between us")
}

func forgivesSlips(t *testing.T, b tab) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	home := b.enter(serve(w, "ana").NewLink())
	b.open(home, id)
	b.countSubmits()
	sent := func() int { return eval[int](b, "sent") }

	b.press("ja" + kb.Enter)
	assert.Zero(t, sent(), "a word of letters that are all keys")
	b.open(home, id)
	b.countSubmits()
	b.press(kb.Enter + "a " + kb.Enter + "data" + kb.Enter + "not a" + kb.Enter)
	assert.Zero(t, sent(), "words that were meant for the comment")
	b.tabTo(".approve")
	b.press(" ")
	assert.Zero(t, sent(), "the space bar")
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: new(true)})
	require.NoError(t, err)
	assert.Zero(t, sent(), "Enter, held down")

	// The first moment of a page is made to last.
	eval[chromedp.Void](b, `document.dispatchEvent(new Event("visibilitychange")), document.getAnimations().forEach((held) => held.pause())`)
	b.press(kb.Enter)
	middle := eval[[2]float64](b, `(({x, y}) => [x + 20, y + 20])(document.querySelector(".approve").getBoundingClientRect())`)
	b.do(chromedp.MouseClickXY(middle[0], middle[1]))
	assert.Zero(t, sent(), "a press that was meant for the page before")
	eval[chromedp.Void](b, `document.getAnimations().forEach((held) => held.finish())`)
	b.do(chromedp.MouseClickXY(middle[0], middle[1]))
	assert.Equal(t, 1, sent())
}

// small lists the controls that a finger would miss.
const small = `[...document.querySelectorAll("button, .button, summary, textarea, nav a, .rows a")]
	.filter((control) => control.checkVisibility() && Math.min(control.offsetWidth, control.offsetHeight) < 44).map((control) => control.outerHTML)`

// onScreen reports whether an element is in the window whole, with nothing on top of its last corner.
func (b tab) onScreen(selector string) bool {
	return eval[bool](b, fmt.Sprintf(`((element) => {
		const { top, bottom, left } = element.getBoundingClientRect();
		return top >= 0 && bottom <= innerHeight && element.contains(document.elementFromPoint(left + 9, bottom - 3));
	})(document.querySelector(%q))`, selector))
}

func fitsAPhone(t *testing.T, b tab) {
	s := newShop(t)
	b.do(chromedp.EmulateViewport(390, 664))
	home := b.enter(serve(s.World, "ana").NewLink())
	assert.Empty(t, eval[[]string](b, small))
	b.open(home, s.change)
	b.do(chromedp.Click(".ballot .reject"))
	b.until(`document.getElementById("receipt")` + settled)
	b.do(chromedp.Click(".offers summary"))
	assert.Empty(t, eval[[]string](b, small))
	b.snap("phone-offers")
	b.do(chromedp.Click(".ballot .approve"))
	b.at(s.deploy)
	for _, selector := range []string{"#receipt", `[data-label="Command"] p`, `[data-label="Their reason"] p`, ".ballot .approve", ".ballot .reject"} {
		assert.True(t, b.onScreen(selector), selector)
	}
	b.snap("phone")
}

func holdsRowsStill(t *testing.T, b tab) {
	w := kgovtest.New(t)
	first, second := ask(w, "bot", "a"), ask(w, "bot", "b")
	b.enter(serve(w, "ana").NewLink())
	point := eval[[2]float64](b, `(({x, y}) => [x + 20, y + 20])(document.querySelectorAll("#mine li")[1].getBoundingClientRect())`)
	pointedAt := func() string {
		return eval[string](b, fmt.Sprintf(`document.elementFromPoint(%v, %v).closest("a").search`, point[0], point[1]))
	}
	b.do(chromedp.MouseEvent("mouseMoved", point[0], point[1]))
	ask(w, "bot", "c")
	b.until(`document.querySelectorAll("#mine li").length === 3`)
	assert.Equal(t, "?id="+string(second), pointedAt())
	w.Approve(first, "ben")
	b.until(`document.querySelector("li.gone")`)
	assert.Equal(t, "?id="+string(second), pointedAt())
	b.do(chromedp.MouseEvent("mouseMoved", 1, 1))
	b.until(`document.querySelectorAll("#mine li").length === 2`)
}

func learnsOfStaleness(t *testing.T, b tab) {
	w := kgovtest.New(t)
	id := askToRun(w, "echo one\n")
	b.open(b.enter(serve(w, "ana").NewLink()), id)
	w.Write("run.sh", "echo two\n")
	b.until(`document.querySelector(".approve").disabled`)
	assert.Contains(t, eval[string](b, `document.getElementById("changed").innerText`), `it is stale: "run.sh" changed`)
	b.do(chromedp.EmulateViewport(390, 664))
	b.snap("gone-stale")
	b.do(chromedp.Click("#changed a"))
	b.until(`document.querySelector(".badge.stale")`)
	b.snap("stale")
}

const typed = `document.getElementById("comment").value`

func keepsAComment(t *testing.T, b tab) {
	w := kgovtest.New(t)
	s, id := serve(w, "ana"), ask(w, "bot", "q3")
	home := b.enter(s.NewLink())
	b.open(home, id)
	b.press("chalf a thought")
	b.open(home, id)
	assert.Equal(t, "half a thought", eval[string](b, typed))

	w.Advance(idle)
	b.until(`document.querySelector("h1").textContent === "Locked"`)
	assert.Regexp(t, `(?s)locked after 15m 0s idle.*back to ticket `+id.Short()+", with the comment", eval[string](b, "document.body.innerText"))
	b.snap("locked-idle")
	b.leaveBy(fmt.Sprintf("location.href = %q", s.NewLink()))
	b.at(id)
	assert.Equal(t, "half a thought", eval[string](b, typed))

	b.press("a" + kb.Enter)
	b.until(`document.getElementById("receipt")`)
	assert.Equal(t, "half a thought", w.Show(id).Votes[0].Comment)
	b.do(chromedp.Click("#receipt a"))
	b.at(id)
	assert.Empty(t, eval[string](b, typed), "it was sent")

	b.press("ctoo late")
	require.True(t, w.Ask("bot", kernel.Request{Action: "object.delete", Resource: "q3"}).Allowed())
	b.do(chromedp.Reload())
	b.until(`document.getElementById("unsent")?.checkVisibility()`)
	assert.Equal(t, "too late", eval[string](b, typed))
}

func findsTheWayBack(t *testing.T, b tab) {
	w := kgovtest.New(t)
	s, id := serve(w, "ana"), ask(w, "bot", "q3")
	link := s.NewLink()
	b.open(b.enter(link), id)
	again := func(link string) {
		b.do(chromedp.Navigate("about:blank"))
		b.leaveBy(fmt.Sprintf("location.href = %q", link))
	}
	again(link)
	b.at(id)

	taken := s.NewLink()
	enter(t, taken)
	again(link)
	b.until(`document.body.innerText.includes("This browser used it")`)
	assert.NotContains(t, eval[string](b, "document.body.innerText"), "someone else")
	again(taken)
	b.until(`document.body.innerText.includes("someone else may have")`)
}

func readsTheRightWay(t *testing.T, b tab) {
	const reason = "⚠️ ❤️ 👩‍💻 10\u00a0GB\nשלום עולם\nمرحبا بالعالم"
	w := kgovtest.New(t)
	commands := tray.Open(w.Kernel)
	request, err := commands.Request(statement.Entry{Program: "sh", Argv: []string{"-c", "set -e\necho 'אב גד'\nmv הו זח # \u202e"}}, nil, reason)
	require.NoError(t, err)
	request, err = commands.BindAndStore(t.Context(), "ACC-bot", request)
	require.NoError(t, err)
	b.open(b.enter(serve(w, "ana").NewLink()), w.Ask("bot", request).Ticket)
	assert.Equal(t, reason, eval[string](b, `[...document.querySelectorAll(".prose")].map((line) => line.textContent).join("\n")`))
	assert.Equal(t, []string{"argument 2", "set -e", "echo 'אב גד'", `mv הו זח # \u202e`}, eval[[]string](b, `[...document.querySelectorAll(".opening .row")].map((row) => row.textContent)`))

	// drawn returns an element's letters of these scripts, from left to right on the screen.
	drawn := func(selector string) string {
		return eval[string](b, fmt.Sprintf(`((element) => {
			const letters = [], texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
			while (texts.nextNode()) for (const { 0: letter, index } of texts.currentNode.data.matchAll(/\p{Script=Hebrew}/gu)) {
				const range = new Range();
				range.setStart(texts.currentNode, index), range.setEnd(texts.currentNode, index + 1);
				letters.push([range.getBoundingClientRect().left, letter]);
			}
			return letters.sort((a, b) => a[0] - b[0]).map(([, letter]) => letter).join("");
		})(document.querySelector(%q))`, selector))
	}
	assert.Equal(t, "\u05dd\u05dc\u05d5\u05e2\u05dd\u05d5\u05dc\u05e9", drawn(".prose:nth-child(2)"), "prose starts at the right")
	assert.Equal(t, "\u05d5\u05d4\u05d7\u05d6", drawn(".opening .row:last-child"), "each argument reads from the right, and the first is at the left")
	b.do(chromedp.EmulateViewport(390, 664))
	assert.True(t, b.onScreen(".prose:last-child"), "a command of many lines leaves room for its reason")
	b.snap("prose")
}

// spoken returns the page's accessibility tree as lines of "role: name", and what describes each.
func (b tab) spoken() (lines []string, described map[string]string) {
	tree, err := chromedp.Call(b.ctx, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{})
	require.NoError(b.t, err)
	words := func(value *accessibility.Value) (s string) {
		if value != nil {
			_ = json.Unmarshal(value.Value, &s) // one that is no string says nothing
		}
		return strings.TrimSpace(s)
	}
	described = map[string]string{}
	for _, node := range tree.Nodes {
		if !node.Ignored {
			line := words(node.Role) + ": " + words(node.Name)
			lines, described[line] = append(lines, line), words(node.Description)
		}
	}
	for _, role := range []string{"link", "button", "textbox", "checkbox", "heading", "form", "navigation", "region"} {
		assert.NotContains(b.t, lines, role+": ", "one has no name")
	}
	return lines, described
}

func hasAnAccessibilityTree(t *testing.T, b tab) {
	s := newShop(t)
	home := b.enter(serve(s.World, "ana").NewLink())
	lines, _ := b.spoken()
	assert.Subset(t, lines, []string{"main: ", "heading: Inbox", "region: Waiting for you 3", "link: Start with the oldest", "region: Other open tickets"})

	b.open(home, s.deploy)
	lines, described := b.spoken()
	assert.Subset(t, lines, []string{
		"heading: Ticket " + s.deploy.Short() + " pending", "term: Command", "term: Their reason", "region: What it reads", "insertion: ", "deletion: ",
		"form: Your vote", "textbox: Comment (optional, and logged)", "button: Approve once", "button: Reject", "complementary: Where it stands", "navigation: Queue",
	})
	assert.Contains(t, described["button: Approve once"], "./deploy.sh --env production")
	for _, id := range []statement.TicketID{s.change, s.applied, s.rejected} {
		b.open(home, id)
		lines, _ = b.spoken()
		assert.Contains(t, lines, "term: Status")
	}
}

// snap is photograph for what the window shows.
func (b tab) snap(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
