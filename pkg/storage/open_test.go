package storage

import (
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A changingFile has something done to it just after it has told its size.
type changingFile struct {
	*os.File
	change func()
}

func (f changingFile) Stat() (fs.FileInfo, error) {
	defer f.change()
	return f.File.Stat()
}

func TestAFileThatGrowsWhileItsHeaderIsCheckedIsNotCutShort(t *testing.T) {
	s := create(t)
	file, err := os.Open(s.Path())
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	growingOnce := func(key string) changingFile {
		return changingFile{file, sync.OnceFunc(func() { put(t, s, key, strings.Repeat("x", 1<<20)) })}
	}

	_, err = s.checkStart(growingOnce("first"), false)
	require.ErrorContains(t, err, "cut short", "one look is misled")
	size, err := s.checkUnlocked(growingOnce("second"), false)
	require.NoError(t, err)
	require.Greater(t, size, int64(2<<20))
}
