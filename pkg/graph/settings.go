package graph

import (
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// A Fallback is the answer to a request that nothing else settles.
type Fallback string

// The fallbacks.
const (
	FallbackAsk  Fallback = "ask" // as many admins as the quorum must approve
	FallbackDeny Fallback = "deny"
)

// Seconds is a length of time as the store keeps it.
type Seconds int64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

// A List is a setting that people write with commas between its items.
type List []string

// Settings are the store's own, and change only as governance does.
type Settings struct {
	Project  string   `json:"project"`
	Quorum   int      `json:"quorum"`
	Fallback Fallback `json:"fallback"`

	VoteWindow  Seconds `json:"vote_window"`
	UseWindow   Seconds `json:"use_window"`
	SessionIdle Seconds `json:"session_idle"`
	MaxLasting  Seconds `json:"max_lasting,omitzero"`

	// The caps hold for each account, the guest included.
	MaxOpenTickets int   `json:"max_open_tickets"`
	RecordsPerHour int64 `json:"records_per_hour"`
	BytesPerHour   int64 `json:"bytes_per_hour"`

	// StoredBytes bounds the stored files of each account.
	StoredBytes int64 `json:"stored_bytes,omitzero"`
	// KeepDays is how long they are kept after the end of a ticket that was approved.
	KeepDays int `json:"keep_days,omitzero"`

	// Volatile is what a tree leaves out, and Private what is never stored or shown.
	Volatile List `json:"volatile,omitempty"`
	Private  List `json:"private,omitempty"`
	// CarryEnv names the variables that a typed command takes from its caller.
	CarryEnv List `json:"carry_env,omitempty"`
	// FirstTree is the workspace as it was when the store was made, if that is known.
	FirstTree statement.Digest `json:"first_tree,omitempty"`

	// Restored is the log position of the latest restore or reset of the clock, if
	// any. No statement from before it is accepted.
	Restored uint64 `json:"restored,omitzero"`
	// Changed holds the log position of each setting's last change.
	Changed map[string]uint64 `json:"changed,omitempty"`
}

// Settings returns the store's settings.
func (g *Graph) Settings() Settings {
	if known := g.cached.settings.Load(); known != nil {
		return *known
	}
	settings, ok := get[Settings](g, settingsRow)
	if !ok {
		storage.Abort("it has no settings")
	}
	if g.cached != noGeneration {
		g.cached.settings.Store(&settings)
	}
	return settings
}

// PutSettings replaces the settings.
func (w Writer) PutSettings(settings Settings) { w.putGoverning(settingsRow, encode(settings)) }
