// Following changes in the limit of cores would cost every start a goroutine.
//go:debug updatemaxprocs=0

// Command kgov is a workspace's governance store. Run `kgov demo` for a tour.
package main

import (
	"os"

	"github.com/zqk-governance/kgov/internal/front/cli"
	_ "github.com/zqk-governance/kgov/internal/prefault"
	"github.com/zqk-governance/kgov/internal/sandbox"
)

func main() {
	sandbox.Init()
	os.Exit(cli.Main())
}
