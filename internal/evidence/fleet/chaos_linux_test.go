package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A load keeps a fleet busy, and remembers all that it was told. A call may fail: what counts
// is that no answer is false.
type load struct {
	*fleet
	ctx context.Context

	mu        sync.Mutex
	decisions []answer
	files     []statement.Digest

	// These count the rounds of each kind of work that went through.
	writes, races, revocations, runs atomic.Int64
	// refusals counts the calls after a revocation that were refused, and did not just fail.
	refusals atomic.Int64
}

// An answer is a decision, with the resource that it was about if it was a request's.
type answer struct {
	kernel.Decision
	resource string
}

// ask reports whether a request got an answer.
func (l *load) ask(bot *kernel.Client, request kernel.Request) (kernel.Decision, bool) {
	decision, err := bot.Authorize(l.ctx, key("bot"), request)
	return decision, l.remember(answer{decision, request.Resource}, err)
}

func (l *load) heard(decision kernel.Decision, err error) bool {
	return l.remember(answer{Decision: decision}, err)
}

func (l *load) remember(decision answer, err error) bool {
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.decisions = append(l.decisions, decision)
	}
	return err == nil
}

func (l *load) write(bot *kernel.Client) {
	if _, answered := l.ask(bot, kernel.Request{Action: "read", Resource: rand.Text()}); answered {
		l.writes.Add(1)
	}
}

func (l *load) store(bot *kernel.Client) {
	content := bytes.Repeat([]byte(rand.Text()), 200)
	if bot.StoreFiles(l.ctx, "ACC-bot", [][]byte{content}) == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.files = append(l.files, statement.DigestOf(content))
	}
}

// race has a ticket approved, and asked for at all three servers at once.
func (l *load) race(bot, ana *kernel.Client) {
	request := publishing(rand.Text())
	asked, answered := l.ask(bot, request)
	if !answered {
		return
	}
	ticket, err := ana.Ticket(l.ctx, asked.Ticket)
	assert.NotErrorIs(l.T, err, kernel.ErrNotFound)
	if err != nil || !l.heard(ana.Vote(l.ctx, key("ana"), ticket, statement.Approve, "")) {
		return
	}
	var racers sync.WaitGroup
	var allowed atomic.Int64
	for range l.servers {
		racers.Go(func() {
			if decision, answered := l.ask(bot, request); answered && decision.Allowed() {
				allowed.Add(1)
			}
		})
	}
	racers.Wait()
	assert.LessOrEqual(l.T, allowed.Load(), int64(1), "%s was spent twice", asked.Ticket)
	l.races.Add(1)
}

func (l *load) logIn(name string, at *server) (string, error) {
	challenge, err := remote.GetChallenge.Call(l.ctx, caller{server: at}, remote.None{})
	if err != nil {
		return "", err
	}
	login, err := validation.Login{Server: l.balancer.URL, Store: challenge.Store, Challenge: challenge.Challenge}.SignedBy(key(name))
	if err != nil {
		return "", err
	}
	token, err := remote.LogIn.Call(l.ctx, caller{server: at}, login)
	return token.Token, err
}

// revoke enrols an agent and ends its rights. The moment that is acknowledged, it tries every server once.
func (l *load) revoke(ana *kernel.Client) {
	name, reading := "gone-"+rand.Text(), kernel.Request{Action: "read", Resource: "r"}
	if !l.heard(ana.Propose(l.ctx, key("ana"), "", kgovtest.Agent(name)...)) {
		return
	}
	at := l.servers[l.revocations.Load()%3]
	token, err := l.logIn(name, at)
	admins, noAdmin := l.logIn("ana", at)
	if err != nil || noAdmin != nil || !l.heard(ana.Propose(l.ctx, key("ana"), "",
		statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(key(name).PublicKey())},
		statement.Change{Op: statement.SuspendAccount, Account: kgovtest.ID(name)})) {
		return
	}
	var tries sync.WaitGroup
	for _, s := range l.servers {
		tries.Go(func() {
			reply, _ := caller{s, token}.post(l.ctx, "overview", []byte("{}"))
			assert.NotEqual(l.T, http.StatusOK, reply.Status, "server %s lets %s read", s.name, name)
			l.refused(reply.Status == http.StatusUnauthorized)
		})
		tries.Go(func() {
			_, err := l.logIn(name, s)
			assert.Error(l.T, err, "server %s lets %s log in", s.name, name)
			l.refused(errors.Is(err, kernel.ErrInvalid))
		})
		tries.Go(func() {
			decision, err := remote.Service(caller{s, admins}).Check(l.ctx, kgovtest.ID(name), reading)
			assert.False(l.T, decision.Allowed(), "server %s allows %s", s.name, name)
			l.refused(err == nil)
		})
	}
	tries.Wait()
	l.revocations.Add(1)
}

func (l *load) refused(plainly bool) {
	if plainly {
		l.refusals.Add(1)
	}
}

