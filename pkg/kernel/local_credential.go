package kernel

import (
	"context"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// screen refuses a request that seems to hold a credential, before the log can keep it.
// It is no rule of the fold: what looks like one will change, and old records must replay.
func (f *file) screen(ctx context.Context, request *Request) error {
	if request == nil {
		return nil
	}
	refusal := credential.InRequest(request)
	if refusal == nil || request.Command == nil || request.Command.Entry.Name == "" {
		return refusal
	}
	// Whoever signed or adopted an entry has vouched for its own words.
	return f.view(ctx, func(v view) error {
		if signature.TrustOf(v.Graph, request.Command.Entry, v.Now).Trusted() {
			return credential.BeyondEntry(request)
		}
		return refusal
	})
}

// screenBody is screen for a body's own texts, and for the request that it makes or speaks of.
func (f *file) screenBody(ctx context.Context, body statement.Body) error {
	if err := credential.InBody(body); err != nil {
		return err
	}
	if body.Ingest != nil {
		return f.screen(ctx, body.Ingest.About)
	}
	return f.screen(ctx, body.Request)
}
