// Package input reads what a command line names: files, standard input and periods.
package input

import (
	"io"
	"os"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/text"
)

// Open opens a named file, or standard input for "-".
func Open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	file, err := os.Open(name)
	return file, fault.WithHint(err, "check the path; - means standard input")
}

// ReadFile returns a file's exact bytes.
func ReadFile(name string, limit int) ([]byte, error) {
	file, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return text.ReadAll(file, ShownName(name), limit)
}

// ReadText is ReadFile for what people type and editors save.
func ReadText(name string, limit int) ([]byte, error) {
	content, err := ReadFile(name, limit)
	if err != nil {
		return nil, err
	}
	return text.Decode(content)
}

// ShownName is what messages call a file argument.
func ShownName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

// FileArg returns the optional FILE argument, which is standard input if absent.
func FileArg(args []string) string {
	if len(args) == 0 {
		return "-"
	}
	return args[0]
}

// ReadGovernance reads and parses a governance file.
func ReadGovernance(name string) (*govfile.File, error) {
	content, err := ReadFile(name, govfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	return govfile.Parse(ShownName(name), content)
}
