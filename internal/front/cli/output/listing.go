package output

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"
)

// A Listing is a result of any length, which is printed as it is read.
type Listing[T any] struct {
	Key      string
	Headings []string
	Row      func(T) []string
	// Prose is the heading of the column that holds people's words, if one does.
	Prose string
	// IfNone is what to check when a table is empty.
	IfNone string
	// Facts, if not nil, is a struct whose members go before the items in JSON and YAML.
	Facts any
	// Paging, with Position, lets a list of history stop and go on.
	Paging   *Paging
	Position func(T) uint64
}

// Paging holds the flags of a list that grows with history.
type Paging struct {
	limit  uint
	Before uint64
	all    bool
}

// PagingFlags gives a command the flags that fill p.
func PagingFlags(command *cobra.Command, p *Paging) {
	command.Flags().UintVarP(&p.limit, "limit", "n", 0, "show at most `N` (default: 50 in a table, otherwise all)")
	command.Flags().BoolVar(&p.all, "all", false, "show all")
	command.Flags().Uint64Var(&p.Before, "before", 0, "start below this log `POSITION`")
}

func (l Listing[T]) limit(o *Output) uint {
	switch {
	case l.Paging == nil || l.Paging.all:
		return 0
	case l.Paging.limit == 0 && !o.Structured():
		return 50
	}
	return l.Paging.limit
}

// Print prints the items, or one page of them.
func (l Listing[T]) Print(o *Output, items iter.Seq2[T, error]) error {
	rows := o.Out.TableWithProse(l.Prose, l.Headings...)
	opening, err := l.opening(o.Format)
	if err != nil {
		return err
	}
	var shown uint
	var last, next uint64
	for item, err := range items {
		if err != nil {
			return err
		}
		if limit := l.limit(o); limit > 0 {
			// Items of one record stay together, since --before cannot part them.
			if shown >= limit && l.Position(item) != last {
				next = last
				break
			}
			last = l.Position(item)
		}
		shown++
		if !o.Structured() {
			rows.Add(l.Row(item)...)
			continue
		}
		encoded, err := encodeItem(o.Format, item)
		if err != nil {
			return err
		}
		if shown == 1 {
			o.Out.Raw(opening)
		} else if o.Format == "json" {
			o.Out.Raw(",")
		}
		o.Out.Raw("\n  " + encoded)
	}
	switch {
	case o.Structured():
		o.Out.Raw(closing(o.Format, opening, shown, next))
	case shown == 0:
		o.Err.Sayf("no %s", strings.TrimSuffix(l.Key+"; "+l.IfNone, "; "))
	default:
		rows.Flush()
		if next > 0 {
			o.Err.Sayf("there are more: add --before %d for the next page, or --all", next)
		}
	}
	return nil
}

// opening returns the JSON or YAML that goes before the first item.
func (l Listing[T]) opening(format string) (string, error) {
	switch {
	case l.Facts == nil && format == "yaml":
		return l.Key + ":", nil
	case l.Facts == nil:
		return fmt.Sprintf("{%q: [", l.Key), nil
	case format == "yaml":
		facts, err := toYAML(l.Facts)
		return string(facts) + l.Key + ":", err
	}
	facts, err := Marshal(l.Facts)
	return fmt.Sprintf("%s, %q: [", bytes.TrimSuffix(facts, []byte("}")), l.Key), err
}

func encodeItem[T any](format string, item T) (string, error) {
	if format == "json" {
		encoded, err := Marshal(item)
		return string(encoded), err
	}
	encoded, err := toYAML(map[string][]T{"items": {item}}) // for the indent that it has under a key
	return strings.TrimSuffix(strings.TrimPrefix(string(encoded), "items:\n  "), "\n"), err
}

// closing returns what is still to be printed after the last item. Next is where a further page starts.
func closing(format, opening string, shown uint, next uint64) string {
	switch yaml := format == "yaml"; {
	case yaml && shown == 0:
		return opening + " []\n"
	case yaml && next > 0:
		return fmt.Sprintf("\nbefore: %d\n", next)
	case yaml:
		return "\n"
	case shown == 0:
		return opening + "]}\n"
	case next > 0:
		return fmt.Sprintf("\n], \"before\": %d}\n", next)
	}
	return "\n]}\n"
}

// Each yields a slice as a listing's items.
func Each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// MapEach converts a listing's items.
func MapEach[From, To any](items iter.Seq2[From, error], convert func(From) To) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		for item, err := range items {
			var converted To
			if err == nil {
				converted = convert(item)
			}
			if !yield(converted, err) {
				return
			}
		}
	}
}
