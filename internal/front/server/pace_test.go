package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A network is a server on pipes, whose peers have any address and whose time is simulated.
type network struct {
	*kgovtest.World
	accepted chan net.Conn
	closed   chan struct{}
	close    func()
	// stop returns once the server has stopped.
	stop func()
}

const pipesURL = "https://kgov.invalid"

func onPipes(t *testing.T, test func(*testing.T, *network)) { onPipesWith(t, server.Options{}, test) }

func onPipesWith(t *testing.T, options server.Options, test func(*testing.T, *network)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{World: kgovtest.New(t), accepted: make(chan net.Conn), closed: make(chan struct{})}
		n.close = sync.OnceFunc(func() { close(n.closed) })
		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() {
			assert.NoError(t, server.New(n.Kernel, options).Serve(ctx, &server.Listener{Listener: n, URL: pipesURL}))
		})
		n.stop = func() { stop(); serving.Wait() }
		defer time.Sleep(time.Minute) // for net/http to let go of what it refused
		defer n.stop()
		test(t, n)
	})
}

func (n *network) Addr() net.Addr { return &net.UnixAddr{} }
func (n *network) Close() error   { n.close(); return nil }

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.accepted:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

type pipeEnd struct {
	net.Conn
	peer net.Addr
}

func (p pipeEnd) RemoteAddr() net.Addr { return p.peer }
func (p pipeEnd) CloseWrite() error    { return nil }

// dial connects from one of the addresses that are set aside for documentation.
func (n *network) dial(machine byte) net.Conn {
	ours, theirs := net.Pipe()
	n.accepted <- pipeEnd{theirs, net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, machine}), 1))}
	return ours
}

// begin sends a call that says how long its body is, and as much of that as is given.
func (n *network) begin(token, method string, length int, body string) net.Conn {
	conn := n.dial(200)
	go func() {
		_, _ = fmt.Fprintf(conn, "POST /v1/%s HTTP/1.1\r\nHost: kgov\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", method, token, length, body)
	}()
	return conn
}

func (n *network) answerOn(conn net.Conn, result any) (status int) {
	defer func() { _ = conn.Close() }()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(n.T, err)
	defer func() { _ = response.Body.Close() }()
	require.NoError(n.T, json.UnmarshalRead(response.Body, &struct {
		Result any `json:"result"`
	}{result}))
	return response.StatusCode
}

func (n *network) call(token, method string, in, result any) (status int) {
	body := encode(n.T, in)
	return n.answerOn(n.begin(token, method, len(body), body), result)
}

func (n *network) token(name string) string {
	var challenge remote.Challenge
	var token remote.Token
	n.call("", "challenge", remote.None{}, &challenge)
	login, err := validation.Login{Server: pipesURL, Store: challenge.Store, Challenge: challenge.Challenge}.SignedBy(key(name))
	require.NoError(n.T, err)
	require.Equal(n.T, http.StatusOK, n.call("", "login", login, &token))
	return token.Token
}

func isClosed(conn net.Conn) bool {
	synctest.Wait()
	return conn.SetDeadline(time.Time{}) != nil
}

func TestAPeerThatStallsIsCutOff(t *testing.T) {
	onPipes(t, func(t *testing.T, n *network) {
		page := n.dial(1)
		_, err := io.WriteString(page, "GET /healthz HTTP/1.1\r\nHost: kgov\r\n\r\n")
		require.NoError(t, err)
		stalled := map[string]net.Conn{"sends nothing": n.dial(1), "reads no page": page, "reads no answer": n.begin("", "challenge", 2, "{}")}
		halfSent, large := n.begin("", "challenge", 2, "{"), n.begin(n.token("bot"), "store_files", 5<<20, "{")
		time.Sleep(9 * time.Second)
		for what, conn := range stalled {
			assert.False(t, isClosed(conn), what)
		}
		time.Sleep(2 * time.Second)
		for what, conn := range stalled {
			assert.True(t, isClosed(conn), what)
		}
		assert.Equal(t, http.StatusBadRequest, n.answerOn(halfSent, nil))
		began := time.Now()
		assert.Equal(t, http.StatusBadRequest, n.answerOn(large, nil))
		assert.Equal(t, 39*time.Second, time.Since(began), "5 MiB have 50 seconds")
	})
}

func TestAFewMachinesCannotHoldAllConnections(t *testing.T) {
	onPipes(t, func(t *testing.T, n *network) {
		early := n.dial(100)
		var held []net.Conn
		for machine := range byte(server.MaxConnections / server.MaxFromAddress) {
			for range server.MaxFromAddress {
				held = append(held, n.dial(machine))
			}
			assert.True(t, isClosed(n.dial(machine)), "one machine's limit")
		}
		assert.Equal(t, http.StatusOK, n.call("", "challenge", remote.None{}, nil))
		assert.False(t, isClosed(early))
		open := 0
		for _, conn := range held {
			if conn.SetDeadline(time.Time{}) == nil {
				open++
			}
			_ = conn.Close()
		}
		assert.Equal(t, server.MaxConnections-2, open)
	})
}

func TestSlowLargeCallsHoldUpOnlyTheirOwnAccount(t *testing.T) {
	onPipes(t, func(t *testing.T, n *network) {
		file := []byte(strings.Repeat("large ", 1<<20))
		digests, upload := []statement.Digest{statement.DigestOf(file)}, map[string]any{"as": "ACC-bot", "contents": [][]byte{file}}
		require.Equal(t, http.StatusOK, n.call(n.token("bot"), "store_files", upload, nil))

		download := encode(t, digests)
		for name, stall := range map[string]func(token string){
			"uploads":   func(token string) { n.begin(token, "store_files", remote.LargeBody, "{") },
			"downloads": func(token string) { n.begin(token, "read_files", len(download), download) },
		} {
			for _, account := range []string{"ben", "cy", "bot"} {
				stall(n.token(account))
				stall(n.token(account))
			}
			synctest.Wait()
			var got map[statement.Digest][]byte
			require.Equal(t, http.StatusOK, n.call(n.token("ana"), "read_files", digests, &got), name)
			assert.Len(t, got[digests[0]], len(file))
			assert.Equal(t, http.StatusServiceUnavailable, n.call(n.token("bot"), "read_files", digests, nil), name)
			time.Sleep(time.Hour)
		}
	})
}
