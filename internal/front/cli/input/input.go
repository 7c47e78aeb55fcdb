// Package input reads what a command line names: files, standard input and times.
package input

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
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

// ParseMoment reads a date, a time, or an age such as 24h or 7d.
func ParseMoment(k *kernel.Client, s string) (time.Time, error) {
	first, _, err := calendar.Calendar{Now: k.Now(), Zone: time.UTC}.Span(s)
	return first, err
}

// ParseEnd reads a time to come: a date, a time, or how long from now.
func ParseEnd(k *kernel.Client, s string) (time.Time, error) {
	now := k.Now().UTC().Truncate(time.Second)
	end, err := govfile.ParseTime(s)
	if days, notDays := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16); notDays == nil && strings.HasSuffix(s, "d") {
		end, err = now.AddDate(0, 0, int(days)), nil
	} else if length, notLength := time.ParseDuration(s); notLength == nil {
		end, err = now.Add(length.Round(time.Second)), nil
	}
	if err == nil && !end.After(now) {
		err = fmt.Errorf("%q is not in the future", s)
	}
	return end, fault.WithHint(err, "give a time to come, or a length such as 90m, 24h or 7d")
}

// ReadGovernance reads and parses a governance file.
func ReadGovernance(name string) (*govfile.File, error) {
	content, err := ReadFile(name, govfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	return govfile.Parse(ShownName(name), content)
}
