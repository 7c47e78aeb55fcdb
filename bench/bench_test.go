package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/kernel"
)

func TestHalfOfTheQuestionsAreAllowed(t *testing.T) {
	w := workload{100, 10}
	questions := w.questions(1000, w.accounts)
	require.Equal(t, questions, w.questions(1000, w.accounts))
	var allowed int
	for _, q := range questions {
		if q.allowed {
			allowed++
		}
	}
	require.Equal(t, 500, allowed)
}

func testBench(t *testing.T) *bench {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return &bench{ctx: t.Context(), scale: quickScale(), kept: t.TempDir(), scratch: t.TempDir()}
}

func TestEveryEngineAgreesAndAWrongAnswerIsCaught(t *testing.T) {
	b := testBench(t)
	s, err := b.readOnlySite(b.small.shape())
	require.NoError(t, err)
	k, err := kernel.Find(s.root)
	require.NoError(t, err)
	defer func() { require.NoError(t, k.Close()) }()

	questions := b.small.questions(200, b.small.accounts)
	loaded := func(e engine, err error) engine {
		require.NoError(t, err)
		return e
	}
	for _, e := range []engine{
		kgovEngine(b.ctx, k, questions),
		loaded(opaEngine(b.ctx, b.small, questions, false)), loaded(opaEngine(b.ctx, b.small, questions, true)),
		loaded(casbinEngine(b.small, questions)), loaded(cedarEngine(b.small, questions)),
	} {
		onePass := func(n int) bool { return n >= len(questions) }
		n, err := e.answer(questions, 0, onePass)
		require.NoError(t, err, e.name)
		require.Equal(t, len(questions), n)

		last := &questions[len(questions)-1]
		last.allowed = !last.allowed
		_, err = e.answer(questions, 0, onePass)
		require.ErrorContains(t, err, "wrong answer", e.name)
		last.allowed = !last.allowed
	}

	_, err = allowedBy(k.Check(b.ctx, "ACC-nobody", questions[0].request()))
	require.ErrorContains(t, err, "not an account")
}

func TestWritesAreCountedAndLeaveTheKeptStoreAlone(t *testing.T) {
	b := testBench(t)
	s, err := b.writableSite(b.small.shape())
	require.NoError(t, err)
	before, err := s.ledger()
	require.NoError(t, err)
	require.NoError(t, s.withKernel(func(k *kernel.Kernel) error {
		return authorizeAll(b.ctx, k, writerSigners(), []question{ownQuestion()})
	}))
	syncs, err := s.syncsSince(before, 1, 1)
	require.NoError(t, err)
	require.Equal(t, "2.00 syncs each", syncs)
	_, err = s.syncsSince(before, 2, 1)
	require.ErrorContains(t, err, "logged 1 records")

	kept, err := b.readOnlySite(b.small.shape())
	require.NoError(t, err)
	after, err := kept.ledger()
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestVerdicts(t *testing.T) {
	require.Equal(t, line{"x", "4.00 µs", "peer: 12.0 µs", "3.00× faster", "2×: met", "4×: **missed**"},
		fasterBy(2, 4, "x", 4*time.Microsecond, "peer", 12*time.Microsecond))
	require.Equal(t, "2.00× slower", faster("x", 2*time.Second, "peer", time.Second).result)

	l := shareOf(35, 60, "x", 100*time.Microsecond, 40*time.Microsecond).under(30, 31)
	require.Equal(t, "10,000/s; 31.0 MB peak RSS", l.kgov)
	require.Equal(t, "35%: met; under 30 MB: **missed**", l.must)
	require.Empty(t, line{}.under(30, 0).must, "an unmeasured size meets no bound")
}

func TestQuantiles(t *testing.T) {
	var s samples
	for i := range 300 {
		s = append(s, time.Duration(i+1))
	}
	require.Equal(t, time.Duration(150), s.median())
	require.Equal(t, time.Duration(297), s.quantile(0.99))
	require.Equal(t, time.Duration(1), s[:1].quantile(0.99))
}