func (l *load) run(bot *kernel.Client) {
	var printed buffer
	result, err := tray.Open(bot).Run(l.ctx, key("bot"), "deploy", tray.RunOptions{Stdout: &printed})
	if result.Decision.Allowed() {
		l.remember(answer{result.Decision, "deploy"}, nil)
	}
	if err == nil && printed.String() == "deployed\n" {
		l.runs.Add(1)
	}
}

// start returns a function that lets the work under way end.
func (l *load) start() (stop func()) {
	var workers sync.WaitGroup
	var stopped atomic.Bool
	repeat := func(pause time.Duration, work func(bot, ana *kernel.Client)) {
		bot, ana := l.client("bot"), l.client("ana")
		workers.Go(func() {
			for ; !stopped.Load(); time.Sleep(pause) {
				work(bot, ana)
			}
		})
	}
	for range 6 {
		repeat(5*time.Millisecond, func(bot, _ *kernel.Client) { l.write(bot) })
	}
	repeat(50*time.Millisecond, func(bot, _ *kernel.Client) { l.store(bot) })
	repeat(100*time.Millisecond, l.race)
	repeat(100*time.Millisecond, func(_, ana *kernel.Client) { l.revoke(ana) })
	for range 2 {
		repeat(100*time.Millisecond, func(bot, _ *kernel.Client) { l.run(bot) })
	}
	return sync.OnceFunc(func() {
		stopped.Store(true)
		workers.Wait()
	})
}

// awaitProgress returns once each of the counters has gone up.
func (l *load) awaitProgress(counters ...*atomic.Int64) {
	for _, counter := range counters {
		before := counter.Load()
		require.Eventually(l.T, func() bool { return counter.Load() > before }, patience, 5*time.Millisecond)
	}
}

// faults each return once things are mended.
func (l *load) faults() []func(*server) {
	cluster := l.schema.Cluster
	cutting := func(cut pgtest.Cut) func(*server) {
		return func(s *server) {
			before := s.proxy.Cuts.Load()
			s.proxy.CutNext(cut)
			require.Eventually(l.T, func() bool { return s.proxy.Cuts.Load() > before }, patience, time.Millisecond)
		}
	}
	restart := func(s *server) {
		s.start()
		s.awaitHealth()
	}
	return []func(*server){
		cutting(pgtest.CutRequest), cutting(pgtest.CutAnswer), cutting(pgtest.CutAndDelay),
		func(s *server) {
			s.kill()
			restart(s)
		},
		func(s *server) { // between the database's commit and the file's
			cutting(pgtest.CutAnswer)(s)
			s.kill()
			restart(s)
		},
		func(s *server) { // the machine is lost
			s.kill()
			require.NoError(l.T, os.Remove(s.db))
			restart(s)
		},
		func(s *server) { // perhaps in its turn
			require.NoError(l.T, s.process.Process.Signal(syscall.SIGSTOP))
			time.Sleep(time.Duration(scale(200, 6000)) * time.Millisecond)
			require.NoError(l.T, s.process.Process.Signal(syscall.SIGCONT))
		},
		func(*server) {
			cluster.Crash()
			require.NoError(l.T, cluster.Start())
		},
		func(*server) {
			cluster.Stop()
			require.NoError(l.T, cluster.Start())
		},
	}
}

// scale picks a figure for the quick run or for the soak.
func scale(quick, soak int) int {
	if os.Getenv("KGOV_SOAK") == "1" {
		return soak
	}
	return quick
}

func TestChaos(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.OwnDatabase(t), 3, kgovtest.Policy("POL-read", `permit (principal, action == Action::"read", resource);`),
		kgovtest.Setting("records_per_hour", "100000000"), kgovtest.Setting("bytes_per_hour", "100000000000"), kgovtest.Setting("max_open_tickets", "100000"))
	f.withRunner()
	f.trust("deploy", "sleep 0.2; echo deployed\n")
	hooks := f.withReceiver()
	f.startAll()
	l := &load{fleet: f, ctx: t.Context()}
	stop := l.start()
	defer stop()

	seed, _ := strconv.ParseUint(os.Getenv("KGOV_SEED"), 10, 64)
	random, faults, made := mathrand.New(mathrand.NewPCG(seed, 0)), l.faults(), 0
	for range scale(1, 12) {
		l.awaitProgress(&l.races, &l.revocations, &l.runs)
		for _, i := range random.Perm(len(faults)) {
			faults[i](f.servers[random.IntN(len(f.servers))])
			l.awaitProgress(&l.writes)
			time.Sleep(time.Duration(random.IntN(scale(100, 1500))) * time.Millisecond)
			made++
		}
	}
	l.awaitProgress(&l.races, &l.revocations, &l.runs)
	stop()

	log := l.settledLog()
	l.checkNothingIsLost(log)
	l.checkNothingIsSpentTwice(log)
	started, abandoned := l.checkEachRunHadOneServer(log)
	repeated, changes := l.checkOneServerNotified(log, hooks, made)
	l.checkFilesAgree(len(log))
	t.Logf("%d faults; %d records, %d answers and %d stored files checked; %d races; %d revocations, then refused %d times; "+
		"%d runs started, %d lost their server; %d notifications, %d repeated, %d changes of sender",
		made, len(log), len(l.decisions), len(l.files), l.races.Load(), l.revocations.Load(), l.refusals.Load(), started, abandoned, len(hooks.all()), repeated, changes)
}

