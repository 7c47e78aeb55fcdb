package atomicfile_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/atomicfile"
)

func TestAFileIsWrittenWholeOrLeftAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	failHalfway := func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	}
	for _, step := range []struct {
		finish  func(temp, path string) error
		fill    func(io.Writer) error
		err     error
		content string
	}{
		{atomicfile.Publish, atomicfile.Bytes([]byte("first")), nil, "first"},
		{atomicfile.Publish, atomicfile.Bytes([]byte("second")), fs.ErrExist, "first"},
		{atomicfile.Replace, failHalfway, io.ErrUnexpectedEOF, "first"},
		{atomicfile.Replace, atomicfile.Bytes([]byte("third")), nil, "third"},
	} {
		require.ErrorIs(t, atomicfile.Write(path, 0o600, step.finish, step.fill), step.err)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, step.content, string(content))
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1, "no temporary file is left")
	}
}
