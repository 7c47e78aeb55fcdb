package vqx_test

import (
	"encoding/json"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func benchmarkDecode(b *testing.B, codec vqx.Codec, frame []byte) {
	var table vqx.Table
	buffer := must(codec.Decode(nil, frame, nil))
	b.ReportAllocs()
	for b.Loop() {
		buffer = must(codec.Decode(buffer[:0], frame, &table))
	}
}

// BenchmarkShortMessage compares a frame with the same tokens named in JSON.
// JSON gets a reused buffer too, and is spared looking the names up.
func BenchmarkShortMessage(b *testing.B) {
	tokens := named("REQUEST PEER RESPOND GLYPH_ONLY KEEP_CONTEXT KEEP_CONSTRAINTS SEARCH_IF TOOL_IF ACCURACY_FIRST FINAL_ONLY")
	b.Run("vqx", func(b *testing.B) { benchmarkDecode(b, bootstrap, must(bootstrap.Encode(nil, tokens))) })
	b.Run("json", func(b *testing.B) {
		text := must(json.Marshal(tokens))
		var names []string
		b.ReportAllocs()
		for b.Loop() {
			if err := json.Unmarshal(text, &names); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkLargeFrame(b *testing.B) {
	frame := must(compact.Encode(nil, randomTokens(seeded(), vqx.MaxFrameSize)))
	b.Run("vqx", func(b *testing.B) {
		b.SetBytes(int64(len(frame)))
		benchmarkDecode(b, compact, frame)
	})
	b.Run("bytewise", func(b *testing.B) {
		b.SetBytes(int64(len(frame)))
		buffer := make([]vqx.Token, len(frame))
		for b.Loop() {
			if copyBytewise(buffer, frame) != len(frame) {
				b.Fatal("the frame has a macro")
			}
		}
	})
}

// copyBytewise is the least that a byte-at-a-time decoder must do.
//
//go:noinline
func copyBytewise(dst []vqx.Token, frame []byte) int {
	dst = dst[:len(frame)]
	for i, b := range frame {
		if vqx.Token(b) >= vqx.DEFINE_LOCAL {
			return i
		}
		dst[i] = vqx.Token(b)
	}
	return len(frame)
}

func BenchmarkMacroFrame(b *testing.B) {
	benchmarkDecode(b, compact, unhex("DCE00A061120A0A9AAA7A8A5A2 DDE0 DDE0 DDE0"))
}

func BenchmarkTableCopy(b *testing.B) {
	tables := []vqx.Table{*tableOf("DCE00105"), {}}
	b.ReportAllocs()
	for i := 0; b.Loop(); i ^= 1 {
		tables[i^1] = tables[i]
	}
}

func BenchmarkCompressorLargeFrame(b *testing.B) {
	tokens := randomTokens(seeded(), vqx.MaxFrameSize)
	for b.Loop() {
		must(vqx.NewCompressor(compact, nil).Encode(nil, tokens))
	}
}
