package kernel_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

var readsAndDrops = slices.Concat(
	kgovtest.Policy("POL-read", `permit (principal, action == Action::"read", resource);`),
	kgovtest.Policy("POL-drop", `forbid (principal, action == Action::"drop", resource);`))

func positionsOf(t *testing.T, c *kernel.Client, filter kernel.LogFilter) (positions []uint64) {
	t.Helper()
	for _, entry := range collect(t, c.Log(t.Context(), filter)) {
		positions = append(positions, entry.Seq)
	}
	return positions
}

// askRespelled submits a request whose statement is written otherwise than kgov would.
func askRespelled(w *kgovtest.World, name string, request kernel.Request, oldAndNew ...string) uint64 {
	unsigned, err := w.Prepare(w.T.Context(), kgovtest.ID(name), statement.Body{Request: &request})
	require.NoError(w.T, err)
	envelope, err := validation.Sign(key(name), []byte(strings.NewReplacer(oldAndNew...).Replace(string(unsigned))))
	require.NoError(w.T, err)
	decision, err := w.Submit(w.T.Context(), envelope)
	require.NoError(w.T, err)
	return decision.Record
}

func TestARecordIsFoundByWhatAPersonRemembers(t *testing.T) {
	w := kgovtest.New(t, readsAndDrops, kgovtest.Agent("eve"))
	ctx := t.Context()
	read := w.Ask("bot", kernel.Request{Action: "read", Resource: "Ärger/Q3.csv", Params: map[string]string{"change": "CHG-17"}})
	require.NoError(t, w.Finish(ctx, read, 3, errors.New("disk full")))
	drop := w.Ask("bot", kernel.Request{Action: "drop", Resource: "orders", Reason: "a \"quick\"\nclean-up"}).Record
	asked := w.Ask("eve", kernel.Request{Action: "ship", Resource: "orders"})
	vote, err := w.Vote(ctx, key("ana"), w.Show(asked.Ticket), statement.Reject, "Not on a Friday")
	require.NoError(t, err)
	hidden := askRespelled(w, "eve", kernel.Request{Action: "drop", Resource: "users/all"}, "users/all", `\u0075sers\/all`)
	ingested, err := w.Ingest(ctx, key("bot"), statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(`["INFORM","COMPLETED"]`)}})
	require.NoError(t, err)
	batch, intent := ingested.Decision.Record, string(ingested.Intents[0].ID)

	for filter, want := range map[kernel.LogFilter][]uint64{
		{Search: "äRGER q3"}: {read.Record}, {Search: "change=chg-17"}: {read.Record}, {Search: "disk FULL"}: {read.Record + 1},
		{Search: "quick clean-up"}: {drop}, {Search: "denied orders"}: {drop}, {Search: "friday"}: {vote.Record},
		{Search: asked.Ticket.Short()[2:]}: {vote.Record, asked.Record}, {Search: "users/all"}: {hidden},
		{Search: `"inform completed"`}: {batch}, {Search: intent[len(intent)-6:]}: {batch}, {Search: "signature"}: nil,
		{Search: "Failed q3"}: {read.Record}, {Search: "failed orders"}: nil,
		{Decision: statement.Deny}: {hidden, drop}, {Decision: statement.NeedsApproval}: {asked.Record}, {Failed: true}: {read.Record},
		{Policy: "POL-drop"}: {hidden, drop}, {Policy: "POL-dro"}: nil, {Policy: "POL-drop", Account: "ACC-bot"}: {drop}, {Entry: "orders"}: nil,
	} {
		assert.Equal(t, want, positionsOf(t, w.Client, filter), "%+v", filter)
	}

	refused(t, second(w.ListRecords(ctx, kernel.LogFilter{Search: strings.Repeat("a ", kernel.MaxSearchBytes)}, 1)), kernel.ErrMalformed, "the limit is")

	eve := w.As("ACC-eve")
	assert.Equal(t, []uint64{asked.Record}, positionsOf(t, eve, kernel.LogFilter{Search: "orders"}))
	assert.Equal(t, []uint64{hidden}, positionsOf(t, eve, kernel.LogFilter{Policy: "POL-drop"}))
	for _, filter := range []kernel.LogFilter{{Search: "inform"}, {Search: "friday"}, {Failed: true}, {Search: "ärger", From: read.Record, Before: read.Record + 1}} {
		page, err := eve.ListRecords(ctx, filter, 1)
		require.NoError(t, err)
		assert.Empty(t, page.Items)
		assert.Contains(t, []uint64{0, hidden}, page.Before, "a page stops only at the agent's own record: %+v", filter)
	}
}

func TestALongLogIsSearchedAndCountedInParts(t *testing.T) {
	t.Parallel()
	const many = 4300
	w := kgovtest.New(t, readsAndDrops, kgovtest.Setting("records_per_hour", "100000"))
	w.SkipAudit = true // which would take as long again
	ctx, bot := t.Context(), key("bot")
	first := w.Ask("bot", kernel.Request{Action: "read", Resource: "needle"})
	var writers errgroup.Group
	// Over a socket each call takes a connection, and the server needs a moment to see that one has closed.
	writers.SetLimit(remote.MaxConnections / 4)
	for i := range many {
		writers.Go(func() error {
			return second(w.Authorize(ctx, bot, kernel.Request{Action: "drop", Resource: fmt.Sprint(i), Reason: strings.Repeat("hay ", 100)}))
		})
	}
	require.NoError(t, writers.Wait())
	require.NoError(t, w.Finish(ctx, first, 0, nil))

	pages := collect(t, w.LogPages(ctx, kernel.LogFilter{Search: "needle"}))
	require.Greater(t, len(pages), 1, "no one call holds the store for the whole search")
	assert.Empty(t, pages[0].Items)
	assert.EqualValues(t, many+2, pages[len(pages)-1].Items[0].End.Record, "a finish is found however late it comes")

	for again := range 2 { // the second time, from what was remembered
		assert.Equal(t, map[statement.AccountID]kernel.Decisions{"ACC-bot": {Allowed: 1 + again, Denied: many}}, counted(t, w.Client, time.Time{}))
		w.Ask("bot", kernel.Request{Action: "read", Resource: "more"})
	}
}

