package audit

import (
	"bufio"
	"bytes"
	"io"

	"github.com/cockroachdb/errors"
	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An export is JSON Lines: each record's exact bytes, then one closing line
// with the head, without which a file cut at a line end would look whole.
type closing struct {
	End statement.Head `json:"end"`
}

var closingPrefix = []byte(`{"end":`)

// WriteLine writes one line of an export.
func WriteLine(w *bufio.Writer, line []byte) error {
	if _, err := w.Write(line); err != nil {
		return err
	}
	return w.WriteByte('\n')
}

// WriteEnd closes an export and flushes it.
func WriteEnd(w *bufio.Writer, head statement.Head) error {
	line, err := json.Marshal(closing{head})
	if err == nil {
		err = WriteLine(w, line)
	}
	return errors.CombineErrors(err, w.Flush())
}

// An ExportReader reads an export as a stream. Line ends, blank lines and a
// byte-order mark belong to the file and not to the records, and may vary.
type ExportReader struct {
	lines *bufio.Scanner
	end   *statement.Head
}

// ReadExport starts reading an export.
func ReadExport(r io.Reader) *ExportReader {
	lines := bufio.NewScanner(text.NewReader(r))
	lines.Buffer(make([]byte, 256<<10), statement.MaxRecordBytes+2)
	return &ExportReader{lines: lines}
}

// Next returns a copy of the next record, or io.EOF after the closing line.
func (e *ExportReader) Next() ([]byte, error) {
	for e.lines.Scan() {
		line := e.lines.Bytes()
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case e.end != nil:
			return nil, errors.New("the export goes on after its closing line")
		case bytes.HasPrefix(line, closingPrefix):
			var last closing
			if err := json.Unmarshal(line, &last, json.RejectUnknownMembers(true)); err != nil {
				return nil, errors.Wrap(err, "the export's closing line cannot be read")
			}
			e.end = &last.End
		default:
			return bytes.Clone(line), nil
		}
	}
	if err := e.lines.Err(); err != nil {
		return nil, errors.Wrap(err, "reading the export")
	}
	if e.end == nil {
		return nil, errors.New("the export has no closing line, so it is cut short")
	}
	return nil, io.EOF
}

// End returns the head that the export claims, once Next has returned io.EOF.
func (e *ExportReader) End() statement.Head { return *e.end }
