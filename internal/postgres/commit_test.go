package postgres_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func (s *site) proxy() *pgtest.Proxy {
	proxy, err := s.schema.Cluster.NewProxy()
	require.NoError(s.T, err)
	s.T.Cleanup(proxy.Close)
	return proxy
}

func TestServersThatRaceSpendATicketOnce(t *testing.T) {
	s := newSite(t)
	servers := []*kernel.Kernel{s.first(), s.another(), s.another()}
	for round := range 5 {
		request := kernel.Request{Action: publish.Action, Resource: strconv.Itoa(round)}
		s.approve(servers[round%3], s.ask(servers[0], request.Resource).Ticket)
		var allowed atomic.Int64
		var racers errgroup.Group
		for i := range 12 {
			racers.Go(func() error {
				decision, err := servers[i%3].Authorize(t.Context(), key("bot"), request)
				if decision.Allowed() {
					allowed.Add(1)
				}
				return err
			})
		}
		require.NoError(t, racers.Wait())
		assert.EqualValues(t, 1, allowed.Load())
	}
}

// deaf is a log whose wake-ups are all lost.
type deaf struct{ shared.Log }

func (deaf) Woken() <-chan struct{} { return nil }

func TestARevocationHoldsAtTheNextDecisionWithNoWakeUp(t *testing.T) {
	s := newSite(t)
	ctx, first, db, path := t.Context(), s.first(), s.connect(), s.newPath()
	require.NoError(t, kernel.Build(ctx, path, db))
	other := s.open(path)
	require.NoError(t, other.Follow(ctx, deaf{db}))
	for name, works := range map[string]func() bool{
		"a login": func() bool {
			account, err := other.Authenticate(ctx, validation.Fingerprint(key("bot").PublicKey()))
			return err == nil && account.Status == "active"
		},
		"a read": func() bool { return second(other.As("ACC-bot").Overview(ctx)) == nil },
		"a check": func() bool {
			decision, err := other.Check(ctx, "ACC-bot", publish)
			return err == nil && decision.Verdict != statement.Deny
		},
		"a write": func() bool { return other.StoreFiles(ctx, "ACC-bot", [][]byte{{1}}) == nil },
	} {
		for _, op := range []statement.Op{statement.SuspendAccount, statement.ResumeAccount} {
			require.NoError(t, second(first.Propose(ctx, key("ana"), "", statement.Change{Op: op, Account: "ACC-bot"})))
			assert.Equal(t, op == statement.ResumeAccount, works(), "%s after %s", name, op)
		}
	}
	checkpoint, err := other.Checkpoint(ctx)
	require.NoError(t, err)
	time.AfterFunc(100*time.Millisecond, func() { _, _ = first.Authorize(ctx, key("bot"), publish) })
	require.NoError(t, second(other.WaitForRecord(ctx, checkpoint.Size)))
}

func TestACommitThatIsCutIsSettledByLooking(t *testing.T) {
	s := newSite(t)
	first, proxy := s.first(), s.proxy()
	other := s.anotherAt(s.schema.URLThrough(proxy.Folder))
	for i, cut := range []pgtest.Cut{pgtest.CutRequest, pgtest.CutAnswer, pgtest.CutAndDelay} {
		resource := strconv.Itoa(i)
		ticket := s.ask(other, resource).Ticket
		s.approve(first, ticket)
		proxy.CutNext(cut)
		decision := s.ask(other, resource)
		require.EqualValues(t, i+1, proxy.Cuts.Load())
		assert.True(t, decision.Allowed(), "cut %d", cut)
		assert.Equal(t, fmt.Sprint(decision.Record+1), s.sql("SELECT count(*) FROM kgov_records"), "it was written once")
	}
	proxy.CutNext(pgtest.CutAnswer)
	assert.True(t, s.has(first.Client, s.store(other, "bot", []byte("a script"))))
	assert.Equal(t, s.export(first), s.export(other))
}

// overtaken is a log on which another server gets in once, between a turn and its append.
type overtaken struct {
	shared.Log
	by *atomic.Pointer[func()]
}

type overtakenTurn struct {
	shared.Turn
	log overtaken
}

func (o overtaken) Turn(ctx context.Context) (shared.Turn, error) {
	turn, err := o.Log.Turn(ctx)
	return overtakenTurn{turn, o}, err
}

// Append goes ahead as if it still had the turn, so that only its condition can stop it.
func (t overtakenTurn) Append(ctx context.Context, batch shared.Batch) error {
	if overtake := t.log.by.Swap(nil); overtake != nil {
		postgres.Unlock(ctx, t.Turn)
		(*overtake)()
	}
	return t.Turn.Append(ctx, batch)
}

func TestAServerThatLosesThePositionDecidesAgain(t *testing.T) {
	s := newSite(t)
	first, log := s.first(), overtaken{s.connect(), new(atomic.Pointer[func()])}
	other := s.open(s.backup(first))
	require.NoError(t, other.Follow(t.Context(), log))
	s.approve(first, s.ask(first, publish.Resource).Ticket)
	log.by.Store(new(func() {
		won, err := first.Authorize(t.Context(), key("bot"), publish)
		assert.NoError(t, err)
		assert.True(t, won.Allowed())
	}))
	assert.Equal(t, statement.NeedsApproval, s.ask(other, publish.Resource).Verdict, "the ticket is spent once")
	assert.Equal(t, s.export(first), s.export(other))
}

// dozing is a log whose server sleeps through its next turn, and loses it.
type dozing struct {
	shared.Log
	// before is called before that turn, and meanwhile once it is lost.
	before, meanwhile func()
	armed             atomic.Bool
}

