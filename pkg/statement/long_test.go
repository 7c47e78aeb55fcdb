package statement_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestALongChangeSetIsDecodedWithoutCopies(t *testing.T) {
	changes := make([]statement.Change, 20_000)
	for i := range changes {
		changes[i] = statement.Change{Op: statement.PutAccount, Account: statement.AccountID(fmt.Sprint("ACC-", i)), Kind: statement.Agent}
	}
	record := statement.Record{
		Time: time.Now().UTC(), Rules: statement.RulesVersion, ID: "01890a5d-ac96-774b-bcce-b302099a8057",
		Observation: &statement.Observation{Genesis: &statement.Genesis{Project: "shop", Changes: changes}},
	}
	line, err := record.Marshal()
	require.NoError(t, err)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	parsed, err := statement.ParseRecord(line)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Equal(t, changes, parsed.Observation.Genesis.Changes)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, 2*uint64(len(changes))*uint64(unsafe.Sizeof(changes[0])))
}
