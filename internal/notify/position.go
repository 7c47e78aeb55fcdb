package notify

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A position is how much one receiver has been told.
type position struct {
	// Receiver is its id, by which a position finds its way back from a database to a file.
	Receiver string           `json:"receiver"`
	Store    statement.Digest `json:"store"`
	// Next is the first record that has not been dealt with. Time is that of the one
	// before it, and shows whether a restore has put another in its place.
	Next uint64    `json:"next"`
	Time time.Time `json:"time"`
	// Open holds the tickets whose ending is still to be told, each with the last
	// status that was.
	Open       map[statement.TicketID]statement.TicketStatus `json:"open"`
	Allowances allowances                                    `json:"allowances"`
	// Reopened counts how often each of those was told to have lost its approval.
	Reopened map[statement.TicketID]int `json:"reopened,omitempty"`
}

// parsePosition returns one of no store, if none was saved.
func parsePosition(saved []byte) (p position, err error) {
	if saved == nil {
		return p, nil
	}
	err = json.Unmarshal(saved, &p)
	if err == nil && (p.Next == 0 || p.Open == nil || p.Allowances == nil) {
		err = errors.New("it is incomplete")
	}
	return p, err
}

func (f *follower) save(ctx context.Context) error {
	f.Receiver = f.receiver.id()
	maps.DeleteFunc(f.Reopened, func(id statement.TicketID, _ int) bool { return f.Open[id] == "" })
	content, err := json.Marshal(f.position)
	if err == nil {
		// What the receiver was told stays told, even if this process is stopping.
		err = f.duty.Save(context.WithoutCancel(ctx), content)
	}
	return fault.Wrap(err, "saving the position")
}
