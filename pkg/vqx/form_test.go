package vqx_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func TestHexAsPeoplePasteIt(t *testing.T) {
	for _, text := range []string{
		"0611A000", "0611a000", " 06 11\tA0 00\n", "0611\r\na000\r\n", "\uFEFF0611A000", "\uFEFF 0x0611A000\r\n",
		"0x06 0x11 0XA0 0x00", "0x060x110xa00x00", "0x0611 0xA000", "06:11:a0:00", "06:11:\n  a0 : 0x00",
	} {
		same(t, must(vqx.ParseHex(text)), unhex("0611A000"))
	}
	equal(t, len(must(vqx.ParseHex(" \r\n"))), 0)
}

func TestHexIsNeverGuessed(t *testing.T) {
	for text, offset := range map[string]int{
		"6": 0, "061": 2, "0 6": 0, "6 1 1": 0, "0x6 0x1": 0, "0\n6": 0, "6:11": 0, "0x": 0, "06 0x 11": 3,
		"0x0x06": 3, "0xg6": 2, "0x6": 0, "x06": 0, "00x11": 2, "1x06": 1, "06,11": 2, "06-11": 2, `\x06`: 0, "06h": 2, "0G": 1,
		":06": 0, "06:": 2, "06::11": 3, "06: :11": 4, "06\uFEFF11": 2, "\uFEFF\uFEFF06": 3,
		"06\u00A011": 2, "\uFF10\uFF16": 0, "06\x00": 2, "\xFF\xFE0\x006\x00": 0,
	} {
		t.Run(fmt.Sprintf("%+q", text), func(t *testing.T) {
			refused(t, errorOf(vqx.ParseHex(text)), vqx.ErrHex, offset)
		})
	}
}

func TestPUASkipsOnlyWhiteSpace(t *testing.T) {
	same(t, must(vqx.ParsePUA(" \uE000\r\n\u00A0\uE0FF\t")), unhex("00FF"))
	for _, stray := range []string{"a", "\uE100", "\uD7FF", "\uFEFF", "\u200B", "\xEE\x80", "\xFF"} {
		refused(t, errorOf(vqx.ParsePUA("\uE006 "+stray)), vqx.ErrNonPUA, 4)
	}
}

var formatters = map[vqx.Form]func([]byte) string{
	vqx.FormBinary: func(data []byte) string { return string(data) },
	vqx.FormHex:    vqx.FormatHex,
	vqx.FormPUA:    vqx.FormatPUA,
}

func TestEveryFormRoundTripsUpToTheLargestFrame(t *testing.T) {
	r, largest := seeded(), vqx.HeaderSize+vqx.MaxFrameSize
	data := make([]byte, largest+1)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	for form, format := range formatters {
		for _, size := range []int{0, 1, 1000, largest} {
			text := iotest.OneByteReader(strings.NewReader(format(data[:size])))
			same(t, must(vqx.Read(text, form)), data[:size])
		}
		equal(t, refusal(t, errorOf(vqx.Read(strings.NewReader(format(data)), form))).Code, vqx.ErrFrameSize)
	}
	loosest := strings.Repeat("    0x05:\r\n", largest-1) + "0x05"
	same(t, must(vqx.ParseHex(loosest)), bytes.Repeat([]byte{5}, largest))
}

// endless repeats its text for ever and counts the bytes taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.taken+i)%len(e.text)]
	}
	e.taken += len(p)
	return len(p), nil
}

func TestReadStopsAnEndlessInput(t *testing.T) {
	const largest, readAhead = vqx.HeaderSize + vqx.MaxFrameSize, 4096
	for _, c := range []struct {
		form   vqx.Form
		text   string
		code   vqx.Code
		offset int
	}{
		{vqx.FormBinary, "\x00", vqx.ErrFrameSize, largest},
		{vqx.FormHex, "0", vqx.ErrFrameSize, 2*largest + 1},
		{vqx.FormHex, " \r\n", vqx.ErrFrameSize, vqx.MaxTextSize},
		{vqx.FormHex, "y\n", vqx.ErrHex, 0},
		{vqx.FormPUA, "\uE005", vqx.ErrFrameSize, 3 * largest},
		{vqx.FormPUA, "\n", vqx.ErrFrameSize, vqx.MaxTextSize},
	} {
		source := &endless{text: c.text}
		refused(t, errorOf(vqx.Read(source, c.form)), c.code, c.offset)
		if source.taken > c.offset+readAhead {
			t.Errorf("%s %q: read %d bytes to refuse offset %d", c.form, c.text, source.taken, c.offset)
		}
	}
}

func TestReadReportsAFailingReader(t *testing.T) {
	failure := fmt.Errorf("connection lost: %w", io.EOF)
	for form, format := range formatters {
		frame, err := vqx.Read(io.MultiReader(strings.NewReader(format([]byte{5})), iotest.ErrReader(failure)), form)
		equal(t, errors.Is(err, failure), true)
		equal(t, frame, nil)
	}
}

func TestReadRefusesAnUnknownForm(t *testing.T) {
	refused(t, errorOf(vqx.Read(strings.NewReader("05"), "base64")), vqx.ErrForm, 0)
}
