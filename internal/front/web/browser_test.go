package web_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page in this `folder`")

// A tab is a page of a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newChromium(t *testing.T, dark bool) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(kgovtest.Need(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-dark-mode", dark), chromedp.WindowSize(1200, 900))
	ctx, cancel := context.WithTimeout(context.Background(), 9*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		stop()
		cancel()
	})
	b := tab{t, ctx}
	b.do()
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func eval[T any](b tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b.t, err, script)
	return value
}

// leaveBy runs a script that goes to another page, which can happen before the script's answer is sent.
func (b tab) leaveBy(script string) {
	b.t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[chromedp.Void](script)); err != nil {
		require.ErrorContains(b.t, err, "navigated", script)
	}
}

// until waits for a condition, through any navigation.
func (b tab) until(condition string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		met, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+condition+`)`))
		return met
	}, time.Minute, 20*time.Millisecond, condition)
}

// enter opens a link, and returns the address that pages are under.
func (b tab) enter(link string) (home string) {
	b.t.Helper()
	b.leaveBy(fmt.Sprintf("location.href = %q", link))
	b.until(`document.getElementById("inbox")`)
	return strings.TrimSuffix(eval[string](b, "location.href"), "inbox")
}

// tabTo presses Tab until the focus is on an element, where it must be visible.
func (b tab) tabTo(selector string) {
	b.t.Helper()
	for presses := 0; !eval[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)); presses++ {
		require.Less(b.t, presses, 30, "Tab does not reach %s", selector)
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	assert.Equal(b.t, "solid", eval[string](b, "getComputedStyle(document.activeElement).outlineStyle"))
}

// settled is added to a condition to wait until the buttons of a vote take a press.
const settled = " && document.getAnimations().length === 0"

const overflow = "Math.max(0, document.documentElement.scrollWidth - document.documentElement.clientWidth)"

func TestInChromium(t *testing.T) {
	t.Parallel()
	shared := newChromium(t, false)
	for name, test := range map[string]func(*testing.T, tab){
		"votes by keyboard through the binary":       votesByKeyboard,
		"a ticket's page holds still until it locks": holdsStillUntilItLocks,
		"a notification's link needs a session":      followsATicketLink,
		"any page counts, and notifies on request":   countsAndNotifies,
		"two keys vote, and lead to the next":        goesThroughTheQueue,
		"a slip does not make a policy":              guardsAPolicyLikeAVote,
		"a comment is kept from the next person":     keepsACommentToItsWriter,
		"a slip does not approve":                    forgivesSlips,
		"a phone has it all on the first screen":     fitsAPhone,
		"no row moves under the pointer":             holdsRowsStill,
		"an open page learns that it is stale":       learnsOfStaleness,
		"a comment outlasts a reload and a lock":     keepsAComment,
		"a closed tab finds its way back":            findsTheWayBack,
		"prose and code read the right way":          readsTheRightWay,
		"a screen reader is told it all":             hasAnAccessibilityTree,
		"text stays text":                            showsTextAsText,
		"long files fold, and open by keyboard":      foldsLongFiles,
		"another local server gets nothing":          givesAnotherServerNothing,
		"pages fit the window, in light and dark":    fitsTheWindow,
	} {
		t.Run(name, func(t *testing.T) {
			// One that waits for ever must not take the browser from the rest.
			ctx, cancel := context.WithTimeout(shared.ctx, 2*time.Minute)
			defer cancel()
			b := tab{t, ctx}
			b.do(chromedp.Navigate("about:blank"), chromedp.EmulateViewport(1200, 2400))
			test(t, b)
		})
	}
}