func (*dozing) Woken() <-chan struct{} { return nil }

func (d *dozing) Turn(ctx context.Context) (shared.Turn, error) {
	if !d.armed.Swap(false) {
		return d.Log.Turn(ctx)
	}
	d.before()
	turn, err := d.Log.Turn(ctx)
	if err == nil {
		postgres.Cut(ctx, turn)
		d.meanwhile()
	}
	return turn, err
}

func TestAServerThatSleepsThroughItsTurnTakesAnother(t *testing.T) {
	s := newSite(t)
	ctx, first, log := t.Context(), s.first(), &dozing{Log: s.connect()}
	other := s.open(s.backup(first))
	require.NoError(t, other.Follow(ctx, log))
	storing := func(content byte) func() {
		return func() { assert.NoError(t, first.StoreFiles(ctx, "ACC-ana", [][]byte{{content}})) }
	}
	log.before, log.meanwhile = storing(1), storing(2)
	log.armed.Store(true)
	s.store(other, "bot", []byte("it finds more stored files than its turn's head has"))

	require.NoError(t, second(first.Propose(ctx, key("ana"), "", statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})))
	log.before, log.meanwhile = func() {}, func() {
		assert.NoError(t, second(first.Propose(ctx, key("ana"), "", statement.Change{Op: statement.ResumeAccount, Account: "ACC-bot"})))
	}
	log.armed.Store(true)
	s.store(other, "bot", []byte("its refusal is out of date"))
}

func TestATurnLastsOnlyWhileItsServerIsAwake(t *testing.T) {
	s := newSite(t)
	ctx, first := t.Context(), s.first()
	slowSite := &site{kgovtest.New(t), kgovtest.Database(t)}
	slowSite.first()
	slow, err := slowSite.connect().Turn(ctx)
	require.NoError(t, err)
	frozen, err := s.connect().Turn(ctx)
	require.NoError(t, err)
	postgres.Freeze(frozen)

	s.ask(first, "this waits for the turn")
	require.Error(t, frozen.Append(ctx, shared.Batch{Root: frozen.Head().Root}))
	require.NoError(t, slow.Append(ctx, shared.Batch{Root: slow.Head().Root}))
}

func TestADatabaseThatCannotKeepItsPromisesIsRefused(t *testing.T) {
	t.Parallel()
	s := &site{kgovtest.New(t), kgovtest.OwnDatabase(t)}
	ctx, cluster, first := t.Context(), s.schema.Cluster, s.first()
	decides := func() error { return second(first.Check(ctx, "ACC-bot", publish)) }
	refusedFor := func(cause string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.ErrorContains(t, decides(), cause)
			assert.ErrorIs(t, decides(), storage.ErrBusy)
		}, patience, 10*time.Millisecond)
		_, err := postgres.Open(ctx, s.schema.URL(), "", quiet)
		require.ErrorContains(t, err, cause)
		assert.NotEmpty(t, kernel.Hint(err))
	}
	works := func() { require.Eventually(t, func() bool { return decides() == nil }, patience, 10*time.Millisecond) }
	for _, setting := range []string{"fsync", "synchronous_commit"} {
		s.sql("ALTER SYSTEM SET "+setting+" = off", "SELECT pg_reload_conf()")
		refusedFor(setting + " off")
		s.sql("ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
		works()
	}
	require.ErrorContains(t, second(postgres.Open(ctx, s.schema.URL()+"&synchronous_commit=off", "", quiet)), "synchronous_commit off")
	s.sql("ALTER TABLE kgov_records SET UNLOGGED")
	require.ErrorContains(t, second(postgres.Open(ctx, s.schema.URL(), "", quiet)), "unlogged")
	s.sql("ALTER TABLE kgov_records SET LOGGED")

	require.NoError(t, cluster.RestartAsStandby())
	refusedFor("is a standby")
	s.sql("SELECT pg_promote()")
	works()

	// A commit whose wait for a standby is cancelled shows, and is on no standby.
	s.sql("ALTER SYSTEM SET synchronous_standby_names = absent", "SELECT pg_reload_conf()")
	require.Eventually(t, func() bool { return s.sql("SHOW synchronous_standby_names") == "absent" }, patience, 10*time.Millisecond)
	require.ErrorContains(t, second(postgres.Open(ctx, s.schema.URL()+"&synchronous_commit=local", "", quiet)), "set to local")
	answered := make(chan error, 1)
	go func() { answered <- second(first.Authorize(ctx, key("bot"), publish)) }()
	for range 3 {
		require.Eventually(t, func() bool {
			return len(answered) > 0 || s.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") != ""
		}, patience, 10*time.Millisecond)
	}
	require.Empty(t, answered, "it is not acknowledged")
	s.sql("ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
	require.NoError(t, <-answered)
	assert.Equal(t, "2", s.sql("SELECT count(*) FROM kgov_records"))

	// The end of a run waits on the server's disk while the database is down.
	s.approve(first, s.ask(first, publish.Resource).Ticket)
	start := s.ask(first, publish.Resource)
	cluster.Crash()
	require.ErrorIs(t, decides(), storage.ErrBusy)
	require.NoError(t, first.Finish(ctx, start, 0, nil))
	require.NoError(t, cluster.Start())
	other := s.another()
	require.Eventually(t, func() bool {
		entry, err := other.Record(ctx, start.Record)
		return err == nil && !entry.Unfinished
	}, patience, 50*time.Millisecond)
}
