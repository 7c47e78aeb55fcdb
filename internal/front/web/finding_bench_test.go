package web_test

import (
	"bufio"
	"flag"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var longLog = flag.String("store", "", "benchmark searches on this `file`, which it writes to: a copy of the million records that make bench keeps")

// BenchmarkSearch times whole requests over loopback. Beside the time to a page's end, it
// gives that to its first row, or else to the words "Still looking".
func BenchmarkSearch(b *testing.B) {
	if *longLog == "" {
		b.Skip("name a store with -store")
	}
	open := func() *client {
		k, err := kernel.Open(*longLog)
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, k.Close()) })
		return serve(&kgovtest.World{Kernel: k, T: b}, "").enter()
	}
	c := open()
	for _, page := range []struct{ name, path, first string }{
		{"common words", "search?q=denied+RESOURCE-1", `class="what"`},
		{"a word in no record", "search?q=kubectl", "Still looking"},
		{"an account and an outcome", "log?account=ACC-7&decision=deny", `class="what"`},
		{"an account's changes", "account?id=ACC-7", "Still looking"},
		{"overview again", "overview?days=90", "Still counting"},
	} {
		b.Run(page.name, func(b *testing.B) {
			c.ok(page.path)
			var first time.Duration
			for b.Loop() {
				first += c.timeTo(page.path, page.first)
			}
			b.ReportMetric(first.Seconds()*1000/float64(b.N), "ms/first")
		})
	}
	b.Run("first overview", func(b *testing.B) {
		for b.Loop() {
			open().ok("overview?days=90")
		}
	})
	b.Run("a write alone", write)
	b.Run("a write during a search", func(b *testing.B) {
		var over atomic.Bool
		var searching sync.WaitGroup
		defer searching.Wait()
		defer over.Store(true)
		searching.Go(func() {
			for !over.Load() {
				c.get("log?q=kubectl")
			}
		})
		write(b)
	})
}

// timeTo reads a whole page, and returns how long some words of it took to arrive.
func (c *client) timeTo(path, words string) (took time.Duration) {
	began := time.Now()
	response, err := c.http.Get(c.resolve(path).String())
	require.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	require.Equal(c.t, http.StatusOK, response.StatusCode)
	for page := bufio.NewReader(response.Body); took == 0; {
		part, err := page.ReadString('>')
		require.NoError(c.t, err)
		if strings.Contains(part, words) {
			took = time.Since(began)
		}
	}
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(c.t, err)
	return took
}

// write goes through a kernel of its own, which takes the file's lock as
// another process would.
func write(b *testing.B) {
	writer, err := kernel.Open(*longLog)
	require.NoError(b, err)
	defer func() { require.NoError(b, writer.Close()) }()
	var total, longest time.Duration
	for b.Loop() {
		time.Sleep(30 * time.Millisecond) // in which a search takes the lock back
		began := time.Now()
		decision, err := writer.SubmitAsGuest(b.Context(), kernel.Request{Action: "use", Resource: "nothing"})
		require.NoError(b, err)
		require.Equal(b, statement.Deny, decision.Verdict)
		total, longest = total+time.Since(began), max(longest, time.Since(began))
	}
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/write")
	b.ReportMetric(longest.Seconds()*1000, "ms/longest")
}
