package vqx_test

import (
	"slices"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

// link joins a compressor to a receiver and counts what passes between them.
type link struct {
	codec       vqx.Codec
	sender      *vqx.Compressor
	received    vqx.Table
	plain, sent int
}

func newLink(codec vqx.Codec) *link {
	return &link{codec: codec, sender: vqx.NewCompressor(codec, nil)}
}

func (l *link) send(t *testing.T, tokens []vqx.Token) []byte {
	t.Helper()
	frame := must(l.sender.Encode(nil, tokens))
	same(t, must(l.codec.Decode(nil, frame, &l.received)), tokens)
	equal(t, *l.sender.Table() == l.received, true)
	l.plain, l.sent = l.plain+len(tokens), l.sent+len(frame)
	return frame
}

func TestCompressorRoundTripsRandomSessions(t *testing.T) {
	r := seeded()
	for _, phraseCount := range []int{1, 5, 40, 300} {
		phrases := [][]vqx.Token{named("LOCAL_TABLE_HASH"), nil}
		for range phraseCount {
			phrases = append(phrases, randomTokens(r, 1+r.IntN(30)))
		}
		l := newLink(compact)
		for range 400 {
			var tokens []vqx.Token
			for range r.IntN(6) {
				tokens = append(tokens, phrases[r.IntN(len(phrases))]...)
			}
			l.send(t, tokens)
		}
		if l.sent >= l.plain {
			t.Errorf("%d phrases: sent %d bytes for %d tokens", phraseCount, l.sent, l.plain)
		}
	}
}

func TestCompressorDefinesNothingWithoutRepeats(t *testing.T) {
	l := newLink(compact)
	l.send(t, randomTokens(seeded(), vqx.MaxFrameSize))
	equal(t, l.sent, l.plain)
}

func TestCompressorReusesSlotsWhenTheSubjectChanges(t *testing.T) {
	r, l := seeded(), newLink(compact)
	for range 5 * vqx.SlotCount {
		phrase := randomTokens(r, 50)
		l.send(t, slices.Repeat(phrase, 3))
		equal(t, len(l.send(t, phrase)), 2)
	}
	equal(t, l.received.Len(), vqx.SlotCount)
}

func TestCompressorFitsMessagesLongerThanAFrame(t *testing.T) {
	l := newLink(vqx.Codec{Mode: vqx.Bootstrap, Limits: vqx.Limits{FrameSize: 2000}})
	l.send(t, make([]vqx.Token, vqx.MaxExpandedSize))
	equal(t, l.sent <= 2000+vqx.HeaderSize, true)
}

func TestCompressorSkipsADefinitionThatDoesNotFit(t *testing.T) {
	l := newLink(vqx.Codec{Mode: vqx.Compact, Limits: vqx.Limits{FrameSize: 20}})
	phrase := randomTokens(seeded(), 20)
	for range 5 {
		equal(t, len(l.send(t, phrase)), 20)
	}
}

func TestCompressorForgetsARefusedMessage(t *testing.T) {
	codec := vqx.Codec{Mode: vqx.Compact, Limits: vqx.Limits{FrameSize: 40}}
	l, untouched := newLink(codec), newLink(codec)
	phrase := randomTokens(seeded(), 20)
	for range 4 {
		refused(t, errorOf(l.sender.Encode(nil, slices.Repeat(phrase, 30))), vqx.ErrFrameSize, 40)
		same(t, l.send(t, phrase), untouched.send(t, phrase))
	}
}

func TestCompressorResumesFromATable(t *testing.T) {
	sender := vqx.NewCompressor(compact, tableOf("DCE504061120A0"))
	same(t, must(sender.Encode(nil, named("REQUEST PEER RESPOND GLYPH_ONLY END"))), unhex("DDE5 01"))
}

func TestCompressorUsesNoMacrosUnlessAgreed(t *testing.T) {
	l := newLink(vqx.Codec{Mode: vqx.Compact, NoMacros: true})
	equal(t, len(l.send(t, make([]vqx.Token, 500))), 500)
}
