package storage

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReservingWritesOnlyPastThePagesInUseAndNeverGrowsTheFile(t *testing.T) {
	const page, stretch = 4096, stretchBytes / 4096
	using := func(pages int) *meta {
		commit := new(meta)
		native.PutUint32(commit[metaPageSize:], page)
		native.PutUint64(commit[metaHighWater:], uint64(pages))
		return commit
	}
	for name, c := range map[string]struct{ before, after, size, zeros int }{
		"into a stretch":           {stretch - 1, stretch + 1, 3 * stretch, stretch - 1},
		"to the start of one":      {stretch - 1, stretch, 3 * stretch, stretch},
		"into one that is partial": {stretch - 1, stretch + 1, stretch + 5, 4},
		"to the end of the file":   {stretch - 1, stretch + 1, stretch + 1, 0},
		"within a stretch":         {stretch, stretch + 1, 3 * stretch, 0},
		"a large commit":           {stretch / 2, stretch + 1, 3 * stretch, 0},
	} {
		path := filepath.Join(t.TempDir(), "store.db")
		full := bytes.Repeat([]byte{1}, c.size*page)
		require.NoError(t, os.WriteFile(path, full, fileMode))
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		require.NoError(t, err)
		require.NoError(t, reserveAhead(file, using(c.before), using(c.after)), name)
		require.NoError(t, file.Close())
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		want := slices.Concat(full[:c.after*page], make([]byte, c.zeros*page), full[(c.after+c.zeros)*page:])
		require.True(t, bytes.Equal(want, got), name)
	}
}
