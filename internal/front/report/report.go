// Package report lays out evidence for an auditor: the same document as CSV, as one HTML page,
// and as the cells of a table. Start at [Actions] or [Access]. It writes each row as it is read.
package report

import (
	"iter"
	"strconv"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// A Source is the verified log that a document was made from.
type Source struct {
	Log Log
	// Fields say in words which log it is, and what vouches for it.
	Fields present.Fields
}

// A Log is what an audit found, and how much of it each trusted witness vouches for.
type Log struct {
	kernel.Report
	Witnessed []witness.Vouch `json:"witnessed"`
}

// A Document is a list of items under a statement of what it covers.
type Document[T any] struct {
	Title string
	// About is that statement for people, and Facts the same for programs.
	About present.Fields
	Facts any
	// Key names the items in JSON.
	Key   string
	Items iter.Seq2[T, error]
	// Brief are the columns of a terminal's table.
	Brief []Column[T]

	spreadsheet []Column[T]
	page        []pageColumn[T]
	// legend explains the page to someone who has never used kgov.
	legend present.Fields
}

// A Column is a heading, and an item's text under it. That text is escaped as package text escapes.
type Column[T any] struct {
	Heading string
	Cell    func(T) string
	// own is set if the text is kgov's own number or time, and holds nothing that a user typed.
	own bool
}

func words[T any](heading string, cell func(T) string) Column[T] {
	return Column[T]{heading, cell, false}
}

func figure[T any](heading string, cell func(T) string) Column[T] {
	return Column[T]{heading, cell, true}
}

// everyRow repeats a fact down a column, since CSV has no other place for it that survives sorting.
func everyRow[T any](heading, fact string) Column[T] {
	return figure(heading, func(T) string { return fact })
}

func logColumns[T any](log Log) []Column[T] {
	return []Column[T]{
		everyRow[T]("store_id", string(log.Store)), everyRow[T]("log_records", number(log.Records)), everyRow[T]("log_root", string(log.Root)),
	}
}

func number(n uint64) string { return strconv.FormatUint(n, 10) }

// stamp is a time for a spreadsheet, or nothing for a zero one.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
