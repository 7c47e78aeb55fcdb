package storage_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/zqk-governance/kgov/pkg/storage"
)

// An update is kept whole or not at all. Write a governance store only through
// package kernel: an audit reports any row that the log does not explain.
func ExampleStore_Update() {
	ctx := context.Background()
	draft, err := storage.NewDraft(os.TempDir())
	if err != nil {
		panic(err)
	}
	defer draft.Discard()

	fmt.Println(draft.Update(ctx, func(tx *storage.Tx) error {
		tx.Table(storage.Graph).Put("fruit/apple", []byte("kept"))
		return nil
	}))
	fmt.Println(draft.Update(ctx, func(tx *storage.Tx) error {
		tx.Table(storage.Graph).Put("fruit/pear", []byte("dropped"))
		return errors.New("no pears")
	}))
	err = draft.View(ctx, func(tx *storage.Tx) error {
		for name, value := range tx.Table(storage.Graph).Scan("fruit/", "") {
			fmt.Println(name, string(value))
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// <nil>
	// no pears
	// apple kept
}
