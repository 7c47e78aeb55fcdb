package kernel

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A Service is all that a front end can ask of a store. Only values cross it, no
// callbacks and no transactions, so a store elsewhere can serve it as well as the
// local one does. Errors keep their kind. Signing, waiting and paging are built
// on it by [Client].
type Service interface {
	// PrepareDraft returns the bytes to sign, and writes nothing. A vote or a
	// change that would be refused is refused here already.
	PrepareDraft(ctx context.Context, draft Draft) ([]byte, error)
	// Submit verifies an envelope and acts on it. With a nil error, the decision is
	// in the log and on disk. With any other, the statement changed nothing, unless
	// the disk failed in the middle of the commit: then it may stand. For
	// ErrDuplicate, the decision's Record is where the log already has it.
	Submit(ctx context.Context, envelope statement.Envelope) (Decision, error)
	// SubmitAsGuest decides and logs the request of a caller with no key.
	SubmitAsGuest(ctx context.Context, request Request) (Decision, error)
	// SubmitFinish logs how a start turned out. Only its requester can. If the store stays
	// busy for some seconds, the finish is kept on disk and logged at the next chance.
	SubmitFinish(ctx context.Context, finish statement.Finish) error
	// SubmitSigned logs that an entry was signed, so that this version can be revoked
	// by name. For one that the store knows, or does not trust, it returns ErrUnchanged.
	SubmitSigned(ctx context.Context, entry statement.Entry) error
	// Check says what an account's request would get. It writes nothing, proves
	// nobody's identity, and never counts an approved ticket as an allow.
	Check(ctx context.Context, as statement.AccountID, request Request) (Decision, error)
	// WaitForRecord returns the log's size once it has a record at this position. A
	// position past the log's end is an ErrNotFound.
	WaitForRecord(ctx context.Context, position uint64) (size uint64, err error)

	// MissingFiles returns some of the stored files that the subject's approvers need
	// and the store lacks. A listing names further files, so ask again until there
	// are none, having stored these or with their contents in hand. What is in hand
	// counts as stored for this call only. [Client.Supply] does all that.
	MissingFiles(ctx context.Context, subject statement.Subject, inHand ...[]byte) ([]statement.Digest, error)
	// StoreFiles stores each content under its SHA-256, all of them or none, and
	// charges the account for those that it had not stored before.
	StoreFiles(ctx context.Context, as statement.AccountID, contents [][]byte) error
	// ReadFiles returns those of the stored files that there are. If they are large it
	// returns only the first: ask for the rest until it returns none.
	ReadFiles(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error)

	Queries
}

// Queries are the part of a Service that only reads. Each answer is of one moment.
type Queries interface {
	// Overview says which store this is, and where its log stands.
	Overview(ctx context.Context) (Overview, error)
	// Governance returns the selected accounts, keys, policies and adoptions.
	Governance(ctx context.Context, selection Selection) (*Governance, error)
	// Holder says whose a key is, whatever state the key or its account is in.
	Holder(ctx context.Context, key statement.Fingerprint) (Holder, error)
	// Authenticate returns a key's account if the key can sign statements now, and
	// otherwise an ErrInvalid that says why not.
	Authenticate(ctx context.Context, key statement.Fingerprint) (graph.Account, error)
	// Trust says whether a tray entry is trusted: it checks the entry's signed_by
	// against the graph, and what the admins have adopted or revoked.
	Trust(ctx context.Context, entry statement.Entry) (validation.Trust, error)
	// EntryNamed returns what the store knows of the tray entries of one name.
	EntryNamed(ctx context.Context, name string) (NamedEntry, error)
	// Plan works out what a change set would do, or the error that it would meet.
	Plan(ctx context.Context, changes []statement.Change, options PlanOptions) (Plan, error)
	// WhatIf decides requests as if a change set had been applied, and from policy
	// alone, without their tickets. With no changes it decides them as things are.
	WhatIf(ctx context.Context, changes []statement.Change, questions []Question) ([]Decision, error)
	// Neighbourhood returns the part of the graph around a node.
	Neighbourhood(ctx context.Context, around Around) (graph.Subgraph, error)

	// Standing returns a ticket as it is now, by its id or an ending that only it has.
	Standing(ctx context.Context, id statement.TicketID) (Standing, error)
	// Hindsight looks back at a ticket that has ended. It is empty for one that has not.
	Hindsight(ctx context.Context, id statement.TicketID) (Hindsight, error)
	// Record returns one entry of the log.
	Record(ctx context.Context, position uint64) (LogEntry, error)
	// Intent returns an intent by its id, or by an ending that only it has.
	Intent(ctx context.Context, id statement.IntentID) (Intent, error)
	// Session returns one of an account's sessions; an empty one if it has expired.
	Session(ctx context.Context, account statement.AccountID, name string) (graph.Session, error)

	// These return up to limit items in order of id, ignoring case, starting at from.
	ListAccounts(ctx context.Context, from statement.AccountID, limit int) ([]graph.Account, error)
	ListPolicies(ctx context.Context, from statement.PolicyID, limit int) ([]graph.Policy, error)
	ListRoles(ctx context.Context, from string, limit int) ([]string, error)

	// These look at up to limit items, newest first, and return those that are chosen.
	ListTickets(ctx context.Context, filter TicketFilter, limit int) (Page[ListedTicket], error)
	ListRecords(ctx context.Context, filter LogFilter, limit int) (Page[LogEntry], error)
	ListIntents(ctx context.Context, before uint64, limit int) (Page[Intent], error)
	ListRevisions(ctx context.Context, filter RevisionFilter, limit int) (Page[Revision], error)
	ListAsks(ctx context.Context, recent Recent, limit int) (Page[Ask], error)

	// The rest let go of the store as they work, so an answer may span several moments.

	// Find returns up to limit things of each kind that have all of the words, as in a
	// LogFilter's Search.
	Find(ctx context.Context, words string, limit int) (Found, error)
	// ListHolders is ListAccounts for those that hold a role.
	ListHolders(ctx context.Context, holders Holders, limit int) ([]graph.Account, error)
	// ListExpiries returns up to limit keys and roles that end by a time, the soonest first.
	ListExpiries(ctx context.Context, by time.Time, limit int) ([]Expiry, error)
	// CountDecisions counts a part of the log, starting with the newest.
	CountDecisions(ctx context.Context, recent Recent) (Page[Count], error)
}

