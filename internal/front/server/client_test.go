package server_test

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/front/server/servertest"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/kernel"
	_ "github.com/zqk-governance/kgov/pkg/kernel/servers"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// meddling is a Carrier that alters what comes back.
type meddling struct {
	remote.Carrier
	alter func(remote.Post, remote.Reply) remote.Reply
}

func (m meddling) Carry(ctx context.Context, post remote.Post) (remote.Reply, error) {
	reply, err := m.Carrier.Carry(ctx, post)
	return m.alter(post, reply), err
}

func (w *team) clientThrough(name string, alter func(remote.Post, remote.Reply) remote.Reply) *kernel.Client {
	place := w.server.Workspace()
	link := remote.NewLink(meddling{overhttp.New(w.server.URL), alter}, place, func() (ssh.Signer, error) { return key(name), nil })
	w.T.Cleanup(func() { _ = link.Close() })
	return kernel.NewClient(link, place)
}

func (w *team) restart() {
	w.server.Stop()
	w.server = servertest.StartAt(w.T, w.Kernel, strings.Replace(w.server.URL, "http://localhost", "127.0.0.1", 1), nil)
}

func TestALostAnswerNeverRunsAnythingTwice(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		w := newTeam(t)
		w.Approve(w.Ask("bot", publish).Ticket, "ana")
		before, lost, runs := w.LogSize(), map[string]bool{"challenge": true}, 0
		client := w.clientThrough("bot", func(post remote.Post, reply remote.Reply) remote.Reply {
			if lost[post.Method] {
				return reply
			}
			lost[post.Method] = true
			if restarts && post.Method == "submit" {
				w.restart()
			}
			return remote.Reply{Status: remote.NoReply}
		})
		err := client.Gate(t.Context(), key("bot"), publish, nil, func() error { runs++; return nil })
		if restarts {
			require.ErrorIs(t, err, kernel.ErrDuplicate)
			assert.Contains(t, err.Error(), "answer was lost")
			assert.Zero(t, runs)
			assert.Equal(t, before+1, w.LogSize(), "one start")
		} else {
			require.NoError(t, err)
			assert.Equal(t, 1, runs)
			assert.Equal(t, before+2, w.LogSize(), "one start and its finish")
		}
	}
}

func TestOfThoseWhoSubmitOneEnvelopeOneIsAllowed(t *testing.T) {
	w := newTeam(t)
	w.Approve(w.Ask("bot", publish).Ticket, "ana")
	envelope, client := w.envelope("bot", publish), w.server.Client(key("bot"))
	allowed := make(chan bool, 8)
	var all sync.WaitGroup
	for range cap(allowed) {
		all.Go(func() {
			decision, err := client.Submit(t.Context(), envelope)
			if err == nil && decision.Allowed() {
				allowed <- true
			} else {
				assert.ErrorIs(t, err, kernel.ErrDuplicate)
			}
		})
	}
	all.Wait()
	assert.Len(t, allowed, 1)
}

func TestAClientSignsAndShowsOnlyWhatItAskedFor(t *testing.T) {
	w := newTeam(t)
	other, err := w.Prepare(t.Context(), "ACC-ana", statement.Body{Change: &statement.Proposal{Changes: kgovtest.Human("eve", "admin")}})
	require.NoError(t, err)
	digest, before := statement.DigestOf([]byte("harmful")), w.LogSize()
	client := w.clientThrough("ana", func(post remote.Post, reply remote.Reply) remote.Reply {
		switch post.Method {
		case "prepare":
			reply.Body = remote.Encode(other, nil)
		case "read_files":
			reply.Body = remote.Encode(map[statement.Digest][]byte{digest: []byte("harmless")}, nil)
		}
		return reply
	})
	_, err = client.Authorize(t.Context(), key("ana"), publish)
	assert.ErrorContains(t, err, "says something else")
	_, err = client.StoredFile(t.Context(), digest)
	assert.ErrorContains(t, err, "does not match its digest")
	assert.Equal(t, before, w.LogSize())
}

func TestAClientSignsNothingThatIsGoodAtAnotherTime(t *testing.T) {
	w := newTeam(t)
	const day = 24 * time.Hour
	for want, shifts := range map[string][][2]time.Duration{"this machine's clock says": {{day, day}, {-day, -day}}, "for too long": {{0, day}}} {
		for _, shift := range shifts {
			unsigned, err := w.PrepareDraft(t.Context(), kernel.Draft{Key: validation.Fingerprint(key("bot").PublicKey()), Body: statement.Body{Request: &publish}})
			require.NoError(t, err)
			s, err := statement.Parse(unsigned)
			require.NoError(t, err)
			s.IssuedAt, s.ExpiresAt = s.IssuedAt.Add(shift[0]), s.ExpiresAt.Add(shift[1])
			client := w.clientThrough("bot", func(post remote.Post, reply remote.Reply) remote.Reply {
				assert.NotEqual(t, "submit", post.Method)
				if post.Method == "prepare" {
					reply.Body = remote.Encode(s.Marshal())
				}
				return reply
			})
			_, err = client.Authorize(t.Context(), key("bot"), publish)
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestFindUsesAServerAndRefusesAnotherStoreThere(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	w, folder := newTeam(t), t.TempDir()
	place, err := workspace.At(w.server.URL, folder)
	require.NoError(t, err)
	_, err = workspace.Link(folder, place)
	require.NoError(t, err)
	find := func(options ...kernel.Option) *kernel.Kernel {
		k, err := kernel.Find(folder, options...)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, k.Close()) })
		return k
	}

	ran := false
	require.NoError(t, find().Gate(t.Context(), key("bot"), publish, func(d kernel.Decision) { w.Approve(d.Ticket, "ana") }, func() error { ran = true; return nil }))
	assert.True(t, ran)
	_, err = find().Overview(t.Context())
	assert.ErrorIs(t, err, kernel.ErrInvalid)

	person := find(kernel.WithKey(key("ben")))
	var theirs, ours bytes.Buffer
	_, err = person.Export(t.Context(), &theirs, nil)
	require.NoError(t, err)
	_, err = w.Export(t.Context(), &ours, nil)
	require.NoError(t, err)
	assert.Equal(t, ours.String(), theirs.String())
	assert.ErrorContains(t, person.View(t.Context(), nil), "needs the store's file")

	w.World = kgovtest.New(t)
	w.restart()
	_, err = find().Authorize(t.Context(), key("bot"), publish)
	assert.ErrorContains(t, err, "which is pinned")
	assert.EqualValues(t, 1, w.LogSize())
}

func TestAWaiterOutlastsARestartAndHearsOfAnyEnd(t *testing.T) {
	w := newTeam(t)
	wait := func(id statement.TicketID) <-chan kernel.Ticket {
		client, settled := w.server.Client(key("bot")), make(chan kernel.Ticket, 1)
		go func() {
			ticket, err := client.Wait(t.Context(), id)
			assert.NoError(t, err)
			settled <- ticket
		}()
		w.awaitMetric("kgov_waiting_calls 1")
		return settled
	}
	id := w.Ask("bot", publish).Ticket
	settled := wait(id)
	w.restart()
	w.awaitMetric("kgov_waiting_calls 1")
	w.Approve(id, "ana")
	assert.Equal(t, statement.Approved, (<-settled).Status)

	// No record names this ticket.
	settled = wait(w.Ask("bot", kernel.Request{Action: "report.delete", Resource: "q3"}).Ticket)
	w.Change(kgovtest.Policy("POL-no", `forbid (principal, action == Action::"report.delete", resource);`)...)
	assert.Equal(t, statement.Deny, (<-settled).Today.Verdict)
}
