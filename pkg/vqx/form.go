package vqx

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// Form is a way to write down a frame's bytes.
type Form string

// The forms that [Read] accepts.
const (
	FormBinary Form = "bin" // the bytes themselves
	FormHex    Form = "hex" // see [ParseHex]
	FormPUA    Form = "pua" // see [ParsePUA]
)

// ParseForm returns the form named "bin", "hex" or "pua".
func ParseForm(name string) (Form, error) {
	switch form := Form(name); form {
	case FormBinary, FormHex, FormPUA:
		return form, nil
	}
	return "", refuse(ErrForm, 0, `name "bin", "hex" or "pua"`, "%.40q is not a form", name)
}

// Read returns the bytes of the one frame that r holds, ready for
// [Codec.Decode]. It stops at the first fault, and with [ErrFrameSize] as soon
// as r has given more than the largest bootstrap frame or [MaxTextSize] bytes
// of text, so r may be endless. A failure of r itself is returned wrapped.
func Read(r io.Reader, form Form) ([]byte, error) {
	if _, err := ParseForm(string(form)); err != nil {
		return nil, err
	}
	in := &input{reader: bufio.NewReader(r)}
	next := in.byte
	switch form {
	case FormHex:
		next = (&hexScanner{input: in}).next
	case FormPUA:
		next = in.puaByte
	}
	frame := []byte{}
	for {
		b, err := next()
		switch {
		case errors.Is(err, errEndOfInput):
			return frame, nil
		case err != nil:
			return nil, err
		case len(frame) == HeaderSize+MaxFrameSize:
			return nil, refuse(ErrFrameSize, in.last, "give one frame at a time",
				"the input holds more than the %d bytes of the largest frame", len(frame))
		}
		frame = append(frame, b)
	}
}

// errEndOfInput is apart from io.EOF so that a reader's failure which wraps
// io.EOF cannot pass for a complete frame.
var errEndOfInput = errors.New("end of input")

// input reads bytes or characters, tracks their offset and bounds their total.
type input struct {
	reader *bufio.Reader
	last   int // offset of what was read last
	end    int // offset just past it
}

func (in *input) byte() (byte, error) {
	b, err := in.reader.ReadByte()
	return b, in.advance(1, err)
}

func (in *input) char() (rune, error) {
	char, size, err := in.reader.ReadRune()
	return char, in.advance(size, err)
}

func (in *input) advance(size int, err error) error {
	if err == io.EOF {
		return errEndOfInput
	}
	if err != nil {
		return fmt.Errorf("read VQX frame: %w", err)
	}
	in.last, in.end = in.end, in.end+size
	if in.end > MaxTextSize {
		return refuse(ErrFrameSize, in.last, "give one frame at a time, with less white space",
			"the text is longer than %d bytes", MaxTextSize)
	}
	return nil
}
