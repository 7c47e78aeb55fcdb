package graph_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Who approved a ticket, and what did it change?
func ExampleGraph_Incoming() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "kgov-example-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ana, err := validation.GenerateKeyFile(filepath.Join(dir, "ana"), "", nil)
	if err != nil {
		panic(err)
	}
	k, err := kernel.Create(ctx, filepath.Join(dir, "store.db"), statement.Genesis{Project: "shop", Changes: []statement.Change{
		{Op: statement.PutAccount, Account: "ACC-ana", Kind: statement.Human},
		{Op: statement.GrantRole, Account: "ACC-ana", Role: statement.RoleAdmin},
		{Op: statement.AddKey, Account: "ACC-ana", Key: ana.Public.String()},
	}})
	if err != nil {
		panic(err)
	}
	defer func() { _ = k.Close() }()
	decision, err := k.Propose(ctx, ana, "", statement.Change{Op: statement.PutAccount, Account: "ACC-bot", Kind: statement.Agent})
	if err != nil {
		panic(err)
	}

	err = k.View(ctx, func(g *graph.Graph) error {
		ticket := graph.NodeID(decision.Ticket)
		for edge := range g.Incoming(ticket, graph.EdgeApproved) {
			fmt.Println(edge.From, edge.Type, "in record", edge.Vote.Record)
		}
		for edge := range g.Outgoing(ticket, graph.EdgeModified) {
			fmt.Println(edge.Type, edge.To)
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// ACC-ana APPROVED in record 1
	// MODIFIED ACC-bot
}
