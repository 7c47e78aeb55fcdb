package vqx_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func TestTableHashDependsOnlyOnContents(t *testing.T) {
	a, b := tableOf("DCFF020A0B DCE00105"), tableOf("DCE003010203")
	must(compact.Decode(nil, unhex("DCE00105 DCFF020A0B"), b))
	equal(t, a.Hash(), fmt.Sprintf("%x", sha256.Sum256(unhex("E00105 FF020A0B"))))
	equal(t, b.Hash(), a.Hash())
	equal(t, *a == *b, true)
	equal(t, new(vqx.Table).Hash(), fmt.Sprintf("%x", sha256.Sum256(nil)))
}

func TestTableCopiesAreIndependent(t *testing.T) {
	frame, table := unhex("DCE00105"), new(vqx.Table)
	must(compact.Decode(nil, frame, table))
	clone, assigned := table.Clone(), *table
	body, _ := clone.Lookup(vqx.LOCAL_00)
	body[0], frame[3] = vqx.FAIL, byte(vqx.FAIL)
	must(compact.Decode(nil, frame, table))
	for _, other := range []*vqx.Table{clone, &assigned} {
		body, ok := other.Lookup(vqx.LOCAL_00)
		equal(t, ok, true)
		same(t, body, named("ACK"))
	}
	for _, unbound := range named("LOCAL_01 START") {
		_, ok := table.Lookup(unbound)
		equal(t, ok, false)
	}
}

func TestTableSurvivesSaving(t *testing.T) {
	r, table := seeded(), new(vqx.Table)
	for range 300 {
		restored := tableOf("DCF00105")
		equal(t, restored.UnmarshalBinary(must(table.MarshalBinary())), nil)
		equal(t, *restored == *table, true)
		slot := vqx.LOCAL_00 + vqx.Token(r.IntN(vqx.SlotCount))
		must(compact.Wrap(nil, must(vqx.AppendDefine(nil, slot, randomTokens(r, 1+r.IntN(vqx.MaxMacroSize)))), table))
	}
}

func TestDamagedTablesAreRefused(t *testing.T) {
	for _, c := range []struct {
		saved  string
		code   vqx.Code
		offset int
	}{
		{"E00105 E1", vqx.ErrTruncatedMacro, 3},
		{"E00205", vqx.ErrTruncatedMacro, 0},
		{"E000", vqx.ErrLocalEmpty, 1},
		{"DF0105", vqx.ErrLocalSlot, 0},
		{"E001DC", vqx.ErrLocalContent, 2},
		{"E00105 E00105", vqx.ErrLocalSlot, 3},
		{"E10105 E00105", vqx.ErrLocalSlot, 3},
	} {
		table := tableOf("DCF0010A")
		refused(t, table.UnmarshalBinary(unhex(c.saved)), c.code, c.offset)
		same(t, must(table.MarshalBinary()), unhex("F0010A"))
	}
}
