package server_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// headersOnly sends a call's headers and none of its body, so an answer shows that none was waited for.
func (w *team) headersOnly(method, headers string) int {
	conn, err := net.Dial("tcp", strings.TrimPrefix(w.server.URL, "http://"))
	require.NoError(w.T, err)
	defer func() { _ = conn.Close() }()
	_, err = fmt.Fprintf(conn, "POST /v1/%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", method, headers)
	require.NoError(w.T, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(w.T, err)
	require.NoError(w.T, response.Body.Close())
	return response.StatusCode
}

func TestACallPastALimitIsRefusedUnread(t *testing.T) {
	w := newTeam(t)
	token := w.token("bot")
	bearer := "Authorization: Bearer " + token + "\r\n"
	assert.Equal(t, http.StatusUnauthorized, w.headersOnly("store_files", "Content-Length: 1000"))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.headersOnly("login", "Content-Length: 20000"))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.headersOnly("check", bearer+fmt.Sprint("Content-Length: ", remote.SmallBody+1)))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.headersOnly("store_files", bearer+fmt.Sprint("Content-Length: ", remote.LargeBody+1)))
	assert.Equal(t, http.StatusLengthRequired, w.headersOnly("check", bearer+"Transfer-Encoding: chunked"))
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, w.headersOnly("check", "X: "+strings.Repeat("x", 32<<10)))
	for _, body := range []string{"", "{", `{"as":1}`, `{"what":1}`} {
		status, _ := w.post(token, "check", body)
		assert.Equal(t, http.StatusBadRequest, status, body)
	}
	status, _ := w.send(http.MethodGet, "/v1/overview", token, "")
	assert.Equal(t, http.StatusMethodNotAllowed, status)
	// Large calls give their places back.
	client := w.server.Client(key("bot"))
	for i := range 8 {
		require.NoError(t, client.StoreFiles(t.Context(), "ACC-bot", [][]byte{make([]byte, 200<<10+i)}))
	}
}

func TestOneAccountsFloodHoldsUpNoOther(t *testing.T) {
	w := newTeamAt(t, 1)
	bot, ana := w.token("bot"), w.token("ana")
	require.Eventually(t, func() bool {
		status, _ := w.post(bot, "overview", "{}")
		return status == http.StatusTooManyRequests
	}, time.Minute, time.Millisecond)
	status, _ := w.post(ana, "overview", "{}")
	assert.Equal(t, http.StatusOK, status)
	_, err := w.server.Client(key("bot")).Overview(t.Context())
	assert.NoError(t, err, "kgov's own client waits its turn")
}

func TestOneStrangersFloodHoldsUpNoOtherBehindAProxy(t *testing.T) {
	k := newTeam(t).Kernel
	s := server.New(k, server.Options{URL: "https://kgov.invalid"})
	status := func(verb, peer, forwarded string) int {
		request, answer := httptest.NewRequestWithContext(t.Context(), verb, "/v1/challenge", strings.NewReader("{}")), httptest.NewRecorder()
		request.RemoteAddr = peer
		request.Header.Set("X-Forwarded-For", forwarded)
		s.ServeHTTP(answer, request)
		return answer.Code
	}
	const proxy, most = "127.0.0.1:1", 100_000
	isLimited := func(peer string, forwarded func(int) string) bool {
		for i := range most {
			if status(http.MethodGet, peer, forwarded(i)) == http.StatusTooManyRequests {
				return true
			}
		}
		return false
	}
	invented := func(i int) string { return fmt.Sprintf("2001:db8:%x:%x::1", i>>16, i&0xffff) }
	require.True(t, isLimited(proxy, func(i int) string { return invented(i) + ", 192.0.2.1" }), "a call that is no POST counts too")
	for range 50 {
		require.Equal(t, http.StatusOK, status(http.MethodPost, proxy, "192.0.2.2:4711"))
	}
	assert.True(t, isLimited("192.0.2.3:1", invented), "another machine is not believed")
	s = server.New(k, server.Options{})
	assert.True(t, isLimited(proxy, invented), "nor is this one, with no --url")
}

