package kernel

import (
	"runtime"
	"sync"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Go runs a goroutine that comes back from a sync only after all that are ready to run. If
// those were many signature checks, checks and commits would take turns and not overlap. So
// checks beyond one for each core wait here, and a busy one makes way when it is done.
var checking = sync.OnceValue(func() chan struct{} { return make(chan struct{}, runtime.GOMAXPROCS(0)) })

// quickEnvelope is the size up to which an envelope cannot keep the others waiting for long.
const quickEnvelope = 64 << 10

func openEnvelope(envelope statement.Envelope) (*signature.Signed, error) {
	if len(envelope.Statement) > quickEnvelope {
		return signature.Open(envelope)
	}
	places := checking()
	defer func() { <-places }()
	select {
	case places <- struct{}{}:
	default:
		places <- struct{}{}
		defer runtime.Gosched()
	}
	return signature.Open(envelope)
}
