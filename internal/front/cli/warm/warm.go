// Package warm has an idle core do the one-time work that a short command is about to need.
//
// Go's libraries build their tables on first use: for Ed25519, for each type that JSON
// carries, and for starting a process. That is a third of a logged command's time. Every
// result here is thrown away, so nothing depends on this package but speed.
package warm

import (
	"crypto/ed25519"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/zqk-governance/kgov/internal/prefault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Need is what a command is about to do. Each takes in those before it.
type Need int

// The needs.
const (
	Reading   Need = iota + 1 // the store
	Verifying                 // a signature
	Writing                   // a signed record
	Running                   // a command
)

var (
	// turn keeps the work to one core, and done is how far it has got.
	turn sync.Mutex
	done Need
)

// For starts the work, and returns at once.
func For(need Need) {
	go func() {
		prefault.GrowStack()
		turn.Lock()
		defer turn.Unlock()
		for ; done < need; done++ {
			[...]func(){reading, verifying, writing, running}[done]()
		}
	}()
}

func reading() {
	learn(&graph.Key{})
	learn(&graph.Account{})
	learn(&graph.Settings{})
	learn(&graph.Policy{})
}

func verifying() {
	zero := make([]byte, ed25519.SignatureSize)
	ed25519.Verify(zero[:ed25519.PublicKeySize], nil, zero)
}

func writing() {
	_, _ = uuid.NewV7()
	request := &statement.Request{Command: &statement.Command{}, Parts: make([]statement.Part, 1)}
	learn(&statement.Statement{Body: statement.Body{Request: request}})
	learn(&statement.Record{})
}

func running() {
	learn(&statement.Observation{Finish: &statement.Finish{}})
	probeWaiting()
}

func learn[T any](sample *T) { _, _ = json.Marshal(sample) }
