package web_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

func TestFindingInChromium(t *testing.T) {
	t.Parallel()
	shared := newChromium(t, false)
	for name, test := range map[string]func(*testing.T, tab){
		"searches by keyboard, and Back keeps the filter with its rows": searchesByKeyboard,
		"a date is a day in the browser's zone":                         filtersInItsOwnZone,
		"a long search says so, and goes on by itself":                  goesOnLooking,
		"pages fit, and a screen reader can name all that is on them":   fitAndAreNamed,
	} {
		t.Run(name, func(t *testing.T) {
			b := tab{t, shared.ctx}
			b.do(chromedp.Navigate("about:blank"), chromedp.EmulateViewport(1200, 900))
			test(t, b)
		})
	}
}

func devTools[In, Out any](b tab, command cdp.Command[In, Out], in In) (out Out) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) (err error) {
		out, err = cdp.Call(ctx, target, command, in)
		return err
	}))
	return out
}

// searchFor presses "/", as one event that a page can cancel, and types on.
func (b tab) searchFor(keys string) {
	devTools(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	b.do(chromedp.KeyEvent(keys))
}

const rowsOnPage = `[...document.querySelectorAll(".list .badge")].map((badge) => badge.textContent).join()`

func searchesByKeyboard(t *testing.T, b tab) {
	w := newWeek(t)
	b.enter(serve(w.World, "ana").NewLink())
	b.searchFor("TIMED cdn" + kb.Enter)
	b.until(`document.querySelector(".list .what")`)
	b.tabTo(".list .what")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.querySelector("[data-label=Result]").innerText.includes("FAILED")`)
	b.tabTo(".crumb a")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.querySelector(".sift")`)

	const words, outcome = `document.querySelector(".sift [name=q]").value`, `document.querySelector("[name=decision]").value`
	b.searchFor("staging" + kb.Enter)
	b.until(rowsOnPage + ` === "denied,denied,denied"`)
	b.searchFor("purge" + kb.Tab + "r" + kb.Tab + kb.Enter)
	b.until(rowsOnPage + ` === "failed"`)
	b.leaveBy("history.back()")
	b.until(rowsOnPage + ` === "denied,denied,denied" && ` + words + ` === "staging" && ` + outcome + ` === ""`)
	b.leaveBy("history.forward()")
	b.until(rowsOnPage + ` === "failed" && ` + words + ` === "purge" && ` + outcome + ` === "failed"`)
}

