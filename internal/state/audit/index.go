package audit

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zqk-governance/kgov/pkg/storage"
)

// blockSize is how many records are filed in the indexes at once. Filing each by itself would
// rewrite a page for every term in a commit. Until its block is full, a record is unfiled.
const blockSize = 2048

const termSeparator = "\x00"

func minute(t time.Time) uint64 { return uint64(max(0, t.Unix()/60)) }

func readSpan(value []byte) (first, last uint64) {
	if len(value) != 16 {
		storage.Abort("the time index of its log cannot be read")
	}
	return binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])
}

// Index makes the last record one that is found by its time and its terms, such as an account's id.
func (l Log) Index(position uint64, at time.Time, terms []string) {
	l.putUnfiled(unfiled{position, minute(at), terms})
	if (position+1)%blockSize == 0 {
		l.fileBlock(position / blockSize)
	}
}

func (l Log) fileBlock(block uint64) {
	offsets, spans := map[string][]byte{}, map[uint64][2]uint64{}
	for _, record := range slices.Backward(slices.Collect(l.unfiledBefore(math.MaxUint64))) {
		for _, term := range record.terms {
			offsets[term] = binary.BigEndian.AppendUint16(offsets[term], uint16(record.position%blockSize))
		}
		span, known := spans[record.minute]
		if !known {
			span[0] = record.position
		}
		spans[record.minute] = [2]uint64{span[0], record.position}
	}
	l.dropUnfiled(block)
	for term, found := range offsets {
		l.tree.Put(termRows+term+termSeparator+number(^block), nil)
		l.tree.Put(blockRows+number(block)+term, found)
	}
	// The log's time can be reset, so a minute keeps a span of positions and not a start.
	for minute, span := range spans {
		if earlier, ok := l.tree.Get(minuteRows + number(minute)); ok {
			span[0], _ = readSpan(earlier)
		}
		l.tree.Put(minuteRows+number(minute), []byte(number(span[0])+number(span[1])))
	}
}

// Span returns the positions [from, to) outside which no record has a time from
// since to until. A zero time is no bound.
func (l Log) Span(since, until time.Time) (from, to uint64) {
	if since.IsZero() && until.IsZero() {
		return 0, l.Size()
	}
	from = math.MaxUint64
	for key, value := range l.tree.Scan(minuteRows, number(minute(since))) {
		if !until.IsZero() && key > number(minute(until)) {
			break
		}
		first, last := readSpan(value)
		from, to = min(from, first), max(to, last+1)
	}
	for record := range l.unfiledBefore(math.MaxUint64) {
		if record.minute >= minute(since) && (until.IsZero() || record.minute <= minute(until)) {
			from, to = min(from, record.position), max(to, record.position+1)
		}
	}
	return min(from, to), to
}

// Positions yields the positions in [from, to) that have every term, newest
// first. The indexes take turns to skip ahead, so the rarest sets the cost.
func (l Log) Positions(from, to uint64, terms []string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for record := range l.unfiledBefore(to) {
			if record.position < from {
				return
			}
			to = record.position
			lacksOne := slices.ContainsFunc(terms, func(term string) bool { return !slices.Contains(record.terms, term) })
			if !lacksOne && !yield(record.position) {
				return
			}
		}
		for to > from {
			candidate, agreed := to-1, 0
			for i := 0; agreed < len(terms); i++ {
				found, ok := l.latest(terms[i%len(terms)], candidate)
				if !ok || found < from {
					return
				}
				agreed++
				if found != candidate {
					candidate, agreed = found, 1
				}
			}
			to = candidate
			if !yield(candidate) {
				return
			}
		}
	}
}

// latest returns the highest position with a term, up to and including limit.
func (l Log) latest(term string, limit uint64) (uint64, bool) {
	for key := range l.tree.Scan(termRows+term+termSeparator, number(^(limit / blockSize))) {
		if len(key) != 8 {
			storage.Abort("an index of its log cannot be read")
		}
		block := ^binary.BigEndian.Uint64([]byte(key))
		offsets, _ := l.tree.Get(blockRows + number(block) + term)
		position := func(i int) uint64 { return block*blockSize + uint64(binary.BigEndian.Uint16(offsets[2*i:])) }
		if after := sort.Search(len(offsets)/2, func(i int) bool { return position(i) > limit }); after > 0 {
			return position(after - 1), true
		}
	}
	return 0, false
}
