package kernel

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyWritesThatOverlapShareALookForLateFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var looks lateLooks
		require.True(t, looks.begin())
		looks.end()
		require.True(t, looks.begin(), "alone, however soon")
		require.False(t, looks.begin())
		time.Sleep(time.Millisecond)
		require.True(t, looks.begin(), "a stream of writes still looks")
		require.False(t, looks.begin())
	})
}
