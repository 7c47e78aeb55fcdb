package vqx_test

import (
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

type encodeFunc func(dst []byte, tokens []vqx.Token) ([]byte, error)

func encoders(codec vqx.Codec) []encodeFunc {
	return []encodeFunc{codec.Encode, vqx.NewCompressor(codec, nil).Encode}
}

func TestEncodeRoundTrips(t *testing.T) {
	r := seeded()
	for range 500 {
		tokens := randomTokens(r, r.IntN(200))
		for _, codec := range []vqx.Codec{compact, bootstrap} {
			out := must(codec.Encode([]byte{0xFF}, tokens))
			equal(t, out[0], 0xFF)
			same(t, must(codec.Decode(nil, out[1:], nil)), tokens)
		}
	}
}

func TestEncodersRefuseTokensThatCannotBeDecoded(t *testing.T) {
	for id := range 256 {
		for _, encode := range encoders(bootstrap) {
			tokens := []vqx.Token{vqx.ACK, vqx.Token(id)}
			frame, err := encode(nil, tokens)
			switch {
			case id >= 0xE0:
				refused(t, err, vqx.ErrLocalDirect, 1)
			case id == 0xDC || id == 0xDD || id == 0xDE:
				refused(t, err, vqx.ErrLocalContent, 1)
			default:
				same(t, must(bootstrap.Decode(nil, frame, nil)), tokens)
			}
			equal(t, frame == nil, err != nil)
		}
	}
}

func TestEncodersKeepToTheirTerms(t *testing.T) {
	for _, c := range []struct {
		codec  vqx.Codec
		code   vqx.Code
		offset int
	}{
		{vqx.Codec{}, vqx.ErrMode, 0},
		{vqx.Codec{Mode: vqx.Compact, Dictionary: vqx.GrammarSHA256}, vqx.ErrDigest, 0},
		{vqx.Codec{Mode: vqx.Bootstrap, Limits: vqx.Limits{FrameSize: 2}}, vqx.ErrFrameSize, 2},
		{vqx.Codec{Mode: vqx.Bootstrap, Limits: vqx.Limits{ExpandedSize: 2}}, vqx.ErrExpansionLimit, 2},
	} {
		for _, encode := range encoders(c.codec) {
			refused(t, errorOf(encode(nil, named("ACK DONE END"))), c.code, c.offset)
		}
	}
}

func TestAppendDefineRefusesBadMacros(t *testing.T) {
	for _, c := range []struct {
		slot   vqx.Token
		body   []vqx.Token
		code   vqx.Code
		offset int
	}{
		{vqx.LOCAL_00, nil, vqx.ErrLocalEmpty, 2},
		{vqx.ACK, named("ACK"), vqx.ErrLocalSlot, 1},
		{vqx.LOCAL_00, named("ACK LOCAL_TABLE_HASH"), vqx.ErrLocalContent, 4},
		{vqx.LOCAL_00, make([]vqx.Token, 257), vqx.ErrLocalContent, 258},
	} {
		payload, err := vqx.AppendDefine([]byte{5}, c.slot, c.body)
		refused(t, err, c.code, c.offset)
		same(t, payload, []byte{5})
	}
}

func TestWrapChecksAndTracksTheTable(t *testing.T) {
	var table vqx.Table
	ref := vqx.AppendRef(nil, vqx.LOCAL_01)
	refused(t, errorOf(bootstrap.Wrap(nil, ref, &table)), vqx.ErrLocalUndefined, 9)
	must(bootstrap.Wrap(nil, must(vqx.AppendDefine(nil, vqx.LOCAL_01, named("ACK"))), &table))
	same(t, must(bootstrap.Wrap(nil, ref, &table)), unhex(header+"DDE1"))
	must(bootstrap.Wrap(nil, vqx.AppendClear(nil), &table))
	equal(t, table.Len(), 0)
}
