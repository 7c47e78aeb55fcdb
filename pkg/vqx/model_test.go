package vqx_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

// model is the plainest possible payload decoder, to compare the fast one with.
type model map[byte][]byte

func (m model) expand(rest []byte, limit int) (out []byte, code vqx.Code) {
	for len(rest) > 0 {
		switch op := rest[0]; {
		case op == 0xDC && len(rest) < 3, op == 0xDD && len(rest) < 2:
			return nil, vqx.ErrTruncatedMacro
		case op == 0xDC:
			slot, size := rest[1], int(rest[2])
			switch rest = rest[3:]; {
			case size == 0:
				return nil, vqx.ErrLocalEmpty
			case size > len(rest):
				return nil, vqx.ErrTruncatedMacro
			case slot < 0xE0:
				return nil, vqx.ErrLocalSlot
			case slices.Max(rest[:size]) >= 0xDC:
				return nil, vqx.ErrLocalContent
			}
			m[slot], rest = rest[:size], rest[size:]
		case op == 0xDD && m[rest[1]] == nil:
			return nil, vqx.ErrLocalUndefined
		case op == 0xDD:
			out, rest = append(out, m[rest[1]]...), rest[2:]
		case op == 0xDE:
			clear(m)
			rest = rest[1:]
		case op >= 0xE0:
			return nil, vqx.ErrLocalDirect
		default:
			out, rest = append(out, op), rest[1:]
		}
		if len(out) > limit {
			return nil, vqx.ErrExpansionLimit
		}
	}
	return out, ""
}

// agreesWithModel decodes payload both ways and advances table and m together.
func agreesWithModel(t *testing.T, payload []byte, table *vqx.Table, m model, limit uint16) {
	t.Helper()
	next := maps.Clone(m)
	want, code := next.expand(payload, int(limit))
	got, err := vqx.Codec{Mode: vqx.Compact, Limits: vqx.Limits{ExpandedSize: limit}}.Decode(nil, payload, table)
	if code == "" {
		equal(t, err, nil)
		clear(m)
		maps.Copy(m, next)
	} else {
		equal(t, refusal(t, err).Code, code)
	}
	if !slices.EqualFunc(got, want, func(token vqx.Token, b byte) bool { return byte(token) == b }) {
		t.Fatalf("% X: got % X, want % X", payload, got, want)
	}
	var saved []byte
	for _, slot := range slices.Sorted(maps.Keys(m)) {
		saved = append(append(saved, slot, byte(len(m[slot]))), m[slot]...)
	}
	same(t, must(table.MarshalBinary()), saved)
}

func TestRandomSessionsAgreeWithTheModel(t *testing.T) {
	r, table, m := seeded(), new(vqx.Table), model{}
	for range 5000 {
		var payload []byte
		for range r.IntN(8) {
			switch slot, roll := vqx.LOCAL_00+vqx.Token(r.IntN(4)*10), r.IntN(20); {
			case roll < 5:
				payload = must(vqx.AppendDefine(payload, slot, randomTokens(r, 1+r.IntN(vqx.MaxMacroSize))))
			case roll < 11:
				payload = vqx.AppendRef(payload, slot)
			case roll == 11:
				payload = vqx.AppendClear(payload)
			case roll == 12:
				payload = append(payload, byte(0xDC+r.IntN(6)))
			default:
				payload = must(compact.Encode(payload, randomTokens(r, r.IntN(80))))
			}
		}
		agreesWithModel(t, payload, table, m, 500)
	}
}
