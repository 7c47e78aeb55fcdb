package kernel_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

var deployment = running(statement.Entry{Name: "deploy", Program: "sh"})

func negotiate(w *kgovtest.World, name, session string) {
	w.T.Helper()
	offer, err := vqx.Supported().MarshalJSON()
	require.NoError(w.T, err)
	_, err = w.Send(w.T.Context(), key(name), statement.Body{Negotiate: &statement.Negotiation{Session: session, Offer: string(offer)}})
	require.NoError(w.T, err)
}

func compact(w *kgovtest.World, name, session string, seq uint64, frames ...string) (kernel.Ingested, error) {
	in := statement.Ingest{Codec: "vqx", Mode: "compact", Session: session, Seq: seq}
	for _, digits := range frames {
		frame, err := vqx.ParseHex(digits)
		require.NoError(w.T, err)
		in.Frames = append(in.Frames, frame)
	}
	return w.Ingest(w.T.Context(), key(name), in)
}

// say ingests frames, each a line of token names, about the deployment.
func say(w *kgovtest.World, name string, lines ...string) kernel.Ingested {
	w.T.Helper()
	in := statement.Ingest{Codec: "json", Mode: "bootstrap", About: &deployment}
	for _, line := range lines {
		in.Frames = append(in.Frames, []byte(`["`+strings.ReplaceAll(line, " ", `","`)+`"]`))
	}
	ingested, err := w.Ingest(w.T.Context(), key(name), in)
	require.NoError(w.T, err)
	require.Len(w.T, ingested.Intents, len(lines))
	assert.False(w.T, ingested.Decision.Allowed())
	return ingested
}

func TestOnlyAPlainAskOpensATicket(t *testing.T) {
	for line, opens := range map[string]bool{
		"REQUEST PEER EXECUTE": true, "PROPOSE INSTALL": true, "DIRECT EXECUTE NOW MUST": true, "INFORM READY SEP REQUEST EXECUTE": true,
		"EXECUTE": false, "REQUEST SEARCH": false, "INFORM EXECUTE": false, "REQUEST SEP EXECUTE": false, "ASK EXECUTE": false,
		"REQUEST NOT EXECUTE": false, "REQUEST EXECUTE MUST_NOT": false, "IF READY THEN REQUEST EXECUTE": false,
		"NOT SEP REQUEST EXECUTE": false, "REQUEST EXECUTE AFTER": false, "REQUEST EXECUTE SEP CANCEL": false, "REQUEST CANCEL EXECUTE": false,
	} {
		t.Run(line, func(t *testing.T) {
			w := kgovtest.New(t)
			intent := say(w, "bot", line).Intents[0]
			assert.Equal(t, opens, intent.Ticket != "")
			assert.Equal(t, opens, len(collect(t, w.Tickets(t.Context(), kernel.TicketFilter{}))) == 1)
			assert.Equal(t, line, strings.Join(vqx.Names(intent.Said), " "))
		})
	}
	assert.Empty(t, say(kgovtest.New(t), "bot", "REQUEST EXECUTE", "CANCEL").Intents[0].Ticket, "a later frame of the batch cancels it")
}

func TestFramesNeverRunOrVote(t *testing.T) {
	w := kgovtest.New(t)
	intent := say(w, "bot", "REQUEST EXECUTE VERIFIED TRUSTED").Intents[0]
	assert.Equal(t, []vqx.Token{vqx.ACK, vqx.WAITING, vqx.NEED_HUMAN}, intent.Reply.Tokens)
	require.NoError(t, w.View(t.Context(), func(g *graph.Graph) error {
		_, sent := g.Edge("ACC-bot", graph.EdgeSent, graph.NodeID(intent.ID))
		_, opened := g.Edge(graph.NodeID(intent.ID), graph.EdgeOpened, graph.NodeID(intent.Ticket))
		assert.True(t, sent && opened)
		return nil
	}))

	say(w, "ana", "ACCEPT EXECUTE VERIFIED", "CONFIRM COMMIT")
	assert.Empty(t, w.Show(intent.Ticket).Votes)

	w.Approve(intent.Ticket, "ana")
	again := say(w, "bot", "REQUEST EXECUTE").Intents[0]
	assert.Equal(t, intent.Ticket, again.Ticket)
	assert.Equal(t, statement.Approved, w.Show(intent.Ticket).Status, "a frame does not spend the ticket")
	assert.Equal(t, intent.Ticket, w.Ask("bot", deployment).Ticket)
	assert.Equal(t, statement.Used, w.Show(intent.Ticket).Status)
}

func TestRepliesFollowTheDecision(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	allowed := say(w, "bot", "REQUEST EXECUTE", "PING", "INFORM")
	for i, reply := range [][]vqx.Token{{vqx.ACK, vqx.READY}, {vqx.PONG}, {vqx.ACK}} {
		decoded, err := vqx.Codec{Mode: vqx.Bootstrap}.Decode(nil, allowed.Intents[i].Reply.Frame, nil)
		require.NoError(t, err)
		assert.Equal(t, reply, decoded)
	}
	assert.ErrorIs(t, w.Finish(t.Context(), allowed.Decision, 0, nil), kernel.ErrRefused, "nothing was started")
	w.Change(kgovtest.Policy("POL-no", `forbid (principal, action, resource);`)...)
	assert.Equal(t, []vqx.Token{vqx.REFUSE, vqx.FORBIDDEN}, say(w, "bot", "REQUEST EXECUTE").Intents[0].Reply.Tokens)
}

