package kernel

import (
	"context"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/ingest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

func (l local) Session(ctx context.Context, account statement.AccountID, name string) (session graph.Session, err error) {
	err = l.read(ctx, account, func(v view) error {
		session, _ = v.Graph.Session(account, name, v.Now)
		return nil
	})
	return session, err
}

// shortestEnding is as much of an id as an agent must give.
const shortestEnding = 8

func (l local) Intent(ctx context.Context, id statement.IntentID) (intent Intent, err error) {
	err = l.read(ctx, l.caller, func(v view) error {
		whole, err := byEnding(id, "INT-", "intent", v.Graph.IntentsEndingIn)
		stored, ok := v.Graph.Intent(whole)
		// As with tickets, an agent cannot feel for other accounts' ids.
		if !l.mayRead(v, everyone) && (!ok || !l.mayRead(v, stored.Sender) || len(id) < shortestEnding) {
			return fault.New(ErrNotFound, "give the whole id", "%s has no intent %q", l.caller, string(id))
		}
		if ok {
			intent = openIntent(stored)
		}
		return err
	})
	return intent, err
}

// ListIntents ends a page only between batches, so it may go past the limit.
func (l local) ListIntents(ctx context.Context, before uint64, limit int) (page Page[Intent], err error) {
	err = l.read(ctx, l.caller, func(v view) error {
		var batch uint64
		seen := 0
		for stored := range v.Graph.Intents(before) {
			if stored.Record != batch && seen >= max(limit, 1) {
				page.Before = batch
				break
			}
			batch, seen = stored.Record, seen+1
			if l.mayRead(v, stored.Sender) {
				page.Items = append(page.Items, openIntent(stored))
			}
		}
		return nil
	})
	return page, err
}

// intentsOf returns those of one record.
func (v view) intentsOf(position uint64) (intents []Intent) {
	for stored := range v.Graph.Intents(position + 1) {
		if stored.Record != position {
			break
		}
		intents = append(intents, openIntent(stored))
	}
	return intents
}

// workOn says how many bytes of the log take as long to sift as some intents took to read.
func workOn(intents []Intent) (bytes int) {
	const each = 8 << 10
	for _, intent := range intents {
		bytes += each + len(intent.Said)
	}
	return bytes
}

func openIntent(stored graph.Intent) Intent {
	said, err := ingest.Tokens(stored)
	if err != nil {
		storage.Abort("the intent %s cannot be read: %v", stored.ID, err)
	}
	return Intent{stored, said, newReply(stored.Mode, ingest.Reply(said, stored.Verdict))}
}