func votesByKeyboard(t *testing.T, b tab) {
	w := kgovtest.New(t)
	b.enter(startUI(t, w.Command("ana", "ui")).link())
	b.until(`document.body.innerText.includes("Nothing waits for you")`)

	first := ask(w, "bot", "first")
	b.until(`document.title === "(1) Inbox · kgov"`)
	b.do(chromedp.KeyEvent(kb.Tab))
	assert.Equal(t, "Skip to the content", eval[string](b, "document.activeElement.textContent"))
	b.do(chromedp.KeyEvent(kb.Enter))
	b.tabTo("#mine a")
	eval[chromedp.Void](b, "void (window.focused = document.activeElement)")
	ask(w, "bot", "second")
	b.until(`document.querySelectorAll("#mine li").length === 2`)
	assert.True(t, eval[bool](b, "window.focused === document.activeElement"), "the focus stays on its ticket")

	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.querySelector(".approve")` + settled)
	b.do(chromedp.KeyEvent(kb.Enter + "ay "))
	b.tabTo("textarea")
	b.do(chromedp.KeyEvent("looks" + kb.Enter + "right"))
	b.tabTo(".approve")
	require.Empty(t, w.Show(first).Votes, "no key votes by itself")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.querySelector(".notice.added")`)
	assert.Equal(t, statement.Approved, w.Show(first).Status)
	assert.Equal(t, "looks\nright", w.Show(first).Votes[0].Comment)
}

func countsAndNotifies(t *testing.T, b tab) {
	w := kgovtest.New(t)
	home := b.enter(serve(w, "ana").NewLink())
	b.do(chromedp.Navigate(home + "policies"))
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: "notifications"}, Setting: browser.PermissionSettingGranted,
		})
		return err
	}))
	// The browser's own notifications, with a list of those that were made.
	eval[chromedp.Void](b, `window.made = [], void (window.Notification = class extends Notification { constructor(...args) { super(...args); made.push(this); } })`)

	ask(w, "bot", "first")
	b.until(`document.title === "(1) Policies · kgov"`)
	assert.Zero(t, eval[int](b, "made.length"), "the person has not opted in")

	b.do(chromedp.Click("#notify"))
	b.until(`document.getElementById("notify").getAttribute("aria-pressed") === "true"`)
	second := ask(w, "bot", "second")
	b.until(`document.title === "(2) Policies · kgov"`)
	assert.Regexp(t, `^ACC-bot asks: \S+ second$`, eval[string](b, `made.map((notice) => notice.title).join("|")`))

	eval[chromedp.Void](b, `void made[0].dispatchEvent(new Event("click"))`)
	b.until(`document.querySelector("[name=offer]")`)
	assert.Equal(t, "Notifying", eval[string](b, `document.getElementById("notify").textContent`))
	b.until("true" + settled)
	b.do(chromedp.Click(".offers summary"), chromedp.Click("[name=offer]"))
	b.until(`document.querySelector(".notice.added") && document.title.startsWith("(1) Ticket")`)
	assert.True(t, w.Show(second).Lasts())
}

func holdsStillUntilItLocks(t *testing.T, b tab) {
	s := newShop(t)
	b.do(chromedp.Navigate(b.enter(serve(s.World, "ana").NewLink()) + "ticket?id=" + s.deploy.Short()))
	b.until("true" + settled)
	const place = `(({x, y}) => [x, y])(document.querySelector(".approve").getBoundingClientRect())`
	before := eval[[2]float64](b, place)
	b.do(chromedp.MouseClickXY(before[0]+9, before[1]+9, chromedp.ClickCount(2)), chromedp.SendKeys("textarea", "half a thought"))
	b.until(`performance.getEntriesByType("resource").some((entry) => entry.name.includes("pulse"))`)
	assert.True(t, eval[bool](b, `document.getElementById("changed").hidden`))
	assert.Len(t, s.Show(s.deploy).Votes, 1, "the second half of a double click is no vote")

	s.Approve(s.deploy, "cy")
	b.until(`!document.getElementById("changed").hidden`)
	assert.Equal(t, before, eval[[2]float64](b, place))
	assert.Equal(t, "half a thought", eval[string](b, "document.activeElement.value"))

	s.Advance(idle)
	b.until(`document.querySelector("h1").textContent === "Locked"`)
}

