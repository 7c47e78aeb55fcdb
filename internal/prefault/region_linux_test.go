package prefault

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mappingAt returns the permissions of the memory at an address, and whether a file is behind it.
func mappingAt(t *testing.T, address uintptr) (permissions string, ofFile bool) {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &permissions)
		require.NoError(t, err)
		if start <= address && address < end {
			return permissions, strings.Contains(line, " /")
		}
	}
	return "", false
}

// If a release of Go fails this, kgov still works, and starts more slowly.
func TestGoKeepsThingsWhereTheyAreGuessedToBe(t *testing.T) {
	assert.Less(t, addressOf(&firstWithPointers), addressOf(&firstZero))
	for name, c := range map[string]struct {
		region
		ofFile bool
	}{
		"plain variables": {plainVariables(), true}, "variables": {variables(), true},
		"the heap": {nextHeap(), false}, "the runtime's tables": {runtimeTables(), false},
	} {
		permissions, ofFile := mappingAt(t, c.start)
		assert.Equal(t, "rw-p", permissions, name)
		assert.Equal(t, c.ofFile, ofFile, name)
	}
}
