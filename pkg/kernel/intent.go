package kernel

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/rules/ingest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

// An Intent is a stored frame with what it said and what it was answered.
type Intent struct {
	graph.Intent
	Said  []vqx.Token `json:"said"`
	Reply Reply       `json:"reply"`
}

// A BriefIntent is enough of an intent for a list of records.
type BriefIntent struct {
	ID statement.IntentID `json:"id"`
	// Said has its first tokens, and More counts the rest.
	Said    []vqx.Token       `json:"said"`
	More    int               `json:"more,omitzero"`
	Verdict statement.Verdict `json:"decision,omitempty"`
	Reply   []vqx.Token       `json:"reply"`
}

func briefIntents(intents []Intent) (briefs []BriefIntent) {
	const most = 24
	for _, intent := range intents {
		said := slices.Clone(intent.Said[:min(len(intent.Said), most)])
		briefs = append(briefs, BriefIntent{intent.ID, said, len(intent.Said) - len(said), intent.Verdict, intent.Reply.Tokens})
	}
	return briefs
}

// A Reply is kgov's answer to a frame, in that frame's mode.
type Reply struct {
	Tokens []vqx.Token `json:"tokens"`
	Frame  []byte      `json:"frame"`
}

func newReply(mode string, tokens []vqx.Token) Reply {
	codec := vqx.Codec{Mode: vqx.Bootstrap}
	if mode == string(vqx.Compact) {
		codec.Mode = vqx.Compact
	}
	frame, _ := codec.Encode(nil, tokens) // replies are a few plain tokens
	return Reply{tokens, frame}
}

// Refusal returns the reply to a frame that Ingest refused with err.
func Refusal(mode string, err error) Reply { return newReply(mode, ingest.Refusal(err)) }

// Ingested is what became of a batch of frames.
type Ingested struct {
	Intents []Intent
	// Decision has the reason and any ticket, and never allows anything.
	Decision Decision
	// Retry is set if the batch was stored before, and this is the same answer.
	Retry bool
}

// Ingest stores frames as the signer's intents, all of them or none. Nothing in
// a frame runs a command or casts a vote. In a session, a Seq of zero means the
// next one; number the batches yourself to make a retry harmless.
func (c *Client) Ingest(ctx context.Context, signer ssh.Signer, frames statement.Ingest) (Ingested, error) {
	decision, err := c.Send(ctx, signer, statement.Body{Ingest: &frames})
	return c.IngestedBy(ctx, decision, err)
}

// IngestedBy turns what Submit returned for an ingest statement into its intents.
func (c *Client) IngestedBy(ctx context.Context, decision Decision, submitted error) (Ingested, error) {
	result := Ingested{Decision: decision, Retry: errors.Is(submitted, ErrDuplicate)}
	if submitted != nil && !result.Retry {
		return Ingested{}, submitted
	}
	page, err := c.ListIntents(context.WithoutCancel(ctx), decision.Record+1, 1)
	result.Intents = slices.DeleteFunc(page.Items, func(i Intent) bool { return i.Record != decision.Record })
	return result, err
}
