package kernel

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Records are read, and their signatures checked, in batches of about this size.
const batchBytes = 256 << 10

var errReplaced = fault.WithHint(errors.New("the store changed hands while it was being read"), "try again")

// A source returns the next records of a log, or none at its end. It may return
// good records together with the error that follows them.
type source func(context.Context) ([][]byte, error)

// recordsOf reads a store's log in short transactions, which block nobody.
func recordsOf(store *storage.Store, from uint64) source {
	return func(ctx context.Context) (lines [][]byte, err error) {
		err = store.View(ctx, func(tx *storage.Tx) error {
			tx.ReadCarefully()
			readBatch(audit.In(tx), from, &lines)
			return nil
		})
		from += uint64(len(lines))
		return lines, err
	}
}

// readBatch appends as it goes, so that damage loses only what lies beyond it.
func readBatch(log audit.Log, from uint64, lines *[][]byte) (full bool) {
	size := 0
	for line := range log.Records(from) {
		*lines = append(*lines, bytes.Clone(line))
		size += len(line)
		if size >= batchBytes {
			return true
		}
	}
	return false
}

func recordsIn(export *audit.ExportReader) source {
	return func(ctx context.Context) (lines [][]byte, err error) {
		for size := 0; size < batchBytes && ctx.Err() == nil; {
			line, err := export.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return lines, &unreadable{err}
			}
			lines, size = append(lines, line), size+len(line)
		}
		return lines, ctx.Err()
	}
}

// unlessBackup keeps a backup in a pipe from being taken for a bad export.
func unlessBackup(stream *bufio.Reader, next source) source {
	isBackup := sync.OnceValue(func() bool {
		start, _ := stream.Peek(storage.StartBytes)
		return storage.StartsAsStore(start)
	})
	return func(ctx context.Context) ([][]byte, error) {
		if isBackup() {
			return nil, fault.New(ErrMalformed, "give the file's name instead", "this is a backup and not an export, so it cannot be read as a stream")
		}
		return next(ctx)
	}
}

// unreadable marks a fault in an export, which a replay blames on a record.
type unreadable struct{ error }

// An opened record has passed every check that needs no graph.
type opened struct {
	line   []byte
	record *statement.Record
	signed *signature.Signed
	err    error
}

// An opener opens records, and checks their signatures.
type opener func(lines [][]byte) []opened

// openRecords is the opener for records that a store is to admit.
func openRecords(lines [][]byte) []opened { return openWith(signature.Open, lines) }

// openTogether is the quicker opener, for records that are only examined or copied.
func openTogether(lines [][]byte) []opened {
	const together = 128
	records := make([]opened, 0, len(lines))
	for some := range slices.Chunk(lines, together) {
		var batch signature.Batch
		checked := openWith(batch.Open, some)
		if !batch.Holds() {
			checked = openRecords(some)
		}
		records = append(records, checked...)
	}
	return records
}

func openWith(open func(statement.Envelope) (*signature.Signed, error), lines [][]byte) []opened {
	records := make([]opened, len(lines))
	for i, line := range lines {
		o := opened{line: line}
		o.record, o.err = statement.ParseRecord(line)
		if o.err == nil && o.record.Observation == nil {
			o.signed, o.err = open(o.record.Envelope)
		}
		records[i] = o
	}
	return records
}

// A batch is records on their way through signature checking.
type batch struct {
	ready   chan struct{}
	records []opened
	err     error // what the source said after these records
}

// openAhead checks signatures on every core, a few batches ahead of the fold,
// and delivers the batches in order. It stops when ctx ends.
func openAhead(ctx context.Context, next source, open opener) <-chan *batch {
	batches := make(chan *batch, 4*runtime.GOMAXPROCS(0))
	go func() {
		defer close(batches)
		for {
			lines, err := next(ctx)
			if len(lines) == 0 && err == nil {
				return
			}
			b := &batch{ready: make(chan struct{}), err: err}
			go func() {
				defer close(b.ready)
				b.records = open(lines)
			}()
			select {
			case batches <- b:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
			// Nothing is read ahead of a huge record, so memory holds one at a time.
			if len(lines[len(lines)-1]) > 4*statement.MaxRequestBytes {
				<-b.ready
			}
		}
	}()
	return batches
}
