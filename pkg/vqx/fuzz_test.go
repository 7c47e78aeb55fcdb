package vqx_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func FuzzDecode(f *testing.F) {
	f.Add(unhex("DCE003061120"), unhex("DDE0 DF DE DCFF0105 DDFF"), uint16(5))
	f.Add(unhex(header+"061120A0"), bytes.Repeat([]byte{0xDB}, 100), uint16(999))
	f.Fuzz(func(t *testing.T, first, second []byte, limit uint16) {
		table, m := new(vqx.Table), model{}
		for _, frame := range [][]byte{first, second} {
			frame = frame[:min(len(frame), vqx.MaxFrameSize)]
			agreesWithModel(t, frame, table, m, max(limit, 1))
			if tokens, err := bootstrap.Decode(nil, frame, nil); err != nil {
				equal(t, refusal(t, err).Offset <= len(frame), true)
			} else {
				same(t, frame[:vqx.HeaderSize], unhex(header))
				same(t, tokens, must(compact.Decode(nil, frame[vqx.HeaderSize:], nil)))
			}
		}
	})
}

func FuzzCompressor(f *testing.F) {
	f.Add(bytes.Repeat(unhex("061120A0A9AADF FF"), 9))
	f.Fuzz(func(t *testing.T, data []byte) {
		l := newLink(compact)
		for message := range bytes.SplitSeq(data[:min(len(data), vqx.MaxFrameSize)], []byte{0xFF}) {
			if tokens, err := compact.Decode(nil, message, nil); err == nil {
				l.send(t, tokens)
			}
		}
	})
}

func FuzzHex(f *testing.F) {
	const space, pair = `[ \t\r\n]*`, `(?:0[xX])?([0-9a-fA-F]{2})`
	grammar := regexp.MustCompile(`^\x{FEFF}?` + space + `(?:` + pair + `(?:` + space + `:?` + space + pair + `)*)?` + space + `$`)
	pairs := regexp.MustCompile(pair)
	for _, seed := range []string{"\uFEFF0x06 0X11\r\n", "a0:B1:", "0x6"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), vqx.MaxFrameSize)]
		got, err := vqx.ParseHex(text)
		if !grammar.MatchString(text) {
			equal(t, refusal(t, err).Code, vqx.ErrHex)
			return
		}
		var want []byte
		for _, match := range pairs.FindAllStringSubmatch(text, -1) {
			want = append(want, unhex(match[1])...)
		}
		same(t, must(got, err), want)
	})
}

func FuzzPUA(f *testing.F) {
	f.Add("\uE006 \uE0FF\n")
	f.Add("\uE100\xEE")
	f.Fuzz(func(t *testing.T, text string) {
		if data, err := vqx.ParsePUA(text); err != nil {
			equal(t, refusal(t, err).Offset < len(text), true)
		} else {
			equal(t, vqx.FormatPUA(data), strings.Join(strings.Fields(text), ""))
		}
	})
}

func FuzzCapabilities(f *testing.F) {
	f.Add([]byte(leastOffer))
	f.Add(must(json.Marshal(vqx.Supported())))
	f.Fuzz(func(t *testing.T, data []byte) {
		offer, err := vqx.ParseCapabilities(data)
		if err != nil {
			equal(t, refusal(t, err).Offset <= len(data), true)
			return
		}
		equal(t, must(vqx.ParseCapabilities(must(json.Marshal(offer)))), offer)
		equal(t, len(must(vqx.Negotiate(vqx.Supported(), offer)).Modes), len(offer.Modes))
	})
}

func FuzzTableRestore(f *testing.F) {
	f.Add(unhex("E00105 FF020A0B"))
	f.Add(unhex("E10105 E001DC"))
	f.Fuzz(func(t *testing.T, saved []byte) {
		table := tableOf("DCF0010A")
		if err := table.UnmarshalBinary(saved); err != nil {
			equal(t, refusal(t, err).Offset < len(saved), true)
			saved = unhex("F0010A")
		}
		same(t, must(table.MarshalBinary()), saved)
	})
}
