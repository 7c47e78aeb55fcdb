package statement_test

import (
	"fmt"

	"github.com/zqk-governance/kgov/pkg/statement"
)

func ExampleProposal() {
	proposal := statement.Proposal{Changes: []statement.Change{
		{Op: statement.PutAccount, Account: "ACC-bot", Kind: statement.Agent},
		{Op: statement.GrantRole, Account: "ACC-bot", Role: "Deployer"},
	}}
	for _, change := range proposal.Changes {
		fmt.Println(change.Summary())
	}
	fmt.Println(proposal.Check())
	// Output:
	// enrol ACC-bot (agent)
	// grant Deployer to ACC-bot
	// "Deployer" is not a role name
}

func ExampleEntry_Digest() {
	entry := statement.Entry{Name: "test", Program: "go", Argv: []string{"test", "./..."}}
	signed, elsewhere := entry, entry
	signed.SignedBy = "ACC-ana"
	elsewhere.Dir = "tools"
	fmt.Println("whoever signs it:", signed.Digest() == entry.Digest())
	fmt.Println("wherever it runs:", elsewhere.Digest() == entry.Digest())
	// Output:
	// whoever signs it: true
	// wherever it runs: false
}
