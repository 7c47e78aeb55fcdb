package server_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

const botsCheck = `{"as":"ACC-bot","request":{"action":"use","resource":"r"}}`

func spell(method, token, headers, body string) string {
	return fmt.Sprintf("POST /v1/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%sContent-Length: %d\r\n\r\n%s", method, token, headers, len(body), body)
}

// A line is one connection to the server.
type line struct {
	t       *testing.T
	conn    net.Conn
	answers *bufio.Reader
}

func (w *team) dial(t *testing.T) line {
	conn, err := net.Dial("tcp", strings.TrimPrefix(w.server.URL, "http://"))
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _ = conn.Close() })
	return line{t, conn, bufio.NewReader(conn)}
}

// exchange sends bytes, and returns the status and body of that many responses.
func (l line) exchange(sent string, responses int) (got []string) {
	_, err := io.WriteString(l.conn, sent)
	require.NoError(l.t, err)
	for range responses {
		response, err := http.ReadResponse(l.answers, nil)
		require.NoError(l.t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(l.t, err)
		require.NoError(l.t, response.Body.Close())
		got = append(got, response.Status+" "+response.Header.Get("Content-Type")+" "+string(body))
	}
	return got
}

func TestARequestAfterChecksGetsWhatItWouldOnANewConnection(t *testing.T) {
	w := newTeam(t)
	token := w.token("bot")
	check, overview := spell("check", token, "", botsCheck), spell("overview", token, "", "{}")
	for name, c := range map[string]struct {
		sent      string
		responses int
		status    string
	}{
		"a check":                  {check, 1, "200"},
		"another method":           {overview, 1, "200"},
		"many at once":             {strings.Repeat(check+check+overview, 30), 90, "200"},
		"a long check":             {spell("check", token, "", botsCheck+strings.Repeat(" ", 9000)), 1, "200"},
		"a check inside a body":    {spell("check", token, "", check) + overview, 2, "400"},
		"another's affairs":        {spell("check", w.token("other"), "", botsCheck), 1, "403"},
		"a header that ends early": {strings.Replace(spell("check", token, "", ""), "Content-Length: 0\r\n", "\n"+strings.TrimSuffix(overview, "\r\n{}"), 1) + "{}", 2, "400"},
		"no token":                 {spell("check", "", "", botsCheck), 1, "401"},
		"no host":                  {strings.Replace(check, "Host: localhost\r\n", "", 1), 1, "400"},
		"a bad host":               {strings.Replace(check, "localhost", "local host", 1), 1, "400"},
		"a line after a body":      {check + "\r\n" + check + "\r\n" + overview, 3, "200"},
		"two lengths":              {spell("check", token, "Content-Length: 1\r\n", botsCheck), 1, "400"},
		"a space in a name":        {spell("check", token, "Transfer-Encoding : chunked\r\n", botsCheck), 1, "400"},
		"chunks":                   {spell("check", token, "Transfer-Encoding: chunked\r\n", "0\r\n\r\n"), 1, "411"},
		"an expectation":           {spell("check", token, "Expect: 100-continue\r\n", botsCheck), 2, "100"},
	} {
		t.Run(name, func(t *testing.T) {
			want := w.dial(t).exchange(c.sent, c.responses)
			require.Equal(t, c.status, want[0][:3])
			used := w.dial(t)
			used.exchange(check, 1)
			used.exchange(check, 1)
			assert.Equal(t, want, used.exchange(c.sent, c.responses))
		})
	}
	t.Run("a check in two parts", func(t *testing.T) {
		used := w.dial(t)
		for cut := range len(check) {
			want := used.exchange(check, 1)
			assert.Equal(t, want, used.exchange(check+check[:cut], 1))
			assert.Equal(t, want, used.exchange(check[cut:], 1))
		}
	})
}

func TestASuspensionAndAStopEndARunOfChecks(t *testing.T) {
	w := newTeam(t)
	bots, anas := spell("check", w.token("bot"), "", botsCheck), spell("check", w.token("ana"), "", botsCheck)
	bot, ana := w.dial(t), w.dial(t)
	for range 3 {
		assert.Contains(t, bot.exchange(bots, 1)[0], `"decision":"needs_approval"`)
		assert.Contains(t, ana.exchange(anas, 1)[0], `"decision":"needs_approval"`)
	}
	w.awaitMetric(`kgov_calls_total{method="check",status="200"} 6`)

	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	assert.Contains(t, bot.exchange(bots, 1)[0], "401")
	assert.Contains(t, ana.exchange(anas, 1)[0], `"decision":"deny"`)

	w.server.Stop()
	_, err := ana.answers.ReadByte()
	assert.ErrorIs(t, err, io.EOF)
}

// afterACheck returns a connection on which one has been answered.
func (n *network) afterACheck(t *testing.T, token string) (used line, answer string) {
	conn := n.dial(1)
	used = line{t, conn, bufio.NewReader(conn)}
	answer = used.exchange(spell("check", token, "", botsCheck), 1)[0]
	require.Equal(t, "200", answer[:3])
	return used, answer
}

// atAnasFirstCall has the server do something while it finds out who she is.
func atAnasFirstCall(do func()) server.Options {
	return server.Options{More: func(caller graph.Account) []remote.Handler {
		if caller.ID == "ACC-ana" {
			do()
		}
		return nil
	}}
}

func TestARefusedCheckCountsOnceTowardsTheRate(t *testing.T) {
	onPipesWith(t, server.Options{Rate: 2}, func(t *testing.T, n *network) {
		token := n.token("bot")
		used, _ := n.afterACheck(t, token)
		for _, status := range []string{"400", "400", "400", "429"} {
			assert.Equal(t, status, used.exchange(spell("check", token, "", "?"), 1)[0][:3])
		}
	})
}

func TestAPanicAfterChecksEndsOnlyItsConnection(t *testing.T) {
	onPipesWith(t, atAnasFirstCall(func() { panic("a bug") }), func(t *testing.T, n *network) {
		used, _ := n.afterACheck(t, n.token("bot"))
		used.exchange(spell("check", n.token("ana"), "", botsCheck), 0)
		assert.True(t, isClosed(used.conn))
		n.afterACheck(t, n.token("bot"))
	})
}

func TestAStopWaitsForACheckAndThenCancelsIt(t *testing.T) {
	for takes, status := range map[time.Duration]string{time.Second: "200", 3 * time.Second: "503"} {
		onPipesWith(t, atAnasFirstCall(func() { time.Sleep(takes) }), func(t *testing.T, n *network) {
			used, _ := n.afterACheck(t, n.token("bot"))
			check, answered := spell("check", n.token("ana"), "", botsCheck), make(chan string, 1)
			go func() { answered <- used.exchange(check, 1)[0] }()
			synctest.Wait()
			began := time.Now()
			n.stop()
			assert.GreaterOrEqual(t, time.Since(began), takes)
			assert.Equal(t, status, (<-answered)[:3])
		})
	}
}

func TestAPeerThatStallsAfterALongAnswerToACheckIsCutOff(t *testing.T) {
	onPipes(t, func(t *testing.T, n *network) {
		var policies []statement.Change
		for i := range 2100 {
			policies = append(policies, kgovtest.Policy(statement.PolicyID(fmt.Sprintf("POL-%060d", i)), `permit (principal, action == Action::"use", resource);`)...)
		}
		n.Change(policies...)
		token := n.token("bot")
		for _, next := range []string{spell("check", token, "", botsCheck), spell("overview", token, "", "{}")} {
			used, answer := n.afterACheck(t, token)
			require.Greater(t, len(answer), 128<<10)
			used.exchange(next, 0)
			time.Sleep(15 * time.Second)
			assert.True(t, isClosed(used.conn))
		}
	})
}

func TestChecksAndOtherCallsShareAConnectionOverTLSAndASocket(t *testing.T) {
	w := newTeam(t)
	folder, err := os.MkdirTemp("", "kgov") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	trusted := writeCertificate(t, folder, 1)
	certificate, err := server.LoadCertificate(filepath.Join(folder, "chain"), filepath.Join(folder, "key"), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	secure, socket := w.listenOn("127.0.0.1:0", certificate), w.listenOn("unix:"+filepath.Join(folder, "s"), nil)
	overTLS, err := tls.Dial("tcp", strings.TrimPrefix(secure, "https://"), &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12})
	require.NoError(t, err)
	overSocket, err := net.Dial("unix", strings.TrimPrefix(socket, "unix:"))
	require.NoError(t, err)
	for url, conn := range map[string]net.Conn{secure: overTLS, socket: overSocket} {
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		used := line{t, conn, bufio.NewReader(conn)}
		challenge := resultOn[remote.Challenge](used, "challenge", remote.None{})
		login := w.signed(validation.Login{Server: url, Store: challenge.Store, Challenge: challenge.Challenge}, key("bot"))
		token := resultOn[remote.Token](used, "login", login).Token
		check := spell("check", token, "", botsCheck)
		for _, answer := range used.exchange(strings.Repeat(check+check+spell("overview", token, "", "{}"), 20), 60) {
			assert.Equal(t, "200", answer[:3], url)
		}
	}
}

func resultOn[T any](l line, method string, in any) T {
	got := l.exchange(spell(method, "", "", encode(l.t, in)), 1)[0]
	var answer struct {
		Result T `json:"result"`
	}
	require.NoError(l.t, json.Unmarshal([]byte(got[strings.IndexByte(got, '{'):]), &answer))
	return answer.Result
}

func TestATokenExpiresDuringARunOfChecks(t *testing.T) {
	w := newTeam(t)
	check, used := spell("check", w.token("bot"), "", botsCheck), w.dial(t)
	for range 3 {
		assert.Contains(t, used.exchange(check, 1)[0], "200 OK")
	}
	w.Advance(server.TokenLife)
	assert.Contains(t, used.exchange(check, 1)[0], "401")
}

func TestACheckThatRepeatsItsIdempotencyKeyIsDecidedAfresh(t *testing.T) {
	w := newTeam(t)
	check, ana := spell("check", w.token("ana"), "Idempotency-Key: 1\r\n", botsCheck), w.dial(t)
	for range 2 {
		assert.Contains(t, ana.exchange(check, 1)[0], `"decision":"needs_approval"`)
	}
	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	assert.Contains(t, ana.exchange(check, 1)[0], `"decision":"deny"`)
}

// A proxy sends many people's checks down one connection, with more headers than it remembers.
func TestEachCheckOnAConnectionIsItsOwnTokens(t *testing.T) {
	w := newTeam(t)
	anasCheck, proxy := strings.Replace(botsCheck, "ACC-bot", "ACC-ana", 1), w.dial(t)
	ana, bot := w.token("ana"), w.token("bot")
	for i := range 24 {
		header := fmt.Sprintf("X-Request: %d\r\n", i/3)
		assert.Equal(t, "200", proxy.exchange(spell("check", ana, header, anasCheck), 1)[0][:3])
		assert.Equal(t, "403", proxy.exchange(spell("check", bot, header, anasCheck), 1)[0][:3])
		assert.Equal(t, "401", proxy.exchange(spell("check", ana+"0", header, anasCheck), 1)[0][:3])
	}
}
