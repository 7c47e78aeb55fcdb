package migrations

import "go.etcd.io/bbolt"

// addProofsAndFiles makes format 2, which has a table of stored files and one of packed
// rows. Its tree table also holds the hashes that proofs need, the version of the rules and
// the log's time; those are derived from the records, so they need no step.
func addProofsAndFiles(tx *bbolt.Tx) error {
	if err := createTable(tx, "files"); err != nil {
		return err
	}
	return createTable(tx, "packs")
}
