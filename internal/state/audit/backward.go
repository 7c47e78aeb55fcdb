package audit

import (
	"iter"
	"slices"
)

// A scan only goes forwards, so the log is read backwards a window at a time.
const firstWindow, largestWindow = 8, 256

// Backward yields the records in [from, to) that have every term, newest first, each
// with its position and until the transaction ends.
func (l Log) Backward(from, to uint64, terms []string) iter.Seq2[uint64, []byte] {
	if len(terms) == 0 {
		return l.allBackward(from, min(to, l.Size()))
	}
	return func(yield func(uint64, []byte) bool) {
		for position := range l.Positions(from, to, terms) {
			record, ok := l.Record(position)
			if !ok {
				missing(position)
			}
			if !yield(position, record) {
				return
			}
		}
	}
}

func (l Log) allBackward(from, to uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		var window [][]byte
		for size := uint64(firstWindow); to > from; size = min(2*size, largestWindow) {
			start := to - min(size, to-from)
			window = window[:0]
			for record := range l.Records(start) {
				window = append(window, record)
				if start+uint64(len(window)) == to {
					break
				}
			}
			for i, record := range slices.Backward(window) {
				if !yield(start+uint64(i), record) {
					return
				}
			}
			to = start
		}
	}
}
