package remote_test

import (
	"context"
	"io"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// The tests of pkg/kernel run over this package too. These are of what only a transport has.

const echo remote.Method[string, string] = "echo"

func serve(t *testing.T, answer func(context.Context, string) (string, error)) *remote.Socket {
	server := &remote.Server{Handlers: []remote.Handler{echo.Handle(100, answer)}}
	socket := &remote.Socket{Path: kgovtest.Serve(t, server.Serve)}
	t.Cleanup(socket.Close)
	return socket
}

func TestTheTableHasEveryMethod(t *testing.T) {
	assert.Len(t, remote.Handlers(kgovtest.New(t).Service), reflect.TypeFor[kernel.Service]().NumMethod())
}

func TestABadCallIsRefusedAndTheNextIsServed(t *testing.T) {
	socket := serve(t, func(_ context.Context, in string) (string, error) { return in[1:], nil })
	for cause, call := range map[string]func() (string, error){
		"the limit is 100": func() (string, error) { return echo.Call(t.Context(), socket, strings.Repeat("x", 5<<20)) },
		"no method":        func() (string, error) { return remote.Method[string, string]("other").Call(t.Context(), socket, "x") },
		"not a valid call": func() (string, error) { return remote.Method[int, string](echo).Call(t.Context(), socket, 1) },
		"not UTF-8":        func() (string, error) { return echo.Call(t.Context(), socket, "\xff") },
		"out of range":     func() (string, error) { return echo.Call(t.Context(), socket, "") },
	} {
		_, err := call()
		assert.ErrorContains(t, err, cause)
		out, err := echo.Call(t.Context(), socket, "-next")
		require.NoError(t, err, cause)
		assert.Equal(t, "next", out)
	}
	conn, err := net.Dial("unix", socket.Path)
	require.NoError(t, err)
	_, err = io.WriteString(conn, "\x04\xff\xff\xff\xffecho")
	require.NoError(t, err)
	answer, _ := io.ReadAll(conn)
	assert.Contains(t, string(answer), "4294967295 bytes")
}

func TestCallsAreLimitedAndEndWithTheirCallers(t *testing.T) {
	var began, ended sync.WaitGroup
	began.Add(remote.MaxConnections)
	ended.Add(remote.MaxConnections)
	socket := serve(t, func(ctx context.Context, _ string) (string, error) {
		defer ended.Done()
		began.Done()
		<-ctx.Done()
		return "", ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	for range remote.MaxConnections {
		ended.Go(func() {
			_, err := echo.Call(ctx, socket, "")
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	began.Wait()
	_, err := echo.Call(t.Context(), socket, "")
	assert.ErrorIs(t, err, storage.ErrBusy)
	assert.Contains(t, kernel.Hint(err), "try again")
	cancel()
	ended.Wait()
}

func TestEveryMethodButTheWritesIsKnownToOnlyRead(t *testing.T) {
	var writes []string
	for _, handler := range remote.Handlers(kgovtest.New(t).Service) {
		if !remote.OnlyReads(handler.Name) {
			writes = append(writes, handler.Name)
		}
	}
	assert.ElementsMatch(t, []string{"submit", "submit_as_guest", "submit_finish", "submit_signed", "store_files"}, writes)
}