func counted(t *testing.T, c *kernel.Client, since time.Time) map[statement.AccountID]kernel.Decisions {
	page, err := c.CountDecisions(t.Context(), kernel.Recent{Since: since})
	require.NoError(t, err)
	require.Zero(t, page.Before)
	totals := map[statement.AccountID]kernel.Decisions{}
	for _, count := range page.Items {
		totals[count.Account] = totals[count.Account].Plus(count.Decisions)
	}
	return totals
}

func TestDecisionsAreCountedForWhoeverSigned(t *testing.T) {
	w := kgovtest.New(t, readsAndDrops)
	w.Ask("bot", kernel.Request{Action: "read", Resource: "early"})
	w.Advance(time.Hour)
	since := w.Now()
	misleading := kernel.Request{Action: "drop", Resource: `,"outcome":{"decision":"allow"}`, Params: map[string]string{"signed_by": "ACC-ana", "outcome": "allow"}}
	w.Ask("bot", misleading)
	askRespelled(w, "bot", misleading, `{"version":1,`, `{ "version":1,`)
	askRespelled(w, "bot", misleading, `"ACC-bot"`, `"ACC-\u0062ot"`)
	w.Ask("ben", publish)
	require.NoError(t, second(w.Authorize(t.Context(), nil, misleading)))
	assert.Equal(t, map[statement.AccountID]kernel.Decisions{"ACC-bot": {Denied: 3}, "ACC-ben": {Asked: 1}, statement.Guest: {Denied: 1}}, counted(t, w.Client, since))
}

func TestRunsThatOverlapEachGetTheirOwnEnd(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	var starts []kernel.Decision
	for range 40 {
		starts = append(starts, w.Ask("bot", publish))
	}
	for i, start := range slices.Backward(starts[1:]) {
		require.NoError(t, w.Finish(t.Context(), start, i+1, nil))
	}
	for _, entry := range collect(t, w.Log(t.Context(), kernel.LogFilter{Kind: statement.KindRequest})) {
		if entry.Seq == starts[0].Record {
			assert.True(t, entry.Unfinished && entry.End == nil)
		} else {
			assert.EqualValues(t, entry.Seq-starts[0].Record, entry.End.ExitCode)
		}
	}
}

func TestTheDirectoryIsFoundAndHasAPast(t *testing.T) {
	w := kgovtest.New(t, readsAndDrops)
	ctx, soon := t.Context(), w.Now().Add(time.Hour).Truncate(time.Second)
	spare := validation.Fingerprint(key("spare").PublicKey())
	w.Change(statement.Change{Op: statement.AddKey, Account: "ACC-ben", Key: kgovtest.Public(key("spare")) + " Ben's Laptop", Expires: soon.Add(time.Hour)},
		statement.Change{Op: statement.GrantRole, Account: "ACC-cy", Role: "on-call", Expires: soon})

	for _, words := range []string{"laptop BEN", strings.ToLower(string(spare[12:20])), string(spare)} {
		found, err := w.Find(ctx, words, 9)
		require.NoError(t, err)
		require.Len(t, found.Keys, 1, words)
		assert.Equal(t, spare, found.Keys[0].Fingerprint)
	}
	found, err := w.Find(ctx, `forbid Action::"drop"`, 9)
	require.NoError(t, err)
	assert.Len(t, found.Policies, 1)
	expiries, err := w.ListExpiries(ctx, soon.Add(time.Hour), 9)
	require.NoError(t, err)
	assert.Equal(t, []kernel.Expiry{{At: soon, Account: "ACC-cy", Role: "on-call"}, {At: soon.Add(time.Hour), Account: "ACC-ben", Key: spare}}, expiries)
	assert.Len(t, collect(t, w.Holders(ctx, "on-call")), 1)

	w.Change(statement.Change{Op: statement.RevokeKey, Fingerprint: spare})
	w.Advance(time.Hour)
	expiries, err = w.ListExpiries(ctx, soon.Add(time.Hour), 9)
	require.NoError(t, err)
	assert.Empty(t, expiries)
	assert.Empty(t, collect(t, w.Holders(ctx, "on-call")))

	told := func(node string) (lines []string) {
		for _, revision := range collect(t, w.Revisions(ctx, kernel.RevisionFilter{Node: graph.NodeID(node)})) {
			lines = append(lines, fmt.Sprintf("%d %s %s %d", revision.Record, revision.By, revision.Changes[0].Op, len(revision.Changes)))
		}
		return lines
	}
	assert.Equal(t, []string{"2 ACC-ana key.revoke 1", "1 ACC-ana key.add 1", "0  account.put 3"}, told("ACC-ben"))
	assert.Equal(t, []string{"2 ACC-ana key.revoke 1", "1 ACC-ana key.add 1"}, told(string(spare)))
	assert.Equal(t, []string{"0  policy.put 1"}, told("POL-drop"))
}
