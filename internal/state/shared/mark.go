package shared

import (
	"encoding/binary"
	"strings"

	"github.com/zqk-governance/kgov/pkg/storage"
)

// markRow is with the stored files, since like them it is no part of the fold: an audit
// passes over it, and a restore leaves it behind.
const markRow = "#follows"

// A Mark says that a store's file is a copy of a database's log, and takes no writes of its own.
type Mark struct {
	// Database is that of the log's Head. It is empty while the file fills the database.
	Database string
	// Files is the last change to a stored file that this file has.
	Files uint64
	// Leaving is a random name, made when this file begins to take the log back.
	Leaving string
}

// MarkOf returns a file's mark, if it has one.
func MarkOf(tx *storage.Tx) (Mark, bool) {
	row, ok := tx.Table(storage.Files).Get(markRow)
	if !ok {
		return Mark{}, false
	}
	if len(row) < 8 {
		storage.Abort("the note of which database it follows cannot be read")
	}
	leaving, database, _ := strings.Cut(string(row[8:]), " ")
	return Mark{database, binary.BigEndian.Uint64(row), leaving}, true
}

// Put gives a file the mark.
func (m Mark) Put(tx *storage.Tx) {
	tx.Table(storage.Files).Put(markRow, append(binary.BigEndian.AppendUint64(nil, m.Files), m.Leaving+" "+m.Database...))
}

// Unmark makes a file a store of its own.
func Unmark(tx *storage.Tx) { tx.Table(storage.Files).Delete(markRow) }
