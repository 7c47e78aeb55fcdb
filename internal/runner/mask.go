package runner

import (
	"bytes"
	"io"
	"strings"
)

const (
	stars = "***"
	// telling is the shortest part of a value that is masked by itself.
	telling = 8
	// lineEnds takes in the return with which a line of progress is drawn again.
	lineEnds = "\r\n"
	// holdStep rounds up how much of a line is held back, which would tell a value's length.
	holdStep = 256
)

// A mask lists the texts that must not be shown.
type mask [][]byte

// newMask takes in each line of a value too, since programs indent and prefix what they print.
func newMask(variables map[string]string) (m mask) {
	for _, value := range variables {
		whole := strings.TrimSpace(value)
		m = append(m, []byte(whole))
		for line := range strings.Lines(whole) {
			line = strings.TrimSpace(line)
			if len(line) >= telling && line != whole {
				m = append(m, []byte(line))
			}
		}
	}
	return m
}

// text masks a name or a message.
func (m mask) text(s string) string {
	var out strings.Builder
	w := m.writer(&out)
	_, _ = io.WriteString(w, s)
	w.flush(false)
	return out.String()
}

// foundIn reports whether content holds any of the texts. If its writer was killed, an
// unfinished last line counts as one.
func (m mask) foundIn(content io.Reader, killed bool) (bool, error) {
	w := m.writer(io.Discard)
	_, err := io.Copy(w, content)
	w.flush(killed)
	return w.found, err
}

func (m mask) writer(to io.Writer) *maskWriter {
	w := &maskWriter{mask: m, to: to}
	for _, secret := range m {
		for line := range bytes.Lines(secret) {
			w.hold = max(w.hold, (len(line)/holdStep+1)*holdStep)
		}
	}
	return w
}

// A maskWriter puts stars in place of each stretch of bytes that the texts cover, however
// the stream is cut into writes. It holds back the end of an unfinished line, whatever that
// says: if it mattered whether a value starts so, a requester whose text the command prints
// could guess one byte by byte.
type maskWriter struct {
	mask mask
	to   io.Writer
	// hold is the most of a line that is held back.
	hold int
	held []byte
	// covered counts the first bytes of held that belong to a text which began before them.
	covered int
	// starred is set if stars were the last thing written, and found once any text was met.
	starred, found bool
}

func (w *maskWriter) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.release(len(w.held) - w.undecided())
}

// flush ends the stream. The unfinished line of a command that was killed may be most of a value.
func (w *maskWriter) flush(killed bool) {
	if killed && w.unfinished() > 0 {
		_ = w.release(len(w.held) - w.unfinished())
		w.covered, w.found = len(w.held), true
	}
	_ = w.release(len(w.held))
}

// unfinished returns the length of what held has of a line with no end.
func (w *maskWriter) unfinished() int {
	return len(w.held) - 1 - bytes.LastIndexAny(w.held, lineEnds)
}

// undecided returns how much of the end of held must wait: the unfinished line, and the lines
// before it if they are a text's first.
func (w *maskWriter) undecided() int {
	unfinished := w.unfinished()
	if unfinished >= w.hold {
		return w.hold
	}
	lines, longest := w.held[:len(w.held)-unfinished], 0
	for _, secret := range w.mask {
		for n := min(len(secret)-1, len(lines)); n > longest; n-- {
			if bytes.HasSuffix(lines, secret[:n]) {
				longest = n
			}
		}
	}
	return longest + unfinished
}

// release writes the first n bytes of held.
func (w *maskWriter) release(n int) error {
	hidden := w.hidden()
	var out []byte
	for i, b := range w.held[:n] {
		switch {
		case !hidden[i]:
			out = append(out, b)
		case !w.starred:
			out = append(out, stars...)
		}
		w.starred = hidden[i]
	}
	w.covered = 0
	for n+w.covered < len(hidden) && hidden[n+w.covered] {
		w.covered++
	}
	w.held = append(w.held[:0], w.held[n:]...)
	_, err := w.to.Write(out)
	return err
}

// hidden says which bytes of held are covered. Texts may overlap each other, and themselves.
func (w *maskWriter) hidden() []bool {
	hidden := make([]bool, len(w.held))
	for i := range w.covered {
		hidden[i] = true
	}
	for _, secret := range w.mask {
		for from, marked := 0, 0; ; from++ {
			at := bytes.Index(w.held[from:], secret)
			if at < 0 {
				break
			}
			from += at
			for marked = max(marked, from); marked < from+len(secret); marked++ {
				hidden[marked] = true
			}
			w.found = true
		}
	}
	return hidden
}
