package web_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func followsATicketLink(t *testing.T, b tab) {
	w := kgovtest.New(t)
	site, id := serve(w, "ana"), ask(w, "bot", "q3")
	link := site.TicketLink(id)
	home := b.enter(site.NewLink())

	outsider := stranger(t, link).get(link)
	assert.Equal(t, http.StatusForbidden, outsider.status)
	assert.NotContains(t, outsider.body, "q3")

	b.do(chromedp.Navigate("about:blank"))
	b.leaveBy(fmt.Sprintf("location.href = %q", link))
	b.until(`document.getElementById("ticket")`)
	assert.Equal(t, home+"ticket?id="+string(id), eval[string](b, "location.href"))
}
