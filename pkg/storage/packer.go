package storage

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// A Packing says what a compaction does with a row. The zero value leaves it loose.
type Packing struct {
	// Group puts the row in a pack with the neighbours that have the same Group. Looking for
	// any key from a pack's first to its last unpacks it, so busy rows should have none.
	Group string
	// Bytes is the size of the group's packs before compression, up to 1 MiB. Larger ones
	// save more, and take longer to read a row from. A larger row stays loose.
	Bytes int
	// Drop leaves the row out.
	Drop bool
}

const (
	// compactBatch is how many bytes compaction holds in memory at a time.
	compactBatch = 16 << 20
	// leastPack is the size below which a pack would save too little to be worth a look.
	leastPack = 1 << 10
)

// A packer fills a draft with the rows that it is given, table by table and in key order.
type packer struct {
	ctx   context.Context
	old   *Tx
	draft *Draft
	err   error

	table    TableName
	starts   []byte
	group    string
	run      []row // the rows of the next pack
	runBytes int
	squeezer squeezer

	stream []byte // what is not in a row yet
	parts  uint64

	batch      [tableCount][]row
	batchBytes int
}

// add takes a row, whose value must stay as it is until finish.
func (p *packer) add(table TableName, r row, how Packing) {
	if table != p.table {
		p.endTable()
		p.table = table
	}
	if how.Group != p.group || len(p.run) > 0 && p.run[0].key[0] != r.key[0] {
		p.endRun()
		p.group = how.Group
	}
	// Each row counts a little more, so that tiny ones cannot outgrow what inflate accepts.
	size, limit := len(r.key)+len(r.value)+4, min(how.Bytes, maxPackBytes)
	if how.Group == "" || size > limit {
		p.write(table, r)
		return
	}
	p.run, p.runBytes = append(p.run, r), p.runBytes+size
	if p.runBytes >= limit {
		p.endRun()
	}
}

func (p *packer) endRun() {
	run, size := p.run, p.runBytes
	p.run, p.runBytes = nil, 0
	if size < leastPack {
		p.write(p.table, run...)
		return
	}
	squeezed := p.squeeze(run)
	at := place{string(run[0].key), string(run[len(run)-1].key), p.parts*uint64(streamPart) + uint64(len(p.stream)), uint64(len(squeezed))}
	p.write(packsTable, row{[]byte(p.table.under(placeRows) + at.last), at.encode()})
	if !slices.Contains(p.starts, at.first[0]) {
		p.starts = append(p.starts, at.first[0])
	}
	p.stream = append(p.stream, squeezed...)
	for len(p.stream) >= streamPart {
		p.writePart(streamPart)
	}
}

// squeeze takes the old file's pack if that has the same rows, as most of a log's do.
func (p *packer) squeeze(run []row) []byte {
	at, found := p.old.Table(p.table).placeFrom(string(run[0].key))
	if found && at.last == string(run[len(run)-1].key) && p.old.unpack(at).holdsJust(run) {
		return p.old.squeezed(at)
	}
	for _, r := range run {
		p.squeezer.add(r.key)
		p.squeezer.add(r.value)
	}
	return p.squeezer.finish()
}

func (p *packer) writePart(size int) {
	p.write(packsTable, row{[]byte(streamKey(p.parts)), bytes.Clone(p.stream[:size])})
	p.stream, p.parts = p.stream[size:], p.parts+1
}

func (p *packer) endTable() {
	p.endRun()
	if len(p.starts) > 0 {
		p.write(packsTable, row{[]byte(p.table.under(startsRows)), p.starts})
	}
	p.starts = nil
}

func (p *packer) write(table TableName, rows ...row) {
	p.batch[table] = append(p.batch[table], rows...)
	for _, r := range rows {
		p.batchBytes += len(r.key) + len(r.value) + 256 // for what a commit keeps of each
	}
	if p.batchBytes >= compactBatch {
		p.commit()
	}
}

func (p *packer) commit() {
	p.err = cmp.Or(p.err, p.draft.Update(p.ctx, func(tx *Tx) error {
		tx.fullPages = true
		for table, rows := range p.batch {
			for _, r := range rows {
				tx.Table(TableName(table)).Put(string(r.key), r.value)
			}
		}
		return nil
	}))
	p.batch, p.batchBytes = [tableCount][]row{}, 0
}

func (p *packer) finish() error {
	p.endTable()
	if len(p.stream) > 0 {
		p.writePart(len(p.stream))
	}
	p.commit()
	return p.err
}
