package runner_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	assert.Equal(t, "its requester cancelled it", s.Show(ticket).Finish.Error)
}

func TestACtrlCEndsAWaitThatWasNotForeseen(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, withVote)
	s.approved(tray.RunOptions{})
	signals := make(chan os.Signal, 1)
	result, _, err := s.deploy(tray.RunOptions{
		Wait: true, Waiting: func(kernel.Decision) { signals <- os.Interrupt },
		Signals: func() <-chan os.Signal {
			s.mustDeploy(tray.RunOptions{}) // another caller spends the approval
			return signals
		},
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.False(t, result.Started)
}
