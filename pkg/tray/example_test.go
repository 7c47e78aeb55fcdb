//go:build unix

package tray_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// exampleTray makes a workspace whose admin has signed the entry "greet". A real
// program calls tray.Open on the result of kernel.Find.
func exampleTray() (t *tray.Tray, root string, remove func()) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "kgov-example-")
	check(err)
	root, db := filepath.Join(dir, "shop"), filepath.Join(dir, "store.db")
	check(os.Mkdir(root, 0o700))
	check(os.WriteFile(filepath.Join(root, "greet.sh"), []byte("echo hello\n"), 0o600))
	ana, err := validation.GenerateKeyFile(filepath.Join(dir, "ana"), "", nil)
	check(err)
	k, err := kernel.Create(ctx, db, statement.Genesis{Project: "shop", Changes: []statement.Change{
		{Op: statement.PutAccount, Account: "ACC-ana", Kind: statement.Human},
		{Op: statement.GrantRole, Account: "ACC-ana", Role: statement.RoleAdmin},
		{Op: statement.AddKey, Account: "ACC-ana", Key: ana.Public.String()},
	}})
	check(err)
	check(k.Close())
	w, err := workspace.At(db, root)
	check(err)
	k, err = kernel.OpenWorkspace(w)
	check(err)

	t = tray.Open(k)
	entry, err := t.Cover(statement.Entry{Name: "greet", Program: "sh", Argv: []string{"greet.sh"}})
	check(err)
	check(t.Add(tray.Entry{Entry: entry}))
	_, _, err = t.Sign(ctx, ana, entry, tray.FormatKgov)
	check(err)
	return t, root, func() { _, _ = k.Close(), os.RemoveAll(dir) }
}

func ExampleTray_Verify() {
	t, root, remove := exampleTray()
	defer remove()

	trust, err := t.Verify(context.Background(), "greet")
	if err != nil {
		panic(err)
	}
	fmt.Println(trust.Trusted(), trust.Reason)

	if err := os.WriteFile(filepath.Join(root, "greet.sh"), []byte("echo goodbye\n"), 0o600); err != nil {
		panic(err)
	}
	if trust, err = t.Verify(context.Background(), "greet"); err != nil {
		panic(err)
	}
	fmt.Println(trust.Trusted(), trust.State)
	// Output:
	// true it is signed by ACC-ana
	// false invalid
}

func ExampleTray_Run() {
	t, _, remove := exampleTray()
	defer remove()

	// A signed entry needs no approval, so a caller with no key may run it.
	result, err := t.Run(context.Background(), nil, "greet", tray.RunOptions{Stdout: os.Stdout})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Decision.Verdict, result.Started, result.ExitCode)
	// Output:
	// hello
	// allow true 0
}
