package output

import (
	"fmt"
	"iter"

	"github.com/spf13/cobra"
)

// A Listing is a result of any length, which is printed as it is read.
type Listing[T any] struct {
	Key      string
	Headings []string
	Row      func(T) []string
	// Prose is the heading of the column that holds people's words, if one does.
	Prose string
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
	var kept []T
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
		switch o.Format {
		case "json":
			encoded, err := Marshal(item)
			if err != nil {
				return err
			}
			o.Out.Raw(l.lead(shown) + string(encoded))
		case "yaml":
			kept = append(kept, item)
		default:
			rows.Add(l.Row(item)...)
		}
	}
	switch {
	case o.Format == "yaml":
		_ = o.Emit(map[string][]T{l.Key: kept}, nil)
		if next > 0 {
			o.Out.Sayf("before: %d", next)
		}
	case o.Format == "json" && shown == 0:
		o.Out.Sayf(`{%q: []}`, l.Key)
	case o.Format == "json" && next > 0:
		o.Out.Raw(fmt.Sprintf("\n], \"before\": %d}\n", next))
	case o.Format == "json":
		o.Out.Raw("\n]}\n")
	case shown == 0:
		o.Err.Sayf("no %s", l.Key)
	default:
		rows.Flush()
		if next > 0 {
			o.Err.Sayf("there are more: add --before %d for the next page, or --all", next)
		}
	}
	return nil
}

func (l Listing[T]) lead(item uint) string {
	if item == 1 {
		return fmt.Sprintf("{%q: [\n  ", l.Key)
	}
	return ",\n  "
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
