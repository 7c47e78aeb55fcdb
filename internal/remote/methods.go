package remote

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// The methods of a kernel.Service.
const (
	prepareDraft   Method[kernel.Draft, []byte]                                             = "prepare"
	submit         Method[statement.Envelope, kernel.Decision]                              = "submit"
	submitAsGuest  Method[kernel.Request, kernel.Decision]                                  = "submit_as_guest"
	submitFinish   Method[statement.Finish, None]                                           = "submit_finish"
	submitSigned   Method[statement.Entry, None]                                            = "submit_signed"
	check          Method[checkInput, kernel.Decision]                                      = CheckName
	waitForRecord  Method[uint64, uint64]                                                   = "wait_for_record"
	missingFiles   Method[missingFilesInput, []statement.Digest]                            = "missing_files"
	storeFiles     Method[storeFilesInput, None]                                            = "store_files"
	readFiles      Method[[]statement.Digest, map[statement.Digest][]byte]                  = "read_files"
	overview       Method[None, kernel.Overview]                                            = "overview"
	governance     Method[kernel.Selection, *kernel.Governance]                             = "governance"
	holder         Method[statement.Fingerprint, kernel.Holder]                             = "holder"
	authenticate   Method[statement.Fingerprint, graph.Account]                             = "authenticate"
	trust          Method[statement.Entry, validation.Trust]                                = "trust"
	entryNamed     Method[string, kernel.NamedEntry]                                        = "entry_named"
	plan           Method[planInput, kernel.Plan]                                           = "plan"
	whatIf         Method[whatIfInput, []kernel.Decision]                                   = "what_if"
	neighbourhood  Method[kernel.Around, graph.Subgraph]                                    = "neighbourhood"
	standing       Method[statement.TicketID, kernel.Standing]                              = "standing"
	hindsight      Method[statement.TicketID, kernel.Hindsight]                             = "hindsight"
	record         Method[uint64, kernel.LogEntry]                                          = "record"
	intent         Method[statement.IntentID, kernel.Intent]                                = "intent"
	session        Method[sessionInput, graph.Session]                                      = "session"
	listAccounts   Method[listInput[statement.AccountID], []graph.Account]                  = "list_accounts"
	listPolicies   Method[listInput[statement.PolicyID], []graph.Policy]                    = "list_policies"
	listRoles      Method[listInput[string], []string]                                      = "list_roles"
	listTickets    Method[listInput[kernel.TicketFilter], kernel.Page[kernel.ListedTicket]] = "list_tickets"
	listRecords    Method[listInput[kernel.LogFilter], kernel.Page[kernel.LogEntry]]        = "list_records"
	listIntents    Method[listInput[uint64], kernel.Page[kernel.Intent]]                    = "list_intents"
	listRevisions  Method[listInput[kernel.RevisionFilter], kernel.Page[kernel.Revision]]   = "list_revisions"
	listAsks       Method[listInput[kernel.Recent], kernel.Page[kernel.Ask]]                = "list_asks"
	find           Method[listInput[string], kernel.Found]                                  = "find"
	listHolders    Method[listInput[kernel.Holders], []graph.Account]                       = "list_holders"
	listExpiries   Method[listInput[time.Time], []kernel.Expiry]                            = "list_expiries"
	countDecisions Method[kernel.Recent, kernel.Page[kernel.Count]]                         = "count_decisions"
)

// What those with two arguments take.
type (
	checkInput struct {
		As      statement.AccountID `json:"as"`
		Request kernel.Request      `json:"request"`
	}
	missingFilesInput struct {
		Subject statement.Subject `json:"subject"`
		InHand  [][]byte          `json:"in_hand,omitempty"`
	}
	storeFilesInput struct {
		As       statement.AccountID `json:"as"`
		Contents [][]byte            `json:"contents"`
	}
	planInput struct {
		Changes []statement.Change `json:"changes"`
		Options kernel.PlanOptions `json:"options"`
	}
	whatIfInput struct {
		Changes   []statement.Change `json:"changes"`
		Questions []kernel.Question  `json:"questions"`
	}
	sessionInput struct {
		Account statement.AccountID `json:"account"`
		Name    string              `json:"name"`
	}
	listInput[Start any] struct {
		Start Start `json:"start"`
		Limit int   `json:"limit"`
	}
)