// A Page is a part of a list that goes back through history.
type Page[T any] struct {
	Items []T `json:"items"`
	// Before is the log position below which the list goes on; zero at its end.
	Before uint64 `json:"before,omitzero"`
	// After is the same for a queue, which goes the other way.
	After uint64 `json:"after,omitzero"`
}

// A Draft is what an account is about to say.
type Draft struct {
	// Key is the key that will sign at once. Without it, As names an account that
	// will sign somewhere else, and the statement stays good for longer.
	Key  statement.Fingerprint `json:"key,omitempty"`
	As   statement.AccountID   `json:"as,omitempty"`
	Body statement.Body        `json:"body"`
}

// An Overview is a store at a glance.
type Overview struct {
	Checkpoint statement.Checkpoint `json:"checkpoint"`
	Settings   graph.Settings       `json:"settings"`
	// Rules is the version that the log's last record follows.
	Rules int `json:"rules"`
	// AheadAt is the log's time, if that is well past the store's clock. Nothing
	// expires until the clock catches up, or the admins reset the log's time.
	AheadAt time.Time `json:"ahead_at,omitzero"`
}

// A Holder is a key with its account.
type Holder struct {
	Key     graph.Key     `json:"key"`
	Account graph.Account `json:"account"`
	// NotSigner says why the account's signature makes no entry trusted, if it does not.
	NotSigner string `json:"not_signer,omitempty"`
}

// A NamedEntry is what the store knows under an entry's name.
type NamedEntry struct {
	// Versions are the digests that were adopted, revoked, or asked for while signed.
	Versions []statement.Digest `json:"versions"`
	// Last is the latest version to be signed or adopted, with its pins, if the log has one.
	Last *statement.Entry `json:"last,omitzero"`
	// Revoked is set if the admins have revoked all of them, and not only those that a later one replaced.
	Revoked bool `json:"revoked,omitzero"`
	// Permit is a policy with a permit that mentions the name, if there is one.
	Permit statement.PolicyID `json:"permit,omitempty"`
}

// A Question is one account's request, for WhatIf.
type Question struct {
	Account statement.AccountID `json:"account"`
	Request Request             `json:"request"`
}

// Around chooses a part of the graph.
type Around struct {
	// Node is a node's id, a role's name, or the ending of a ticket's or an intent's id.
	Node string `json:"node"`
	// Depth is how many edges away to go, and Limit the most edges to return.
	Depth int `json:"depth"`
	Limit int `json:"limit"`
	// Edges are the types to follow; all if there are none.
	Edges []graph.EdgeType `json:"edges,omitempty"`
}