func showsTextAsText(t *testing.T, b tab) {
	padding := strings.Repeat(" ", 10<<10)
	const markup = `</p><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`
	hostile := "\x1b[2J\u202e" + markup
	w := kgovtest.New(t, []statement.Change{{Op: statement.PutAccount, Account: "ACC-odd", Kind: statement.Agent, Name: hostile}},
		kgovtest.Policy("POL-odd", `forbid (principal, action == Action::"x", resource); // `+markup))
	id := w.Ask("bot", kernel.Request{
		Action: "object.delete", Resource: hostile, Reason: hostile + padding + "end", Params: map[string]string{"word": strings.Repeat("w", 10<<10)},
	}).Ticket
	home := b.enter(serve(w, "ana").NewLink())
	b.do(chromedp.EmulateViewport(380, 800))
	for _, page := range []string{"inbox", "tickets", "log", "record?seq=1", "accounts", "account?id=ACC-odd", "policies", "policy?id=POL-odd", "ticket?id=" + string(id)} {
		b.do(chromedp.Navigate(home + page))
		text := eval[string](b, "document.body.innerText")
		assert.Contains(t, text, "</p><img src=x", page)
		assert.False(t, strings.ContainsAny(text, "\x1b\u202e"), page)
		assert.Zero(t, eval[int](b, `document.querySelectorAll("main :is(img, script)").length`), page)
		assert.Zero(t, eval[int](b, overflow), page)
	}
	text := eval[string](b, "document.body.innerText")
	assert.Contains(t, text, `\x1b[2J\u202e</p>`)
	assert.Contains(t, text, padding+"end")
	assert.Contains(t, text, "word="+strings.Repeat("w", 10<<10))
	assert.True(t, eval[bool](b, `[...document.querySelectorAll("dd p")].every((line) => line.scrollWidth <= line.clientWidth)`), "every line wraps")
	assert.False(t, eval[bool](b, `document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), "ran" in window`),
		"the content policy stops an inline script")
}

func givesAnotherServerNothing(t *testing.T, b tab) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	var seen sync.Map
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Cookie")+r.Referer(), true)
		fmt.Fprint(w, "<!doctype html><h1>Other</h1>")
	}))
	t.Cleanup(other.Close)
	b.do(chromedp.Navigate(b.enter(serve(w, "ana").NewLink()) + "ticket?id=" + string(id)))
	form := eval[string](b, `(form => (form.action = form.action, form.outerHTML))(document.querySelector(".ballot"))`)
	b.leaveBy(fmt.Sprintf("location.href = %q", other.URL))
	b.until(`document.querySelector("h1").textContent === "Other"`)
	for secret := range seen.Range {
		assert.Contains(t, []string{"", other.URL + "/"}, secret)
	}

	// Even a page that had the path and the token could not send the form.
	b.leaveBy(fmt.Sprintf(`document.body.innerHTML = %q, document.querySelector(".approve").click()`, form))
	b.until(`document.body.innerText.includes("cross-origin request")`)
	assert.Empty(t, w.Show(id).Votes)
}

func fitsTheWindow(t *testing.T, b tab) {
	s := newShop(t)
	site := serve(s.World, "ana")
	pages := map[string]string{
		"inbox": "inbox", "command": "ticket?id=" + string(s.deploy), "change": "ticket?id=" + string(s.change), "tickets": "tickets",
		"accounts": "accounts", "account": "account?id=ACC-cy", "policies": "policies", "log": "log",
	}
	home := b.enter(site.NewLink())
	for name, page := range pages {
		b.do(chromedp.Navigate(home + page))
		for look, width := range map[string]int64{"light": 1200, "narrow": 390} {
			b.do(chromedp.EmulateViewport(width, 640))
			assert.Zero(t, eval[int](b, overflow), "%s, %s", name, look)
			b.photograph(name + "-" + look)
		}
	}

	const brightness = `Number(getComputedStyle(document.documentElement).backgroundColor.match(/\d+/))`
	// The light page is measured first, since a new link makes it reload as locked.
	assert.Greater(t, eval[int](b, brightness), 192)
	dark := newChromium(t, true)
	home = dark.enter(site.NewLink())
	assert.Less(t, eval[int](dark, brightness), 64)
	if *screenshots != "" {
		for name, page := range pages {
			dark.do(chromedp.EmulateViewport(1200, 640), chromedp.Navigate(home+page))
			dark.photograph(name + "-dark")
		}
	}
}

func (b tab) photograph(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
