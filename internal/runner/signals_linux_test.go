package runner_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

func TestACtrlCDuringTheRequestCancelsTheRun(t *testing.T) {
	s := newSite(t)
	s.trust(`exec sleep 600`, withVote)
	ticket := s.approved(tray.RunOptions{Signals: func() <-chan os.Signal {
		t.Error("signals were caught for a request that starts nothing")
		return nil
	}})
	_, _, err := s.deploy(tray.RunOptions{Signals: func() <-chan os.Signal {
		assert.Equal(t, statement.Approved, s.Show(ticket).Status, "the run started before its signals were caught")
		signals := make(chan os.Signal, 1)
		signals <- os.Interrupt
		return signals
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "it was cancelled by ACC-bot", s.Show(ticket).Finish.Error)
}

func TestACtrlCEndsAWaitThatWasNotForeseen(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, withVote)
	s.approved(tray.RunOptions{})
	signals := make(chan os.Signal, 1)
	result, _, err := s.deploy(tray.RunOptions{
		WaitTimeout: time.Minute, Waiting: func(kernel.Decision) { signals <- os.Interrupt },
		Signals: func() <-chan os.Signal {
			s.mustDeploy(tray.RunOptions{}) // another caller spends the approval
			return signals
		},
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.False(t, result.Started)
}

// A slowLine has the server act on a request to run, and then holds its answer back.
type slowLine struct {
	line
	meanwhile func(ctx context.Context)
}

func (l slowLine) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	answer, err := l.line.Call(ctx, method, body)
	if method == string(protocol.Submit) {
		l.meanwhile(ctx)
	}
	return answer, cmp.Or(err, ctx.Err())
}

func TestSignalsWhileTheAnswerIsOnItsWay(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, withVote)
	signals := make(chan os.Signal) // so a send returns once it is taken
	run := func(caught func(), meanwhile func(context.Context)) error {
		s.approved(tray.RunOptions{})
		client := kernel.NewClient(remote.Service(slowLine{line{s, "ACC-bot"}, meanwhile}), s.client("bot").Workspace())
		_, err := tray.Open(client).Run(t.Context(), kgovtest.Key("bot"), "deploy", tray.RunOptions{Signals: func() <-chan os.Signal {
			caught()
			return signals
		}})
		return err
	}
	err := run(func() {}, func(ctx context.Context) {
		signals <- os.Interrupt
		signals <- os.Interrupt
		<-ctx.Done()
	})
	assert.ErrorIs(t, err, tray.ErrDetached)
	assert.NotErrorIs(t, err, context.Canceled)

	anotherSpendsIt := func() { s.mustDeploy(tray.RunOptions{}) }
	assert.ErrorIs(t, run(anotherSpendsIt, func(context.Context) { signals <- os.Interrupt }), context.Canceled)
}

// A fullLine stands for a runner with no room, whose answer comes after a Ctrl-C.
type fullLine struct {
	line
	signals chan os.Signal
}

func (l fullLine) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	if method != string(protocol.Submit) {
		return l.line.Call(ctx, method, body)
	}
	select {
	case l.signals <- os.Interrupt:
	case <-ctx.Done():
	}
	return remote.Encode(nil, fault.New(kernel.ErrCapped, "", "the runner is full")), nil
}

func TestACtrlCIsNotForgottenInAWaitForRoom(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, nil)
	signals := make(chan os.Signal)
	client := kernel.NewClient(remote.Service(fullLine{line{s, "ACC-bot"}, signals}), s.client("bot").Workspace())
	_, err := tray.Open(client).Run(t.Context(), kgovtest.Key("bot"), "deploy", tray.RunOptions{
		Signals: func() <-chan os.Signal { return signals }, WaitTimeout: time.Second,
		Waiting: func(kernel.Decision) { t.Error("it went on to wait") },
	})
	assert.ErrorIs(t, err, context.Canceled)
}

// A patientLine sends a request to run only once its caller has caught signals.
type patientLine struct {
	line
	caught <-chan struct{}
}

func (l patientLine) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	if method == string(protocol.Submit) {
		select {
		case <-l.caught:
		case <-time.After(20 * time.Second):
			return nil, errors.New("the caller was not told to catch signals")
		}
	}
	return l.line.Call(ctx, method, body)
}

func TestACallerInASandboxCatchesSignalsWithoutWaitingForTheAnswer(t *testing.T) {
	s := newSite(t)
	s.trust(`exec sleep 600`, nil)
	caught := make(chan struct{})
	store := kernel.NewClient(remote.Service(patientLine{line{s, "ACC-bot"}, caught}), s.client("bot").Workspace())
	socket := kgovtest.Serve(t, func(ctx context.Context, listener net.Listener) {
		log := boundary.Log{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Where: "the log"}
		broker.Serve(ctx, listener, broker.Agent{Account: "ACC-bot", Key: kgovtest.Key("bot"), Store: store, Log: log})
	})
	inside, err := broker.Dial(t.Context(), socket, s.Root)
	require.NoError(t, err)
	defer inside.Close()
	_, _ = inside.Run(t.Context(), boundary.Words{Entry: "deploy"}, tray.RunOptions{Signals: func() <-chan os.Signal {
		close(caught)
		signals := make(chan os.Signal, 1)
		signals <- os.Interrupt
		return signals
	}})
	last, err := s.Record(t.Context(), s.LogSize()-1)
	require.NoError(t, err)
	require.NotNil(t, last.Observation, s.log.String())
	require.NotNil(t, last.Observation.Finish)
	assert.Equal(t, "it was cancelled by ACC-bot", last.Observation.Finish.Error)
}