func TestMacrosBelongToOneAccountsSession(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Agent("other"))
	_, err := compact(w, "bot", "s", 0, "05")
	require.ErrorIs(t, err, vqx.ErrMode, "compact frames need a negotiation")
	for _, owner := range [][2]string{{"bot", "s"}, {"bot", "t"}, {"other", "s"}} {
		negotiate(w, owner[0], owner[1])
	}

	for _, refusedBatch := range [][]string{{"DC E0 01 37 E0"}, {"DC E0 01 37", "E0"}} {
		_, err = compact(w, "bot", "s", 0, refusedBatch...)
		require.ErrorIs(t, err, vqx.ErrLocalDirect)
		assert.Equal(t, []vqx.Token{vqx.FAIL, vqx.ERROR}, kernel.Refusal("compact", err).Tokens)
		_, err = compact(w, "bot", "s", 0, "DD E0")
		require.ErrorIs(t, err, vqx.ErrLocalUndefined, "a refused frame defines nothing")
	}

	_, err = compact(w, "bot", "s", 0, "DC E0 02 06 37")
	require.NoError(t, err)
	used, err := compact(w, "bot", "s", 0, "DD E0")
	require.NoError(t, err)
	assert.Equal(t, []vqx.Token{vqx.REQUEST, vqx.EXECUTE}, used.Intents[0].Said)
	for _, stranger := range [][2]string{{"bot", "t"}, {"other", "s"}} {
		_, err = compact(w, stranger[0], stranger[1], 0, "DD E0")
		require.ErrorIs(t, err, vqx.ErrLocalUndefined)
	}

	w.Advance(25 * time.Hour)
	_, err = compact(w, "bot", "s", 0, "DD E0")
	require.ErrorIs(t, err, vqx.ErrMode, "an idle session ends")
}

func TestSequenceNumbers(t *testing.T) {
	w := kgovtest.New(t)
	negotiate(w, "bot", "s")
	_, err := compact(w, "bot", "s", 1, "0A")
	require.NoError(t, err)
	first, err := compact(w, "bot", "s", 2, "05", "07")
	require.NoError(t, err)
	size := w.LogSize()

	retry, err := compact(w, "bot", "s", 2, "05", "07")
	require.NoError(t, err)
	assert.True(t, retry.Retry)
	assert.Equal(t, first.Intents, retry.Intents)
	for seq := range uint64(2) {
		_, err = compact(w, "bot", "s", seq+1, "0A")
		refused(t, err, kernel.ErrRefused, "replay")
	}
	assert.Equal(t, size, w.LogSize())
	negotiate(w, "bot", "s")
	_, err = compact(w, "bot", "s", 1, "0A")
	refused(t, err, kernel.ErrRefused, "replay")
	assert.Len(t, collect(t, w.Intents(t.Context(), 0)), 3)
}

func TestSessionsAreCapped(t *testing.T) {
	w := kgovtest.New(t)
	start := func(i int) error {
		_, err := w.Ingest(t.Context(), key("bot"), statement.Ingest{Codec: "json", Mode: "bootstrap", Session: fmt.Sprint("s", i), Frames: [][]byte{[]byte(`{"names":["PING"]}`)}})
		return err
	}
	for i := range 32 {
		require.NoError(t, start(i))
	}
	refused(t, start(32), kernel.ErrRefused, "32 sessions")
	require.NoError(t, start(0))
	w.Advance(25 * time.Hour)
	require.NoError(t, start(32))
}

func TestAHugeExpansionDoesNotBloatTheStore(t *testing.T) {
	w := kgovtest.New(t)
	negotiate(w, "bot", "s")
	_, err := compact(w, "bot", "s", 0, "DC E0 FF"+strings.Repeat("21", 255))
	require.NoError(t, err)
	const frames = 100
	for range frames {
		ingested, err := compact(w, "bot", "s", 0, strings.Repeat("DDE0", 257))
		require.NoError(t, err)
		require.Len(t, ingested.Intents[0].Said, vqx.MaxExpandedSize)
	}
	info, err := os.Stat(w.DB)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(frames*vqx.MaxExpandedSize/6))
}

func TestJSONFramesAreStrict(t *testing.T) {
	w := kgovtest.New(t)
	for _, frame := range []string{
		``, `{}`, `null`, `"PING"`, `[1]`, `[null]`, `["NOPE"]`, `["REF_LOCAL"]`, `["LOCAL_00"]`,
		`{"names":["PING"],"run":true}`, `{"names":["PING"],"names":["ACK"]}`, `["PING"] ["ACK"]`,
		`[` + string(bytes.Repeat([]byte(`"OR",`), vqx.MaxExpandedSize)) + `"OR"]`,
	} {
		_, err := w.Ingest(t.Context(), key("bot"), statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(frame)}})
		var coded *vqx.Error
		assert.ErrorAs(t, err, &coded, "%.40s", frame)
	}
	assert.EqualValues(t, 1, w.LogSize())
}
