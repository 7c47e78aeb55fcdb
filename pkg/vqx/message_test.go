package vqx_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func TestInterpretGroupsByClass(t *testing.T) {
	const names = "FINAL_ONLY PEER REQUEST NOT SEARCH FILE MUST VERIFY SELF URL ACK"
	tokens := named(names)
	message := vqx.Interpret(tokens)
	clear(tokens)
	equal(t, message.Units, []vqx.Unit{{
		Tokens: named(names), Acts: named("REQUEST"), Roles: named("PEER SELF"), Actions: named("SEARCH VERIFY"),
		Targets: named("FILE URL"), Constraints: named("MUST"), Macros: named("FINAL_ONLY"), Other: named("NOT ACK"),
	}})
}

func TestActIsReportedOnlyWhenThereIsOne(t *testing.T) {
	units := vqx.Interpret(named("PEER PROPOSE SEP REQUEST CANCEL SEP PING SEP")).Units
	equal(t, len(units), 4)
	act, ok := units[0].Act()
	equal(t, act, vqx.PROPOSE)
	equal(t, ok, true)
	for _, unit := range units[1:] {
		_, ok := unit.Act()
		equal(t, ok, false)
	}
}

func TestInterpretDropsNothing(t *testing.T) {
	r := seeded()
	for range 500 {
		tokens := randomTokens(r, r.IntN(30))
		for range r.IntN(4) {
			tokens = slices.Insert(tokens, r.IntN(len(tokens)+1), vqx.SEP)
		}
		var joined []vqx.Token
		for i, u := range vqx.Interpret(tokens).Units {
			if i > 0 {
				joined = append(joined, vqx.SEP)
			}
			joined = append(joined, u.Tokens...)
			grouped := slices.Concat(u.Acts, u.Roles, u.Actions, u.Targets, u.Constraints, u.Macros, u.Other)
			same(t, slices.Sorted(slices.Values(grouped)), slices.Sorted(slices.Values(u.Tokens)))
			equal(t, slices.Contains(u.Tokens, vqx.SEP), false)
		}
		same(t, joined, tokens)
	}
}

func TestMessageJSON(t *testing.T) {
	equal(t, string(must(json.Marshal(vqx.Interpret(nil)))),
		`{"units":[],"authorization_required":[],"execution_authority":"none"}`)
	want := vqx.Interpret(named("REQUEST EXECUTE SEP ACK"))
	var got vqx.Message
	equal(t, json.Unmarshal(must(json.Marshal(want)), &got), nil)
	equal(t, got, want)
	equal(t, json.Unmarshal([]byte(`{"execution_authority":"full"}`), &got) != nil, true)
}
