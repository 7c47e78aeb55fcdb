package remote

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// The methods that `kgov serve` adds to those of a Service. The first two need no token.
const (
	GetChallenge  Method[None, Challenge]          = "challenge"
	LogIn         Method[validation.Login, Token]  = "login"
	WaitForTicket Method[statement.TicketID, None] = "wait_for_ticket"
	logLines      Method[uint64, [][]byte]         = "log_lines"
)

// A Challenge is good for one login, for a short time.
type Challenge struct {
	Store     statement.Digest `json:"store"`
	Challenge string           `json:"challenge"`
}

// A Token stands for a key until it expires, or the key stops working.
type Token struct {
	Token   string              `json:"token"`
	Account statement.AccountID `json:"account"`
	Expires time.Time           `json:"expires"`
}

// ServedHandlers is Handlers for all that a store serves.
func ServedHandlers(s kernel.Served) []Handler {
	return append(Handlers(s), logLines.Handle(SmallBody, s.LogLines))
}

// The runner's methods that only read. Their types are in its own package.
const RunnerFollow, RunnerFetch, RunnerList = "runner_follow", "runner_fetch", "runner_list"

// CheckName is the name of the method for kernel.Service.Check.
const CheckName = "check"

// The names of package witness's methods, which only read.
const ProveGrowth, CosignedNotes = "prove_growth", "cosigned_notes"

// OnlyReads reports whether a method is known to change nothing.
func OnlyReads(method string) bool {
	switch method {
	case string(GetChallenge), string(WaitForTicket), string(logLines), string(prepareDraft), string(check), string(waitForRecord),
		string(missingFiles), string(readFiles), string(overview), string(governance), string(holder), string(authenticate), string(trust),
		string(entryNamed), string(plan), string(whatIf), string(neighbourhood), string(standing), string(hindsight), string(record), string(intent), string(session),
		string(listAccounts), string(listPolicies), string(listRoles), string(listTickets), string(listRecords), string(listIntents),
		string(listRevisions), string(listAsks), string(find), string(listHolders), string(listExpiries), string(countDecisions),
		RunnerFollow, RunnerFetch, RunnerList, ProveGrowth, CosignedNotes:
		return true
	}
	return false
}

// AnswersInBulk reports whether a short call of a method can have a long answer.
func AnswersInBulk(method string) bool {
	return method == string(readFiles) || method == string(logLines) || method == RunnerFetch
}

// A Post is one try at a call to a server.
type Post struct {
	Method string `json:"method"`
	Token  string `json:"token,omitempty"`
	// Once is the same for each try at a call, so that the server acts on only one of them.
	Once string `json:"once,omitempty"`
	Body []byte `json:"-"`
}

// A Reply is what came of a Post.
type Reply struct {
	// Status is that of HTTP, or NoReply.
	Status int
	// Body is an answer, as from Encode.
	Body []byte
}

// The statuses that a Link acts on.
const (
	// NoReply means that the server may or may not have got the call.
	NoReply = 0
	// Unusable means that trying again would not help, as with a bad certificate.
	Unusable = 1

	statusUnauthorized = 401
	statusTooMany      = 429
	statusUnavailable  = 503
)

// A Carrier takes posts to one server. Its errors are its own: one that it met on the way
// to the server is a Reply.
type Carrier interface {
	Carry(ctx context.Context, post Post) (Reply, error)
	Close() error
}
