package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

type ingestInput struct {
	Hex     []string   `json:"hex,omitempty" jsonschema:"binary frames, each written in hex"`
	Names   [][]string `json:"names,omitempty" jsonschema:"frames as lists of token names, such as [[\"REQUEST\",\"PEER\",\"EXECUTE\"]]"`
	Mode    vqx.Mode   `json:"mode,omitempty" jsonschema:"bootstrap if left out; compact needs a session from vqx_negotiate"`
	Session string     `json:"session,omitempty" jsonschema:"the name of the session that keeps macros and sequence numbers"`
	Seq     uint64     `json:"seq,omitempty" jsonschema:"the batch's number in its session, from 1, which makes a retry harmless; the next if left out"`
	Entry   string     `json:"entry,omitempty" jsonschema:"the tray entry that the frames are about"`
	Reason  string     `json:"reason,omitempty" jsonschema:"why you need that entry, for the approvers"`
}

type ingestResult struct {
	Intents []intent `json:"intents,omitempty" jsonschema:"one for each frame"`
	Seq     uint64   `json:"seq,omitempty"`
	Retry   bool     `json:"retry,omitempty" jsonschema:"set if this batch was stored before"`
	Reason  string   `json:"reason,omitempty"`
	advice
	Refused *refusal `json:"refused,omitempty" jsonschema:"set if a frame was refused, and so nothing was stored"`
}

func (r ingestResult) failed() bool { return r.Refused != nil }

type intent struct {
	ID        statement.IntentID `json:"id"`
	Names     []string           `json:"names,omitempty" jsonschema:"what the frame said, with its macros expanded"`
	NamesCut  int                `json:"names_cut,omitempty" jsonschema:"how many more names it had"`
	TableHash string             `json:"table_hash" jsonschema:"the hash of the macro table after this frame"`
	reply
	Verdict statement.Verdict  `json:"decision,omitempty" jsonschema:"what the frame's request to run the entry got; nothing has run"`
	Ticket  statement.TicketID `json:"ticket,omitempty"`
}

type reply struct {
	Reply      string   `json:"reply" jsonschema:"kgov's answering frame, in hex"`
	ReplyNames []string `json:"reply_names"`
}

func newReply(r kernel.Reply) reply { return reply{fmt.Sprintf("%X", r.Frame), vqx.Names(r.Tokens)} }

type refusal struct {
	Code    vqx.Code `json:"error" jsonschema:"a VQX_ code"`
	Message string   `json:"message"`
	reply
}

func (s *server) ingest(ctx context.Context, in ingestInput) (ingestResult, error) {
	in.Mode = cmp.Or(in.Mode, vqx.Bootstrap)
	ingested, err := s.store(ctx, in)
	if refused := new(*vqx.Error); errors.As(err, refused) {
		result := ingestResult{Refused: &refusal{(*refused).Code, text.Clip(err.Error(), maxProse), newReply(kernel.Refusal(string(in.Mode), err))}}
		if (*refused).Code == vqx.ErrMode {
			result.Next = "call vqx_negotiate for this session, offering this mode"
		}
		return result, nil
	} else if err != nil {
		return ingestResult{}, err
	}
	result, room := ingestResult{Retry: ingested.Retry, Reason: text.Clip(ingested.Decision.Reason, maxProse)}, maxNames
	for _, stored := range ingested.Intents {
		shown := min(len(stored.Said), room)
		room, result.Seq = room-shown, stored.Seq
		result.Intents = append(result.Intents, intent{
			stored.ID, vqx.Names(stored.Said[:shown]), len(stored.Said) - shown, stored.TableHash, newReply(stored.Reply), stored.Verdict, stored.Ticket,
		})
	}
	result.advice, err = s.adviseOnIngest(ctx, ingested)
	return result, err
}

func (s *server) store(ctx context.Context, in ingestInput) (kernel.Ingested, error) {
	if (len(in.Hex) == 0) == (len(in.Names) == 0) {
		return kernel.Ingested{}, fault.New(kernel.ErrMalformed, "give one of them, with one item for each frame", "a batch has either hex or names")
	}
	batch := statement.Ingest{Codec: "vqx", Mode: string(in.Mode), Session: in.Session, Seq: in.Seq}
	for i, written := range in.Hex {
		frame, err := vqx.ParseHex(written)
		if err != nil {
			return kernel.Ingested{}, fault.Wrapf(err, "frame %d", i+1)
		}
		batch.Frames = append(batch.Frames, frame)
	}
	for _, names := range in.Names {
		frame, err := json.Marshal(names)
		if err != nil {
			return kernel.Ingested{}, err
		}
		batch.Codec, batch.Frames = "json", append(batch.Frames, frame)
	}
	if in.Entry != "" {
		batch.About = &kernel.Request{Action: statement.ActionRun, Resource: in.Entry, For: s.person, Reason: in.Reason}
	}
	return s.kernel.Ingest(ctx, s.outside.Key(), batch)
}

// adviseOnIngest goes by the intents, which a retry has too.
func (s *server) adviseOnIngest(ctx context.Context, ingested kernel.Ingested) (advice, error) {
	for _, stored := range ingested.Intents {
		switch stored.Verdict {
		case statement.Allow:
			return advice{Next: "nothing has run: run_entry runs the entry"}, nil
		case statement.Deny:
			why := ingested.Decision
			why.Reason = cmp.Or(why.Reason, string(stored.Cause))
			return denied(why), nil
		case statement.NeedsApproval:
			ticket, err := s.ticketStatus(ctx, ticketInput{stored.Ticket})
			return ticket.advice, err
		}
	}
	return advice{}, nil
}

type negotiateInput struct {
	Session string `json:"session" jsonschema:"the session's name"`
	// Offer is the peer's own object, which the store checks.
	Offer map[string]any `json:"offer,omitempty" jsonschema:"your VQX negotiation object; leave it out to take all that kgov supports"`
}

type negotiateResult struct {
	Session string         `json:"session"`
	NextSeq uint64         `json:"next_seq" jsonschema:"the seq for the next batch"`
	Agreed  map[string]any `json:"agreed" jsonschema:"the negotiation object that both sides share"`
}

func (s *server) negotiate(ctx context.Context, in negotiateInput) (negotiateResult, error) {
	offer, err := vqx.Supported().MarshalJSON()
	if in.Offer != nil {
		offer, err = json.Marshal(in.Offer, json.Deterministic(true))
	}
	if err != nil {
		return negotiateResult{}, err
	}
	if _, err := s.kernel.Send(ctx, s.outside.Key(), statement.Body{Negotiate: &statement.Negotiation{Session: in.Session, Offer: string(offer)}}); err != nil {
		return negotiateResult{}, err
	}
	session, err := s.kernel.Session(ctx, s.account, in.Session)
	if err != nil {
		return negotiateResult{}, err
	}
	result := negotiateResult{Session: in.Session, NextSeq: session.Seq + 1}
	err = json.Unmarshal([]byte(session.Terms), &result.Agreed)
	return result, err
}
