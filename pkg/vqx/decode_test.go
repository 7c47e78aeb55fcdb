package vqx_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func TestDecode(t *testing.T) {
	for _, c := range []struct{ name, payload, tokens, table string }{
		{"empty", "", "", "E00105"},
		{"plain", "06 11 20 A0", "REQUEST PEER RESPOND GLYPH_ONLY", "E00105"},
		{"earlier frame's macro", "DDE0 07", "ACK DONE", "E00105"},
		{"definition alone", "DCFF02 0A0B", "", "E00105 FF020A0B"},
		{"redefinition", "DDE0 DCE0010A DDE0 DCE0010B DDE0", "ACK PING PONG", "E0010B"},
		{"clear", "DDE0 DE", "ACK", ""},
		{"definition around a clear", "DCE1010A DE DCE2010B DDE2", "PONG", "E2010B"},
		{"RESET keeps the table", "0C DDE0", "RESET ACK", "E00105"},
		{"table hash is a token", "DF 05 DF", "LOCAL_TABLE_HASH ACK LOCAL_TABLE_HASH", "E00105"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for codec, prefix := range map[vqx.Codec]string{compact: "", bootstrap: header} {
				table := tableOf("DCE00105")
				same(t, must(codec.Decode(named("START"), unhex(prefix+c.payload), table)), named("START "+c.tokens))
				same(t, must(table.MarshalBinary()), unhex(c.table))
			}
		})
	}
}

// Most cases have a second fault, of a kind that is checked later.
func TestFrameErrorsComeInOrder(t *testing.T) {
	small := vqx.Codec{Mode: vqx.Bootstrap, Limits: vqx.Limits{FrameSize: 1}}
	for _, c := range []struct {
		codec  vqx.Codec
		frame  string
		code   vqx.Code
		offset int
	}{
		{vqx.Codec{Dictionary: "00"}, "06", vqx.ErrDigest, 0},
		{vqx.Codec{}, "06", vqx.ErrMode, 0},
		{vqx.Codec{Mode: "auto"}, header, vqx.ErrMode, 0},
		{small, "", vqx.ErrBeacon, 0},
		{small, "D3A75C", vqx.ErrBeacon, 3},
		{small, "D3A75CE19B02", vqx.ErrTruncated, 6},
		{small, "D3A75CE19B02 99", vqx.ErrTruncated, 7},
		{small, "D3A75CE19B02 99 01 E0E0", vqx.ErrFrameSize, 9},
		{small, "D3A75CE19B02 99 01 E0", vqx.ErrVersion, 6},
		{small, "D3A75CE19B02 03 01 E0", vqx.ErrFlags, 7},
		{small, "D3A75CE19B02 03 00 E0", vqx.ErrLocalDirect, 8},
	} {
		refused(t, errorOf(c.codec.Decode(nil, unhex(c.frame), nil)), c.code, c.offset)
	}
}

func TestPayloadErrorsChangeNothing(t *testing.T) {
	const changes = "05 DE DCE1010A "
	for _, c := range []struct {
		payload string
		code    vqx.Code
		offset  int
	}{
		{"DC", vqx.ErrTruncatedMacro, 0},
		{"DC 00", vqx.ErrTruncatedMacro, 0},
		{"DC 00 00", vqx.ErrLocalEmpty, 2},
		{"DC 00 02 DD", vqx.ErrTruncatedMacro, 0},
		{"DC DF 01 DD", vqx.ErrLocalSlot, 1},
		{"DC E0 02 DB DC", vqx.ErrLocalContent, 4},
		{"DC E0 01 DF", vqx.ErrLocalContent, 3},
		{"DD", vqx.ErrTruncatedMacro, 0},
		{"DD E0", vqx.ErrLocalUndefined, 1},
		{"DD 01", vqx.ErrLocalUndefined, 1},
		{"DE DD E1", vqx.ErrLocalUndefined, 2},
		{"06 E1", vqx.ErrLocalDirect, 1},
	} {
		t.Run(c.payload, func(t *testing.T) {
			for codec, prefix := range map[vqx.Codec]string{compact: changes, bootstrap: header + changes} {
				table := tableOf("DCE00105")
				tokens, err := codec.Decode(named("START"), unhex(prefix+c.payload), table)
				refused(t, err, c.code, len(unhex(prefix))+c.offset)
				same(t, tokens, named("START"))
				equal(t, *table == *tableOf("DCE00105"), true)
			}
		})
	}
}

func TestLimitsAreExact(t *testing.T) {
	largest := make([]byte, vqx.MaxFrameSize)
	equal(t, len(must(compact.Decode(nil, largest, nil))), vqx.MaxExpandedSize)
	equal(t, len(must(bootstrap.Decode(nil, append(unhex(header), largest...), nil))), vqx.MaxExpandedSize)
	refused(t, errorOf(compact.Decode(nil, append(largest, 0), nil)), vqx.ErrFrameSize, vqx.MaxFrameSize)

	// What dst holds already does not count, and its spare room lifts no limit.
	codec := vqx.Codec{Mode: vqx.Compact, Limits: vqx.Limits{ExpandedSize: 40}}
	dst := make([]vqx.Token, 7, 200)
	equal(t, len(must(codec.Decode(dst, largest[:40], nil))), 47)
	refused(t, errorOf(codec.Decode(dst, largest[:100], nil)), vqx.ErrExpansionLimit, 40)
	full := "DCE0020505" + strings.Repeat("DDE0", 20)
	equal(t, len(must(codec.Decode(dst, unhex(full+"DE"), nil))), 47)
	for _, extra := range []string{"05", "DF", "DDE0"} {
		refused(t, errorOf(codec.Decode(dst, unhex(full+extra), nil)), vqx.ErrExpansionLimit, 45)
	}
}

// The word-at-a-time scan must notice every byte value in every lane.
func TestEveryByteAtEveryPosition(t *testing.T) {
	for _, filler := range []byte{0x00, 0x7F, 0xDB} {
		for value := range 256 {
			for pos := range 136 {
				payload := bytes.Repeat([]byte{filler}, 136)
				payload[pos] = byte(value)
				agreesWithModel(t, payload, new(vqx.Table), model{}, vqx.MaxExpandedSize)
			}
		}
	}
}

func TestDecodingIntoAReusedBufferDoesNotAllocate(t *testing.T) {
	codec := vqx.Codec{Mode: vqx.Bootstrap, Dictionary: strings.ToUpper(vqx.DictionarySHA256)}
	for _, payload := range []string{"061120A0", "DE DCE003061120 DDE0 DF DDE0", strings.Repeat("05", vqx.MaxFrameSize)} {
		frame, table := unhex(header+payload), new(vqx.Table)
		buffer := make([]vqx.Token, len(must(codec.Decode(nil, frame, nil))))
		equal(t, testing.AllocsPerRun(10, func() { must(codec.Decode(buffer[:0], frame, table)) }), 0)
	}
}

func TestParseMode(t *testing.T) {
	equal(t, must(vqx.ParseMode("compact")), vqx.Compact)
	equal(t, must(vqx.ParseMode("bootstrap")), vqx.Bootstrap)
	for _, name := range []string{"", "auto", "Compact"} {
		refused(t, errorOf(vqx.ParseMode(name)), vqx.ErrMode, 0)
	}
}
