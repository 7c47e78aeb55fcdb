package kernel_test

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/server/servertest"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

const overHTTP = "KGOV_TEST_OVER_HTTP"

// This runs the package's other tests again, through a real server and with real logins.
func TestTheServiceIsTheSameOnAServer(t *testing.T) {
	// Beside those that no transport runs: a server takes an agent's "all tickets" to mean its own.
	const skipped = "AnAgentsClientReadsOnly|OverASocket|OnAServer|OnPostgres|Memory|OutlastsABusyStore|^Example|^Fuzz"
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.skip", skipped, "-test.timeout=4m")
	again.Env = append(os.Environ(), overHTTP+"=1", kgovtest.Built+"="+kgovtest.Binary(t))
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func init() {
	if os.Getenv(overHTTP) != "" {
		kgovtest.Through = throughServer
	}
}

// A team sends each call with the key of someone who may make it. A call that nobody could
// make of a server, such as the guest's, goes over a socket.
type team struct {
	direct  kernel.Service
	only    statement.AccountID
	server  *servertest.Server
	links   sync.Map
	offline remote.Transport
}

func throughServer(w *kgovtest.World, direct kernel.Service, account statement.AccountID) kernel.Service {
	own, err := kernel.OpenWorkspace(workspace.Workspace{Root: w.Root, DB: w.DB}, kernel.WithClock(w.Now))
	require.NoError(w.T, err)
	w.T.Cleanup(func() { require.NoError(w.T, own.Close()) })
	socket := &remote.Socket{Path: kgovtest.Serve(w.T, (&remote.Server{Handlers: remote.Handlers(direct)}).Serve)}
	w.T.Cleanup(socket.Close)
	return remote.Service(&team{direct: direct, only: account, server: servertest.Start(w.T, own, nil), offline: socket})
}

func (t *team) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	names := []string{"ana", "ben", "cy"}
	if owner := cmp.Or(t.only, ownerOf(method, body)); owner != "" {
		names = []string{strings.TrimPrefix(string(owner), "ACC-")}
	}
	for _, name := range names {
		_, err := t.direct.Authenticate(ctx, validation.Fingerprint(key(name).PublicKey()))
		if err != nil {
			continue
		}
		link, ok := t.links.Load(name)
		if !ok {
			link, _ = t.links.LoadOrStore(name, t.server.Link(key(name)))
		}
		return link.(*remote.Link).Call(ctx, method, body)
	}
	return t.offline.Call(ctx, method, body)
}

// ownerOf returns whose own an unsigned write is.
func ownerOf(method string, body []byte) statement.AccountID {
	var named struct {
		By       statement.AccountID `json:"by"`
		As       statement.AccountID `json:"as"`
		SignedBy statement.AccountID `json:"signed_by"`
	}
	if remote.OnlyReads(method) || method == "submit" {
		return ""
	}
	_ = json.Unmarshal(body, &named)
	return cmp.Or(named.By, named.As, named.SignedBy, statement.Guest)
}
