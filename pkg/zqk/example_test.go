package zqk_test

import (
	"fmt"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

func ExampleRead() {
	workspace, err := zqk.Read("../../fixtures/zqk/workspace")
	if err != nil {
		panic(err)
	}
	for _, account := range workspace.Accounts {
		for _, change := range account.Changes() {
			fmt.Println(change.Summary())
		}
	}
	// Output:
	// enrol ACC-builder (agent)
	// grant build-agent to ACC-builder
	// grant reader to ACC-builder
	// enrol ACC-old (agent)
	// grant reader to ACC-old
	// suspend ACC-old
	// enrol ACC-ops (agent)
	// grant releaser to ACC-ops
}

func ExampleReadOnly() {
	for _, line := range []string{"system check", "system check --auto-fix"} {
		fmt.Printf("%s: %t\n", line, zqk.ReadOnly(strings.Fields(line)))
	}
	// Output:
	// system check: true
	// system check --auto-fix: false
}

func ExampleSignedBytes() {
	signed := zqk.SignedBytes("purge-cache", []string{"cache", "clear", "--force"})
	fmt.Println(string(signed))
	fmt.Println(statement.DigestOf(signed))
	// Output:
	// {"argv":["cache","clear","--force"],"name":"purge-cache"}
	// 6d16630ec99b7970a05c70e4d48b735845cc0046731f47b72a199092f717a391
}
