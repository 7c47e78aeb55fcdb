package kernel_test

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const onPostgres = "KGOV_TEST_ON_POSTGRES"

// This runs the package's other tests again on two kernels that share a database. They take
// the calls in turns, so each call must see what the other kernel has just done.
func TestTheServiceIsTheSameOnPostgres(t *testing.T) {
	t.Parallel()
	kgovtest.Need(t, pgtest.Program())
	// Beside those that no transport runs: these write to the store's file from outside,
	// or count the steps of a sweep, which each server takes for itself.
	skipped := "OnPostgres|OverASocket|OnAServer|Memory|OutlastsABusyStore|^Example|^Fuzz" +
		"|VouchedForMayLookLike|APurgeKeepsOpenTickets|CopiesKeepStoredFiles|AWaitingFinishCounts|WatchFollowsOtherProcesses|WatchEndsIfARestore|AnotherProcessesRevocation" +
		"|ARoundTakesAsManySteps|AProposerMayVouch"
	if os.Getenv("KGOV_SOAK") == "" { // long tables of cases for the rules, each with a store of its own
		skipped += "|^TestDecisions$|NoPrivilegeIsLent|ForgedTrees|OnlyAPlainAsk|ALongLogIsSearched|AHugeExpansion"
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.skip", skipped, "-test.timeout=8m")
	again.Env = append(os.Environ(), onPostgres+"=1", kgovtest.Built+"="+kgovtest.Binary(t))
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func init() {
	if os.Getenv(onPostgres) != "" {
		kgovtest.Through = throughPostgres
	}
}

// secondKernels has the other kernel of each World.
var secondKernels sync.Map

func throughPostgres(w *kgovtest.World, direct kernel.Service, account statement.AccountID) kernel.Service {
	if other, ok := secondKernels.Load(w); ok {
		return inTurns(direct, other.(*kernel.Kernel).As(account).Service)
	}
	ctx, schema := w.T.Context(), kgovtest.Database(w.T)
	open := func() *postgres.DB {
		db, err := postgres.Open(ctx, schema.URL(), postgres.KeyFile(schema.Key), slog.New(slog.DiscardHandler))
		require.NoError(w.T, err)
		w.T.Cleanup(db.Close)
		return db
	}
	require.NoError(w.T, w.Follow(ctx, open()))
	db, path := open(), filepath.Join(w.T.TempDir(), "second.db")
	require.NoError(w.T, kernel.Build(ctx, path, db))
	second, err := kernel.Open(path, kernel.WithClock(w.Now))
	require.NoError(w.T, err)
	require.NoError(w.T, second.Follow(ctx, db))
	w.T.Cleanup(func() { require.NoError(w.T, second.Close()) })
	secondKernels.Store(w, second)
	return inTurns(direct, second.Service)
}

type turns struct {
	handlers [2][]remote.Handler
	calls    atomic.Uint64
}

func inTurns(first, second kernel.Service) kernel.Service {
	return remote.Service(&turns{handlers: [2][]remote.Handler{remote.Handlers(first), remote.Handlers(second)}})
}

// Call gives each kernel three calls, since with an even number one might get every write.
func (t *turns) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	handlers := t.handlers[t.calls.Add(1)/3%2]
	named := slices.IndexFunc(handlers, func(handler remote.Handler) bool { return handler.Name == method })
	return remote.Encode(handlers[named].Serve(ctx, body)), nil
}
