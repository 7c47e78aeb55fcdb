package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// exampleStore makes a store with the admins ana and ben and the agent host. A
// real program opens its workspace's store with kernel.Find.
func exampleStore() (k *kernel.Kernel, keys map[string]ssh.Signer, remove func()) {
	dir, err := os.MkdirTemp("", "kgov-example-")
	if err != nil {
		panic(err)
	}
	genesis := statement.Genesis{Project: "shop", Changes: []statement.Change{
		{Op: statement.PutAccount, Account: "ACC-ana", Kind: statement.Human},
		{Op: statement.GrantRole, Account: "ACC-ana", Role: statement.RoleAdmin},
		{Op: statement.PutAccount, Account: "ACC-ben", Kind: statement.Human},
		{Op: statement.GrantRole, Account: "ACC-ben", Role: statement.RoleAdmin},
		{Op: statement.PutAccount, Account: "ACC-host", Kind: statement.Agent},
		{Op: statement.PutPolicy, Policy: "POL-keep", Cedar: `forbid (principal, action, resource == Resource::"POL-1");`},
	}}
	keys = map[string]ssh.Signer{}
	for _, name := range []string{"ana", "ben", "host"} {
		key, err := validation.GenerateKeyFile(filepath.Join(dir, name), name, nil)
		if err != nil {
			panic(err)
		}
		keys[name] = key
		genesis.Changes = append(genesis.Changes,
			statement.Change{Op: statement.AddKey, Account: statement.AccountID("ACC-" + name), Key: key.Public.String()})
	}
	if k, err = kernel.Create(context.Background(), filepath.Join(dir, "store.db"), genesis); err != nil {
		panic(err)
	}
	return k, keys, func() { _, _ = k.Close(), os.RemoveAll(dir) }
}

// exampleApproval does what `kgov ticket approve` does in another process.
func exampleApproval(k *kernel.Kernel, person ssh.Signer, id statement.TicketID) error {
	ticket, err := k.Ticket(context.Background(), id)
	if err == nil {
		_, err = k.Vote(context.Background(), person, ticket, statement.Approve, "")
	}
	return err
}

func ExampleKernel_Gate() {
	k, keys, remove := exampleStore()
	defer remove()

	waiting := func(d kernel.Decision) {
		fmt.Println("waiting:", d.Approvals)
		if err := exampleApproval(k, keys["ana"], d.Ticket); err != nil {
			panic(err)
		}
	}
	for _, id := range []string{"POL-7", "POL-1"} {
		request := kernel.Request{Action: "object.delete", Resource: id}
		err := k.Gate(context.Background(), keys["host"], request, waiting, func() error {
			fmt.Println("deleting", id)
			return nil
		})
		if refusal, ok := errors.AsType[*kernel.NotAllowedError](err); ok {
			fmt.Println(id, "is kept:", refusal.Decision.Reason)
		} else if err != nil {
			panic(err)
		}
	}
	// Output:
	// waiting: 0 of 1 from admin
	// deleting POL-7
	// POL-1 is kept: forbidden by POL-keep
}

// The steps of Gate, for a host that asks on behalf of a person.
func ExampleKernel_Authorize() {
	k, keys, remove := exampleStore()
	defer remove()
	ctx := context.Background()

	request := kernel.Request{Action: "object.delete", Resource: "POL-7", For: "ACC-ana"}
	decision, err := k.Authorize(ctx, keys["host"], request)
	if err != nil {
		panic(err)
	}
	fmt.Println(decision.Verdict)
	fmt.Println("ana is refused:", errors.Is(exampleApproval(k, keys["ana"], decision.Ticket), kernel.ErrRefused))
	fmt.Println("ben approves:", exampleApproval(k, keys["ben"], decision.Ticket) == nil)

	if _, err := k.Wait(ctx, decision.Ticket); err != nil {
		panic(err)
	}
	// An approved ticket is not yet leave to act: asking again spends it.
	if decision, err = k.Authorize(ctx, keys["host"], request); err != nil {
		panic(err)
	}
	if decision.Allowed() {
		fmt.Println("deleting POL-7; the ticket is", decision.Status)
		if err := k.Finish(ctx, decision, 0, nil); err != nil {
			panic(err)
		}
	}
	// Output:
	// needs_approval
	// ana is refused: true
	// ben approves: true
	// deleting POL-7; the ticket is used
}

func ExampleKernel_Check() {
	k, _, remove := exampleStore()
	defer remove()

	decision, err := k.Check(context.Background(), "ACC-host", kernel.Request{Action: "object.delete", Resource: "POL-1"})
	if err != nil {
		panic(err)
	}
	fmt.Println(decision.Verdict, decision.Cause, decision.Policies)
	// Output: deny forbid [POL-keep]
}
