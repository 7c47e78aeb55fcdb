package workspace_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

func ExampleFind() {
	dir, err := os.MkdirTemp("", "kgov-example-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// This keeps the example out of your own state directory.
	defer func(old string) { _ = os.Setenv("XDG_STATE_HOME", old) }(os.Getenv("XDG_STATE_HOME"))
	root, deep := filepath.Join(dir, "shop"), filepath.Join(dir, "shop", "cmd", "server")
	if err := errors.Join(os.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state")), os.MkdirAll(deep, 0o700)); err != nil {
		panic(err)
	}

	_, err = workspace.Find(deep)
	fmt.Println("ungoverned:", errors.Is(err, workspace.ErrNone))

	// `kgov init` does this, and creates the store at w.DB between the two calls.
	w, err := workspace.New(root)
	if err != nil {
		panic(err)
	}
	if err := w.Register(); err != nil {
		panic(err)
	}

	found, err := workspace.Find(deep)
	if err != nil {
		panic(err)
	}
	fmt.Println("root:", filepath.Base(found.Root))
	fmt.Println("the store is inside it:", found.Touches(found.DB))
	// Output:
	// ungoverned: true
	// root: shop
	// the store is inside it: false
}
