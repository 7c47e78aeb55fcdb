package vqx_test

import (
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

const header = "D3A75CE19B02 03 00 "

var (
	compact   = vqx.Codec{Mode: vqx.Compact}
	bootstrap = vqx.Codec{Mode: vqx.Bootstrap}
)

// must returns the value of a call that the test relies on to succeed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// unhex avoids the package's own hex parser, which is under test.
func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func named(names string) []vqx.Token { return must(vqx.ParseTokens(strings.Fields(names))) }

// tableOf returns the table left by a compact frame.
func tableOf(frame string) *vqx.Table {
	table := new(vqx.Table)
	must(compact.Decode(nil, unhex(frame), table))
	return table
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// same is equal for slices, where nil and empty are alike.
func same[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// refusal checks that err is a complete *vqx.Error and returns it.
func refusal(t *testing.T, err error) *vqx.Error {
	t.Helper()
	e, ok := errors.AsType[*vqx.Error](err)
	if !ok {
		t.Fatalf("got error %v, want a *vqx.Error", err)
	}
	if e.Cause == "" || e.Hint == "" || e.Offset < 0 || !errors.Is(err, e.Code) {
		t.Fatalf("incomplete error %#v", e)
	}
	return e
}

func refused(t *testing.T, err error, code vqx.Code, offset int) {
	t.Helper()
	if e := refusal(t, err); e.Code != code || e.Offset != offset {
		t.Fatalf("got %v, want %s at offset %d", err, code, offset)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func seeded() *rand.Rand { return rand.New(rand.NewPCG(3, 256)) }

func randomTokens(r *rand.Rand, count int) []vqx.Token {
	tokens := make([]vqx.Token, count)
	for i := range tokens {
		tokens[i] = vqx.Token(r.IntN(int(vqx.DEFINE_LOCAL)))
	}
	return tokens
}