func filtersInItsOwnZone(t *testing.T, b tab) {
	w := kgovtest.New(t)
	date, _ := aroundAClockChange(w)
	devTools(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"})
	defer devTools(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{})
	b.do(chromedp.Navigate(b.enter(serve(w, "ana").NewLink()) + "tickets"))
	const listed = `[...document.querySelectorAll(".list .what")].map((row) => row.textContent.at(-1)).join()`
	assert.Contains(t, eval[string](b, "document.body.innerText"), "Dates and times are those of Europe/Berlin")

	eval[chromedp.Void](b, fmt.Sprintf(`document.querySelectorAll("[type=date]").forEach((field) => field.value = %q)`, date))
	b.do(chromedp.Click(".sift button"))
	b.until(listed + ` === "2,1" && location.search.includes("zone=Europe%2FBerlin")`)
	b.do(chromedp.SendKeys("[name=zone]", "Asia/Tok"), chromedp.Click(".sift button"))
	b.until(listed + ` === "1,0"`)
	b.leaveBy("history.back()")
	b.until(listed + ` === "2,1" && document.querySelector("[name=zone]").value === "Europe/Berlin"`)
}

// unhurried is a store whose log is as slow to search as a very long one.
type unhurried struct {
	kernel.Service
	steps chan struct{}
}

func (u unhurried) ListRecords(ctx context.Context, filter kernel.LogFilter, _ int) (kernel.Page[kernel.LogEntry], error) {
	select {
	case <-u.steps:
	case <-ctx.Done():
	}
	return u.Service.ListRecords(ctx, filter, 1)
}

func goesOnLooking(t *testing.T, b tab) {
	w := kgovtest.New(t)
	ask(w, "bot", "old")
	ask(w, "bot", "new")
	steps := make(chan struct{})
	w.Service = unhurried{w.Service, steps}
	home := b.enter(serve(w, "ana").NewLink())
	whileLoading := func(pattern string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("main").innerText.trim()`))
			assert.Regexp(t, pattern, text)
		}, 20*time.Second, 20*time.Millisecond)
	}
	b.leaveBy(fmt.Sprintf("location.href = %q", home+"search?q=delete"))
	whileLoading(`Still looking…$`)
	steps <- struct{}{}
	whileLoading(`(?s)delete new.*Still looking, with up to 2 records to go…$`)
	ask(w, "bot", "meanwhile")
	close(steps)
	b.until(`document.body.innerText.includes("delete old")`)
	assert.NotContains(t, eval[string](b, "document.body.innerText"), "Still looking")
}

func fitAndAreNamed(t *testing.T, b tab) {
	w := newWeek(t)
	home := b.enter(serve(w.World, "ana").NewLink())
	purge, err := w.Record(t.Context(), w.failed)
	require.NoError(t, err)
	const smallTargets = `[...document.querySelectorAll("button, .button, input, select, nav a, .to-search, .sift summary")]
		.filter((control) => control.checkVisibility() && control.offsetHeight < 44).map((control) => control.outerHTML)`
	for name, page := range map[string]string{
		"overview": "overview", "always": "always?id=" + string(purge.Ticket), "search": "search?q=orders", "search-empty": "search", "search-people": "search?q=ben",
		"log-filtered": "log?account=ACC-bot&q=e", "run": fmt.Sprint("record?seq=", w.failed), "history": "tickets", "people": "accounts", "person": "account?id=ACC-ben",
		"key": "key?id=" + url.QueryEscape(string(w.lost)), "role": "role?name=dba", "expiring": "expiring", "rules": "policies", "policy": "policy?id=POL-orders", "settings": "settings",
	} {
		b.do(chromedp.Navigate(home + page))
		for _, width := range []int64{390, 820, 1200} {
			b.do(chromedp.EmulateViewport(width, 640))
			assert.Zero(t, eval[int](b, overflow), "%s at %d", name, width)
			if width == 390 {
				assert.Empty(t, eval[[]string](b, smallTargets), name)
			}
			b.photographInBothSchemes(fmt.Sprint(name, "-", width))
		}
		roles := b.namesByRole()
		for _, role := range []string{"link", "button", "textbox", "searchbox", "combobox", "Date", "image", "navigation", "search", "table", "heading"} {
			assert.NotContains(t, roles[role], "", "%s has a %s with no name", name, role)
		}
		assert.Len(t, roles["main"], 1, name)
		assert.Equal(t, 1, eval[int](b, `document.querySelectorAll("h1").length`), name)
		assert.False(t, slices.ContainsFunc(roles["StaticText"], func(text string) bool { return strings.HasPrefix(text, "Still ") }), name)
		if name == "overview" {
			assert.Regexp(t, `^3 denied, in [23] of the 7 days from \d+ \w+ to \d+ \w+; the most was [12], on \d+ \w+$`, roles["image"][2])
			assert.Subset(t, roles["rowheader"], []string{"ACC-bot", "1 to 5 min", "ACC-ana"})
			assert.Contains(t, roles["link"], "5 asked for ACC-bot")
		}
	}
}

// namesByRole reads the accessibility tree, in the page's order.
func (b tab) namesByRole() map[string][]string {
	nodes := devTools(b, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{}).Nodes
	byID, names := map[accessibility.NodeID]*accessibility.Node{}, map[string][]string{}
	for _, node := range nodes {
		byID[node.NodeID] = node
	}
	word := func(value *accessibility.Value) (s string) {
		if value != nil {
			s, _ = strconv.Unquote(string(value.Value))
		}
		return s
	}
	var visit func(*accessibility.Node)
	visit = func(node *accessibility.Node) {
		if !node.Ignored {
			names[word(node.Role)] = append(names[word(node.Role)], word(node.Name))
		}
		for _, child := range node.ChildIDs {
			if byID[child] != nil {
				visit(byID[child])
			}
		}
	}
	visit(nodes[0])
	return names
}

func (b tab) photographInBothSchemes(name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		devTools(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		b.photograph(name + "-" + scheme)
	}
}
