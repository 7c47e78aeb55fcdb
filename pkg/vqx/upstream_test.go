package vqx_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

// upstreamFile reads a file of the VQX distribution, which is kept outside this
// repository.
func upstreamFile(t *testing.T, name string) []byte {
	t.Helper()
	folder := filepath.Join("..", "..", "..", "shared", "vqx")
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("not compared with upstream %s: the folder %s is absent", name, folder)
	}
	return must(os.ReadFile(filepath.Join(folder, name)))
}

type vector struct {
	Name, Op, Hex, Slot, Text string
	Mode                      vqx.Mode
	Names                     []string
	Options                   struct {
		Dictionary   string `json:"expected_dictionary_sha256"`
		FrameSize    uint16 `json:"max_frame_size"`
		ExpandedSize uint16 `json:"max_expanded_size"`
	}
	Expect, Derived map[string]any
}

func TestUpstreamVectors(t *testing.T) {
	var file struct {
		Constants map[string]any
		Vectors   []vector
	}
	equal(t, json.Unmarshal(upstreamFile(t, "vectors.json"), &file), nil)
	matches(t, file.Constants, map[string]any{
		"beacon_hex":         fmt.Sprintf("%X", vqx.Beacon),
		"version_byte":       vqx.VersionByte,
		"allowed_flags_mask": acceptedFlags(),
		"max_frame_size":     vqx.MaxFrameSize,
		"max_expanded_size":  vqx.MaxExpandedSize,
		"lexicon_entries":    int(vqx.LOCAL_31) + 1,
		"dictionary_sha256":  vqx.DictionarySHA256,
		"grammar_sha256":     vqx.GrammarSHA256,
	})
	if len(file.Vectors) == 0 {
		t.Fatal("the file has no vectors")
	}
	for _, v := range file.Vectors {
		t.Run(v.Name, func(t *testing.T) {
			if v.Expect["error"] == "VQX_DICT_REQUIRED" {
				t.Skip("not applicable: the lexicon is compiled in, so it cannot be missing")
			}
			got := map[string]any{}
			if err := v.run(t, got); err != nil {
				got["error"] = refusal(t, err).Code
			}
			equal(t, got["error"] != nil, v.Expect["error"] != nil)
			matches(t, v.Expect, got)
			matches(t, v.Derived, got)
		})
	}
}

func matches(t *testing.T, want, got map[string]any) {
	t.Helper()
	for key, value := range want {
		if fmt.Sprint(got[key]) != fmt.Sprint(value) {
			t.Errorf("%s: got %v, want %v", key, got[key], value)
		}
	}
}

func acceptedFlags() (mask int) {
	for flags := range 256 {
		if _, err := bootstrap.Payload(append([]byte(vqx.Beacon), vqx.VersionByte, byte(flags))); err == nil {
			mask |= flags
		}
	}
	return mask
}

// run performs the vector's operation and records the outcome under upstream's keys.
func (v vector) run(t *testing.T, got map[string]any) error {
	codec := vqx.Codec{Mode: v.Mode, Dictionary: v.Options.Dictionary,
		Limits: vqx.Limits{FrameSize: v.Options.FrameSize, ExpandedSize: v.Options.ExpandedSize}}
	data := unhex(v.Hex)
	switch v.Op {
	case "decode", "expand":
		var table vqx.Table
		tokens, err := codec.Decode(nil, data, &table)
		got["names"] = vqx.Names(tokens)
		got["expanded_hex"] = fmt.Sprintf("%X", tokens)
		got["authorization_required"] = vqx.Interpret(tokens).AuthorizationRequired
		got["table_hash"], got["table_hash_hex_length"] = table.Hash(), len(table.Hash())
		if err == nil && v.Mode == vqx.Bootstrap {
			got["version"] = must(codec.Encode(nil, tokens))[len(vqx.Beacon)]
		}
		return err
	case "encode":
		frame, err := codec.Encode(nil, must(vqx.ParseTokens(v.Names)))
		got["hex"] = fmt.Sprintf("%X", frame)
		return err
	case "unframe":
		payload, err := codec.Payload(data)
		got["mode"], got["payload_hex"] = codec.Mode, fmt.Sprintf("%X", payload)
		if _, err := codec.Decode(nil, data, nil); err != nil {
			got["decode_error"] = refusal(t, err).Code
		}
		return err
	case "wrap":
		return errorOf(codec.Wrap(nil, data, nil))
	case "define":
		slot, body := unhex(v.Slot)[0], make([]vqx.Token, len(data))
		for i, b := range data {
			body[i] = vqx.Token(b)
		}
		err := errorOf(vqx.AppendDefine(nil, vqx.Token(slot), body))
		wire := append([]byte{byte(vqx.DEFINE_LOCAL), slot, byte(len(data))}, data...)
		got["wire_hex"] = fmt.Sprintf("%X", wire)
		equal(t, errorOf(codec.Decode(nil, wire, nil)), err)
		return err
	case "pua_roundtrip":
		text := vqx.FormatPUA(data)
		back, err := vqx.ParsePUA(text)
		same(t, back, data)
		got["text"], got["hex"] = text, fmt.Sprintf("%X", back)
		return err
	case "pua_decode":
		return errorOf(vqx.ParsePUA(v.Text))
	}
	t.Fatalf("unknown operation %q", v.Op)
	return nil
}

func TestUpstreamLexicon(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(string(upstreamFile(t, "lexicon.tsv"))), "\n")[1:]
	equal(t, len(rows), 256)
	for id, row := range rows {
		token, fields := vqx.Token(id), strings.Split(row, "\t")
		same(t, []string{fmt.Sprintf("%02X", id), token.String(), string(token.Class()), fmt.Sprint(token.AuthRequired())}, fields[:4])
		equal(t, token.IsAct(), strings.HasPrefix(fields[4], "act="))
	}
}

func TestUpstreamGrammarDigest(t *testing.T) {
	equal(t, fmt.Sprintf("%x", sha256.Sum256(upstreamFile(t, "grammar.json"))), vqx.GrammarSHA256)
}
