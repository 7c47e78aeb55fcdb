package main

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPaddedProgramEndsOnLargePagesAndRuns(t *testing.T) {
	if strconv.IntSize != 64 {
		t.Skip("skipped: only programs of 64 bits are padded")
	}
	const largePage = 2 << 20
	path := filepath.Join(t.TempDir(), "pad")
	build := exec.Command("go", "build", "-ldflags", "-s -w -R 0x200000", "-o", path, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	overhangs := func() (bytes []uint64) {
		file, err := elf.Open(path)
		require.NoError(t, err)
		defer func() { require.NoError(t, file.Close()) }()
		for _, segment := range file.Progs {
			if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 {
				bytes = append(bytes, (segment.Vaddr+segment.Memsz)%largePage)
			}
		}
		return bytes
	}
	require.NotEqual(t, []uint64{0, 0}, overhangs())
	require.NoError(t, padFile(path))
	assert.Equal(t, []uint64{0, 0}, overhangs())

	// The system would refuse it a write to its own file.
	output, err = exec.Command(path, path).CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

func TestWhatIsNoProgramIsRefused(t *testing.T) {
	_, err := pad([]byte("#!/bin/sh\necho this is a script\n"))
	assert.ErrorContains(t, err, "bad magic number")
}