// maxListed bounds one page of a list.
const maxListed = 1000

// Handlers returns the table of a service's methods.
func Handlers(s kernel.Service) []Handler {
	return []Handler{
		prepareDraft.Handle(LargeBody, s.PrepareDraft),
		submit.Handle(LargeBody, s.Submit),
		submitAsGuest.Handle(SmallBody, s.SubmitAsGuest),
		submitFinish.Handle(SmallBody, func(ctx context.Context, in statement.Finish) (None, error) {
			return None{}, s.SubmitFinish(ctx, in)
		}),
		submitSigned.Handle(SmallBody, func(ctx context.Context, in statement.Entry) (None, error) {
			return None{}, s.SubmitSigned(ctx, in)
		}),
		check.Handle(SmallBody, func(ctx context.Context, in checkInput) (kernel.Decision, error) {
			return s.Check(ctx, in.As, in.Request)
		}),
		waitForRecord.Handle(SmallBody, s.WaitForRecord),
		missingFiles.Handle(LargeBody, func(ctx context.Context, in missingFilesInput) ([]statement.Digest, error) {
			return s.MissingFiles(ctx, in.Subject, in.InHand...)
		}),
		storeFiles.Handle(LargeBody, func(ctx context.Context, in storeFilesInput) (None, error) {
			return None{}, s.StoreFiles(ctx, in.As, in.Contents)
		}),
		readFiles.Handle(LargeBody, s.ReadFiles),
		overview.Handle(SmallBody, func(ctx context.Context, _ None) (kernel.Overview, error) {
			return s.Overview(ctx)
		}),
		governance.Handle(LargeBody, s.Governance),
		holder.Handle(SmallBody, s.Holder),
		authenticate.Handle(SmallBody, s.Authenticate),
		trust.Handle(SmallBody, s.Trust),
		entryNamed.Handle(SmallBody, s.EntryNamed),
		plan.Handle(LargeBody, func(ctx context.Context, in planInput) (kernel.Plan, error) {
			return s.Plan(ctx, in.Changes, in.Options)
		}),
		whatIf.Handle(LargeBody, func(ctx context.Context, in whatIfInput) ([]kernel.Decision, error) {
			return s.WhatIf(ctx, in.Changes, in.Questions)
		}),
		neighbourhood.Handle(SmallBody, s.Neighbourhood),
		standing.Handle(SmallBody, s.Standing),
		hindsight.Handle(SmallBody, s.Hindsight),
		record.Handle(SmallBody, s.Record),
		intent.Handle(SmallBody, s.Intent),
		session.Handle(SmallBody, func(ctx context.Context, in sessionInput) (graph.Session, error) {
			return s.Session(ctx, in.Account, in.Name)
		}),
		list(listAccounts, s.ListAccounts),
		list(listPolicies, s.ListPolicies),
		list(listRoles, s.ListRoles),
		list(listTickets, s.ListTickets),
		list(listRecords, s.ListRecords),
		list(listIntents, s.ListIntents),
		list(listRevisions, s.ListRevisions),
		list(listAsks, s.ListAsks),
		list(find, s.Find),
		list(listHolders, s.ListHolders),
		list(listExpiries, s.ListExpiries),
		countDecisions.Handle(SmallBody, s.CountDecisions),
	}
}

func list[Start, Out any](m Method[listInput[Start], Out], serve func(context.Context, Start, int) (Out, error)) Handler {
	return m.Handle(SmallBody, func(ctx context.Context, in listInput[Start]) (out Out, err error) {
		if in.Limit > maxListed {
			return out, fault.New(kernel.ErrMalformed, "ask for a page at a time", "%d are too many to list at once; the limit is %d", in.Limit, maxListed)
		}
		return serve(ctx, in.Start, in.Limit)
	})
}
