// Command kgovd holds the servers behind `kgov ui` and `kgov mcp`. It is installed
// beside kgov, which starts it.
package main

import (
	"os"

	"github.com/zqk-governance/kgov/internal/front/cli/kgovd"
	_ "github.com/zqk-governance/kgov/internal/prefault"
	"github.com/zqk-governance/kgov/internal/sandbox"
)

func main() {
	sandbox.Init()
	os.Exit(kgovd.Main())
}
