package text

import (
	"bytes"

	"github.com/cockroachdb/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode turns a file as an editor saved it into text with LF line ends. A
// byte-order mark is obeyed and dropped. Signed bytes never pass through here.
func Decode(saved []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, errors.WithHint(errors.Wrap(err, "the file is not text"), "save it as UTF-8")
	}
	return bytes.ReplaceAll(decoded, []byte("\r\n"), []byte("\n")), nil
}
