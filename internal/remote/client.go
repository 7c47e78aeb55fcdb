package remote

import (
	"context"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Service returns the service at the other end of a transport.
func Service(transport Transport) kernel.Service { return client{transport} }

type client struct{ transport Transport }

// Call serves kernel.Client's.
func (c client) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	return c.transport.Call(ctx, method, body)
}

func (c client) PrepareDraft(ctx context.Context, draft kernel.Draft) ([]byte, error) {
	return prepareDraft.Call(ctx, c.transport, draft)
}

func (c client) Submit(ctx context.Context, envelope statement.Envelope) (kernel.Decision, error) {
	// Whatever a relay has put around the signature plays no part, and need not be text.
	envelope.Signature = strings.ToValidUTF8(envelope.Signature, "")
	return submit.Call(ctx, c.transport, envelope)
}

func (c client) SubmitAsGuest(ctx context.Context, request kernel.Request) (kernel.Decision, error) {
	return submitAsGuest.Call(ctx, c.transport, request)
}

func (c client) SubmitFinish(ctx context.Context, finish statement.Finish) error {
	_, err := submitFinish.Call(ctx, c.transport, finish)
	return err
}

func (c client) SubmitSigned(ctx context.Context, entry statement.Entry) error {
	_, err := submitSigned.Call(ctx, c.transport, entry)
	return err
}

func (c client) Check(ctx context.Context, as statement.AccountID, request kernel.Request) (kernel.Decision, error) {
	return check.Call(ctx, c.transport, checkInput{as, request})
}

func (c client) WaitForRecord(ctx context.Context, position uint64) (uint64, error) {
	return waitForRecord.Call(ctx, c.transport, position)
}

func (c client) MissingFiles(ctx context.Context, subject statement.Subject, inHand ...[]byte) ([]statement.Digest, error) {
	return missingFiles.Call(ctx, c.transport, missingFilesInput{subject, inHand})
}

func (c client) StoreFiles(ctx context.Context, as statement.AccountID, contents [][]byte) error {
	_, err := storeFiles.Call(ctx, c.transport, storeFilesInput{as, contents})
	return err
}

func (c client) ReadFiles(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error) {
	return readFiles.Call(ctx, c.transport, digests)
}

func (c client) Overview(ctx context.Context) (kernel.Overview, error) {
	return overview.Call(ctx, c.transport, None{})
}

func (c client) Governance(ctx context.Context, selection kernel.Selection) (*kernel.Governance, error) {
	return governance.Call(ctx, c.transport, selection)
}

func (c client) Holder(ctx context.Context, key statement.Fingerprint) (kernel.Holder, error) {
	return holder.Call(ctx, c.transport, key)
}

func (c client) Authenticate(ctx context.Context, key statement.Fingerprint) (graph.Account, error) {
	return authenticate.Call(ctx, c.transport, key)
}

func (c client) Trust(ctx context.Context, entry statement.Entry) (validation.Trust, error) {
	return trust.Call(ctx, c.transport, entry)
}

func (c client) EntryNamed(ctx context.Context, name string) (kernel.NamedEntry, error) {
	return entryNamed.Call(ctx, c.transport, name)
}

func (c client) Plan(ctx context.Context, changes []statement.Change, options kernel.PlanOptions) (kernel.Plan, error) {
	return plan.Call(ctx, c.transport, planInput{changes, options})
}

func (c client) WhatIf(ctx context.Context, changes []statement.Change, questions []kernel.Question) ([]kernel.Decision, error) {
	return whatIf.Call(ctx, c.transport, whatIfInput{changes, questions})
}

func (c client) Neighbourhood(ctx context.Context, around kernel.Around) (graph.Subgraph, error) {
	return neighbourhood.Call(ctx, c.transport, around)
}

func (c client) Standing(ctx context.Context, id statement.TicketID) (kernel.Standing, error) {
	return standing.Call(ctx, c.transport, id)
}

func (c client) Hindsight(ctx context.Context, id statement.TicketID) (kernel.Hindsight, error) {
	return hindsight.Call(ctx, c.transport, id)
}

func (c client) Record(ctx context.Context, position uint64) (kernel.LogEntry, error) {
	return record.Call(ctx, c.transport, position)
}

func (c client) Intent(ctx context.Context, id statement.IntentID) (kernel.Intent, error) {
	return intent.Call(ctx, c.transport, id)
}

func (c client) Session(ctx context.Context, account statement.AccountID, name string) (graph.Session, error) {
	return session.Call(ctx, c.transport, sessionInput{account, name})
}

func (c client) ListAccounts(ctx context.Context, from statement.AccountID, limit int) ([]graph.Account, error) {
	return listAccounts.Call(ctx, c.transport, listInput[statement.AccountID]{from, limit})
}

func (c client) ListPolicies(ctx context.Context, from statement.PolicyID, limit int) ([]graph.Policy, error) {
	return listPolicies.Call(ctx, c.transport, listInput[statement.PolicyID]{from, limit})
}

func (c client) ListRoles(ctx context.Context, from string, limit int) ([]string, error) {
	return listRoles.Call(ctx, c.transport, listInput[string]{from, limit})
}

func (c client) ListTickets(ctx context.Context, filter kernel.TicketFilter, limit int) (kernel.Page[kernel.ListedTicket], error) {
	return listTickets.Call(ctx, c.transport, listInput[kernel.TicketFilter]{filter, limit})
}

func (c client) ListRecords(ctx context.Context, filter kernel.LogFilter, limit int) (kernel.Page[kernel.LogEntry], error) {
	return listRecords.Call(ctx, c.transport, listInput[kernel.LogFilter]{filter, limit})
}

func (c client) ListIntents(ctx context.Context, before uint64, limit int) (kernel.Page[kernel.Intent], error) {
	return listIntents.Call(ctx, c.transport, listInput[uint64]{before, limit})
}

func (c client) ListRevisions(ctx context.Context, filter kernel.RevisionFilter, limit int) (kernel.Page[kernel.Revision], error) {
	return listRevisions.Call(ctx, c.transport, listInput[kernel.RevisionFilter]{filter, limit})
}

func (c client) ListAsks(ctx context.Context, recent kernel.Recent, limit int) (kernel.Page[kernel.Ask], error) {
	return listAsks.Call(ctx, c.transport, listInput[kernel.Recent]{recent, limit})
}

func (c client) Find(ctx context.Context, words string, limit int) (kernel.Found, error) {
	return find.Call(ctx, c.transport, listInput[string]{words, limit})
}

func (c client) ListHolders(ctx context.Context, holders kernel.Holders, limit int) ([]graph.Account, error) {
	return listHolders.Call(ctx, c.transport, listInput[kernel.Holders]{holders, limit})
}

func (c client) ListExpiries(ctx context.Context, by time.Time, limit int) ([]kernel.Expiry, error) {
	return listExpiries.Call(ctx, c.transport, listInput[time.Time]{by, limit})
}

func (c client) CountDecisions(ctx context.Context, recent kernel.Recent) (kernel.Page[kernel.Count], error) {
	return countDecisions.Call(ctx, c.transport, recent)
}
