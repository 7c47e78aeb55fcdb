package storage

import (
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPagesThatLieCloseAreAskedForTogetherAndNoneBeyondTheFile(t *testing.T) {
	ids := []uint64{900, 12, math.MaxUint64, 10, 12 + maxGap, 13 + 2*maxGap, 1000, 999, 12}
	require.Equal(t, map[uint64]uint64{10: 13 + maxGap, 13 + 2*maxGap: 14 + 2*maxGap, 900: 901, 999: 1000}, maps.Collect(runsOf(ids, 1000)))
	require.Empty(t, maps.Collect(runsOf([]uint64{1000}, 1000)))
}