func TestAnAccountHasOnlySoManyCallsUnderWay(t *testing.T) {
	w := newTeamAt(t, 2*server.MaxCalls)
	bot, ana := w.token("bot"), w.token("ana")
	ctx, cancel := context.WithCancel(t.Context())
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer cancel()
	post := func(token, method, body string) int {
		request, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/"+method, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		w.server.ServeHTTP(answer, request)
		return answer.Code
	}
	ticket := encode(t, w.Ask("bot", publish).Ticket)
	for range server.MaxCalls {
		waiting.Go(func() { post(bot, "wait_for_ticket", ticket) })
	}
	w.awaitMetric(fmt.Sprint("kgov_waiting_calls ", server.MaxCalls))
	assert.Equal(t, http.StatusTooManyRequests, post(bot, "overview", "{}"))
	assert.Equal(t, http.StatusOK, post(ana, "overview", "{}"))
}

func writeCertificate(t *testing.T, folder string, serial int64) *x509.CertPool {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	require.NoError(t, os.WriteFile(filepath.Join(folder, "chain"), chain, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
	pool := x509.NewCertPool()
	require.True(t, pool.AppendCertsFromPEM(chain))
	return pool
}

// listenOn starts a further server, and returns its URL.
func (w *team) listenOn(address string, certificate *server.Certificate) string {
	listener, err := server.Listen(address, certificate)
	require.NoError(w.T, err)
	ctx, stop := context.WithCancel(w.T.Context())
	done := make(chan error)
	go func() { done <- server.New(w.Kernel, server.Options{}).Serve(ctx, listener) }()
	w.T.Cleanup(func() { stop(); require.NoError(w.T, <-done) })
	return listener.URL
}

// callAt makes one call, trusting some certificates.
func (w *team) callAt(url string, trusted *x509.CertPool) error {
	carrier, place := overhttp.New(url), w.server.Workspace()
	defer func() { _ = carrier.Close() }()
	carrier.Transport.TLSClientConfig, place.Server = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}, url
	_, err := remote.NewLink(carrier, place, func() (ssh.Signer, error) { return key("bot"), nil }).Overview(w.T.Context())
	return err
}

func TestARenewedCertificateIsUsedAtOnce(t *testing.T) {
	w, folder := newTeam(t), t.TempDir()
	first := writeCertificate(t, folder, 1)
	certificate, err := server.LoadCertificate(filepath.Join(folder, "chain"), filepath.Join(folder, "key"), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	url := w.listenOn("127.0.0.1:0", certificate)
	require.NoError(t, w.callAt(url, first))

	require.NoError(t, os.WriteFile(filepath.Join(folder, "key"), []byte("half written"), 0o600))
	require.NoError(t, w.callAt(url, first))

	second := writeCertificate(t, folder, 2)
	require.NoError(t, w.callAt(url, second))
	assert.Contains(t, kernel.Hint(w.callAt(url, first)), "certificate authority")
}

func TestAnAddressThatIsNearlyRightSaysWhatToChange(t *testing.T) {
	w, folder := newTeam(t), t.TempDir()
	trusted := writeCertificate(t, folder, 1)
	certificate, err := server.LoadCertificate(filepath.Join(folder, "chain"), filepath.Join(folder, "key"), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	secure := w.listenOn("127.0.0.1:0", certificate)
	for url, want := range map[string]string{
		strings.Replace(secure, "127.0.0.1", "localhost", 1): "the name that the certificate is for",
		strings.Replace(secure, "https", "http", 1):          "is at https://",
		strings.Replace(w.server.URL, "http", "https", 1):    "is at http://",
	} {
		assert.Contains(t, kernel.Hint(w.callAt(url, trusted)), want, url)
	}
}

func TestASocketThatWasLeftBehindIsReplacedAndALiveOneIsNot(t *testing.T) {
	folder, err := os.MkdirTemp("", "kgov-") // the test's own folder makes too long a name
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	path := filepath.Join(folder, "socket")
	left, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	left.SetUnlinkOnClose(false)
	require.NoError(t, left.Close())

	w := newTeam(t)
	url := w.listenOn("unix:"+path, nil)
	_, err = server.Listen("unix:"+path, nil)
	require.Error(t, err)
	assert.NoError(t, w.callAt(url, nil))
}
