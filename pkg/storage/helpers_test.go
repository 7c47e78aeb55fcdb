package storage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// create makes an empty store. When the test ends, bbolt must find it consistent.
func create(t testing.TB) *Store {
	t.Helper()
	dir := t.TempDir()
	d, err := NewDraft(dir)
	require.NoError(t, err)
	defer d.Discard()
	path := filepath.Join(dir, "store.db")
	require.NoError(t, d.Publish(path))
	t.Cleanup(func() { requireConsistent(t, path) })
	return reopen(t, path)
}

// reopen gives a handle with locks of its own, as another process would have.
func reopen(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func requireConsistent(t require.TestingT, path string) {
	db, err := bbolt.Open(path, fileMode, &bbolt.Options{ReadOnly: true, Timeout: LockWait})
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	require.NoError(t, db.View(func(tx *bbolt.Tx) error { return <-tx.Check() }))
}

func putRow(key, value string) func(*Tx) error {
	return func(tx *Tx) error {
		tx.Table(Graph).Put(key, []byte(value))
		return nil
	}
}

func put(t testing.TB, s *Store, key, value string) {
	t.Helper()
	require.NoError(t, s.Update(context.Background(), putRow(key, value)))
}

// fill writes rows enough for many pages, or with no value deletes them.
func fill(t testing.TB, s *Store, rows int, value string) {
	t.Helper()
	require.NoError(t, s.Update(context.Background(), func(tx *Tx) error {
		for i := range rows {
			if key := fmt.Sprintf("row %05d", i); value == "" {
				tx.Table(Graph).Delete(key)
			} else {
				tx.Table(Graph).Put(key, []byte(value))
			}
		}
		return nil
	}))
}

func contents(t testing.TB, s *Store) map[string]string {
	t.Helper()
	rows := map[string]string{}
	require.NoError(t, s.View(context.Background(), func(tx *Tx) error {
		for key, value := range tx.Table(Graph).Scan("", "") {
			rows[key] = string(value)
		}
		return nil
	}))
	return rows
}

func filesIn(t testing.TB, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
