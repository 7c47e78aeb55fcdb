package kernel_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// This runs the package's other tests again, with every call of the Service sent over a socket.
func TestTheServiceIsTheSameOverASocket(t *testing.T) {
	// These measure the process's memory, or wait out a lock.
	const skipped = "OverASocket|OnAServer|OnPostgres|Memory|OutlastsABusyStore|^Example|^Fuzz"
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.skip", skipped)
	again.Env = append(os.Environ(), kgovtest.OverSocket+"=1", kgovtest.Built+"="+kgovtest.Binary(t))
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
