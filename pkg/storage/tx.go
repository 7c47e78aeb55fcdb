package storage

import (
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/zqk-governance/kgov/migrations"
)

// A TableName is one of the store's tables.
type TableName int

// The tables.
const (
	Graph      TableName = iota // what the log folds to
	Records                     // the log's records
	Tree                        // the log's hashes and indexes
	Files                       // stored files, which the log names and does not hold
	packsTable                  // the packed rows of all the others
	tableCount
)

var tableNames = [tableCount]string{"graph", "records", "tree", "files", "packs"}

func (n TableName) String() string { return tableNames[n] }

// A Tx is a view of the store plus the rows written on top of it. Writes wait
// in memory until the commit, because bbolt has no savepoints and takes
// quadratic time over many keys that are not in order.
type Tx struct {
	bolt    *bbolt.Tx
	pages   snapshot
	careful bool           // every page that is read is checked whole
	checked map[*byte]bool // pages that passed checkWhole
	tables  [tableCount]Table
	undo    []undoStep
	depth   int
	writes  int // counts the rows put or deleted, even those that were undone
	recent  *recentRows
	packs   *packCache
	// fullPages leaves no room in pages for later rows.
	fullPages bool
}

type undoStep struct {
	table   *Table
	key     string
	earlier []byte
	existed bool
}

// Table returns one table. It is valid until the transaction ends.
func (tx *Tx) Table(name TableName) *Table {
	t := &tx.tables[name]
	if t.tx == nil {
		t.root = tx.pages.root(name.String())
		t.tx, t.name, t.nameSum = tx, name, crc32.Checksum([]byte(name.String()), castagnoli(len(name.String())))
	}
	return t
}

// Has reports whether the file's format has a table. Format 1 has no Files.
func (tx *Tx) Has(name TableName) bool {
	format, _ := migrations.Format(tx.bolt)
	return name < Files || format != 1
}

// Try runs fn, and undoes the rows that it wrote if it returns an error.
func (tx *Tx) Try(fn func() error) error {
	if tx.untouched() {
		return tx.tryFirst(fn)
	}
	mark := len(tx.undo)
	tx.depth++
	err := fn()
	tx.depth--
	if err != nil {
		tx.recent = nil
		for i := len(tx.undo) - 1; i >= mark; i-- {
			if step := tx.undo[i]; step.existed {
				step.table.pending.Set(step.key, step.earlier)
			} else {
				step.table.pending.Delete(step.key)
			}
		}
	}
	if err != nil || tx.depth == 0 {
		clear(tx.undo[mark:])
		tx.undo = tx.undo[:mark]
	}
	return err
}

func (tx *Tx) untouched() bool {
	if tx.writes == 0 {
		return true
	}
	for i := range tx.tables {
		if tx.tables[i].pending.Len() > 0 {
			return false
		}
	}
	return true
}

// tryFirst keeps no list of steps, which for a large change set would be as large
// as its rows: to undo the first rows is to drop them all.
func (tx *Tx) tryFirst(fn func() error) error {
	err := fn()
	if err != nil {
		tx.recent = nil
		for i := range tx.tables {
			tx.tables[i].pending.Clear()
		}
	}
	return err
}

// flush hands the waiting rows to bbolt, and reports whether there were any.
func (tx *Tx) flush() (changed bool, err error) {
	tx.undo, tx.recent = nil, nil
	tx.ReadCarefully()
	for i := range tx.tables {
		t := &tx.tables[i]
		if t.pending.Len() == 0 {
			continue
		}
		if err := t.flush(); err != nil {
			return false, err
		}
		changed = true
	}
	if changed {
		tx.checkWhole(tx.pages.catalog)
	}
	return changed, nil
}

// ReadCarefully has each page that is read from now on checked whole. Only then does a scan
// vouch for what Get finds: rows that an edit has put out of order can hide from one of the two.
func (tx *Tx) ReadCarefully() { tx.careful = true }

func (tx *Tx) checkWhole(p page) {
	if tx.checked[&p[0]] {
		return
	}
	tx.pages.checkWhole(p)
	if tx.checked == nil {
		tx.checked = map[*byte]bool{}
	}
	tx.checked[&p[0]] = true
}

// checkRows reads every page and row of every table, which verifies them.
func (tx *Tx) checkRows() error {
	return tx.eachRow(func(TableName, string, []byte) error { return nil })
}

// eachRow is checkRows, and shows each row to visit until that fails.
func (tx *Tx) eachRow(visit func(table TableName, key string, value []byte) error) error {
	tx.ReadCarefully()
	tx.checkWhole(tx.pages.catalog)
	for name := range tableCount {
		if !tx.Has(name) {
			continue
		}
		for key, value := range tx.Table(name).Scan("", "") {
			if name == packsTable {
				continue // the other tables have shown what it holds
			}
			if err := visit(name, key, value); err != nil {
				return err
			}
		}
	}
	return nil
}
