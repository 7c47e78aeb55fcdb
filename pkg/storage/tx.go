package storage

import "go.etcd.io/bbolt"

// A TableName is one of the store's tables.
type TableName int

// The tables of format 1.
const (
	Graph   TableName = iota // what the log folds to
	Records                  // the log's records
	Tree                     // the log's hashes and indexes
	tableCount
)

var tableNames = [tableCount]string{"graph", "records", "tree"}

func (n TableName) String() string { return tableNames[n] }

// A Tx is a view of the store plus the rows written on top of it. Writes wait
// in memory until the commit, because bbolt has no savepoints and takes
// quadratic time over many keys that are not in order.
type Tx struct {
	bolt   *bbolt.Tx
	tables [tableCount]Table
	undo   []undoStep
	depth  int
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
		t.tx, t.name = tx, name
		if t.bucket = tx.bolt.Bucket([]byte(name.String())); t.bucket == nil {
			Abort("its %s table is missing", name)
		}
	}
	return t
}

// Try runs fn, and undoes the rows that it wrote if it returns an error.
func (tx *Tx) Try(fn func() error) error {
	mark := len(tx.undo)
	tx.depth++
	err := fn()
	tx.depth--
	if err != nil {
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

// flush hands the waiting rows to bbolt, and reports whether there were any.
func (tx *Tx) flush() (changed bool, err error) {
	tx.undo = nil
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
	return changed, nil
}

// checkRows reads every row of every table, which verifies its checksums.
func (tx *Tx) checkRows() error {
	for name := range tableCount {
		for range tx.Table(name).Scan("", "") {
			continue
		}
	}
	return nil
}