func isRun(entry kernel.LogEntry) bool {
	return entry.Verdict == statement.Allow && entry.Statement != nil && entry.Request().ForRunner()
}

// settledLog returns the log, oldest first, once every run has its end.
func (l *load) settledLog() (log []kernel.LogEntry) {
	ana := l.client("ana")
	read := func() {
		for entry, err := range ana.Log(l.ctx, kernel.LogFilter{From: uint64(len(log))}) {
			require.NoError(l.T, err)
			log = append(log, entry)
		}
		slices.SortFunc(log, func(a, b kernel.LogEntry) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	read()
	for _, entry := range log {
		if isRun(entry) && entry.Unfinished {
			require.Eventually(l.T, func() bool {
				now, err := ana.Record(l.ctx, entry.Seq)
				return err == nil && !now.Unfinished
			}, patience, 100*time.Millisecond, "the run %d has no end", entry.Seq)
		}
	}
	read()
	return log
}

func (l *load) checkNothingIsLost(log []kernel.LogEntry) {
	answered := map[uint64]bool{}
	for _, told := range l.decisions {
		decision := told.Decision
		require.Less(l.T, decision.Record, uint64(len(log)))
		entry := log[decision.Record]
		require.Equal(l.T, decision.Ticket, entry.Ticket, "record %d", entry.Seq)
		require.Equal(l.T, told.resource != "", entry.Kind == statement.KindRequest, "record %d", entry.Seq)
		if entry.Kind == statement.KindRequest {
			require.Equal(l.T, []any{decision.Verdict, told.resource}, []any{entry.Verdict, entry.Request().Resource}, "record %d", entry.Seq)
		}
		require.False(l.T, answered[entry.Seq], "two statements were given record %d", entry.Seq)
		answered[entry.Seq] = true
	}
	for _, s := range l.servers {
		found, err := l.client("bot", s).ReadFiles(l.ctx, l.files[max(0, len(l.files)-2000):])
		require.NoError(l.T, err)
		require.Len(l.T, found, min(len(l.files), 2000))
	}
}

func (l *load) checkNothingIsSpentTwice(log []kernel.LogEntry) {
	spent := map[statement.TicketID]bool{}
	for _, entry := range log {
		if entry.Kind == statement.KindRequest && entry.Verdict == statement.Allow && entry.Ticket != "" {
			require.False(l.T, spent[entry.Ticket], "%s was spent twice", entry.Ticket)
			spent[entry.Ticket] = true
		}
	}
	require.NotEmpty(l.T, spent)
}

func (l *load) checkEachRunHadOneServer(log []kernel.LogEntry) (started, abandoned int) {
	starts := map[int]bool{}
	for _, s := range l.servers {
		for _, match := range regexp.MustCompile(`"a run starts","run":(\d+)`).FindAllStringSubmatch(s.log.String(), -1) {
			run, _ := strconv.Atoi(match[1])
			require.False(l.T, starts[run], "the run %d was started twice", run)
			require.True(l.T, isRun(log[run]), "nothing allowed the run %d", run)
			starts[run] = true
		}
	}
	for _, entry := range log {
		if entry.Kind == statement.KindFinish && entry.Observation.Finish.ExitCode == statement.NoExitCode {
			abandoned++
			ended := fmt.Sprintf(`"a run has ended","run":%d,`, entry.Observation.Finish.Start)
			for _, s := range l.servers {
				require.NotContains(l.T, s.log.String(), ended, "a run was given up whose server knew its end")
			}
		}
	}
	require.NotEmpty(l.T, starts)
	return len(starts), abandoned
}

// checkOneServerNotified allows each fault one change of sender, and one repeat: that of the message under way.
func (l *load) checkOneServerNotified(log []kernel.LogEntry, hooks *receiver, faults int) (repeated, changes int) {
	for _, entry := range log {
		if entry.Kind == statement.KindRequest && entry.Verdict == statement.NeedsApproval {
			hooks.await(l.T, entry.Ticket)
		}
	}
	all, seen := hooks.all(), map[string]bool{}
	for i, told := range all {
		if seen[told.header.Get("webhook-id")] {
			repeated++
		}
		seen[told.header.Get("webhook-id")] = true
		if i > 0 && told.from != all[i-1].from {
			changes++
		}
	}
	assert.LessOrEqual(l.T, repeated, faults)
	assert.LessOrEqual(l.T, changes, faults)
	return repeated, changes
}

// checkFilesAgree audits each server's file.
func (l *load) checkFilesAgree(records int) {
	roots := map[statement.Digest]bool{}
	for _, s := range l.servers {
		s.awaitHealth()
		s.kill()
		report, err := kernel.VerifyFile(l.ctx, s.db, kernel.AuditOptions{})
		require.NoError(l.T, err)
		require.EqualValues(l.T, records, report.Records)
		roots[report.Root] = true
	}
	require.Len(l.T, roots, 1)
}
