// Objtool keeps objects as files under objects/, and deletes one only when kgov
// allows it. It shows how another program embeds kgov.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func main() {
	root := &cobra.Command{Use: "objtool", SilenceUsage: true}
	object := &cobra.Command{Use: "object", Short: "Work with objects"}
	root.AddCommand(object)
	object.AddCommand(deleteCommand())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		if hint := kernel.Hint(err); hint != "" {
			fmt.Fprintln(os.Stderr, "Next:", hint)
		}
		os.Exit(1)
	}
}

func deleteCommand() *cobra.Command {
	var keyFile, person, reason string
	command := &cobra.Command{
		Use: "delete ID", Short: "Delete an object, once that is approved", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			request := kernel.Request{Action: "object.delete", Resource: args[0], For: statement.AccountID(person), Reason: reason}
			return deleteObject(command.Context(), keyFile, request)
		},
	}
	command.Flags().StringVar(&keyFile, "key", os.Getenv("KGOV_KEY"), "this tool's key `FILE`, from \"kgov agent add\"")
	command.Flags().StringVar(&person, "for", "", "ask for the person `ACC-ID`, who then cannot approve")
	command.Flags().StringVar(&reason, "reason", "", "tell the approvers why")
	return command
}

func deleteObject(ctx context.Context, keyFile string, request kernel.Request) error {
	// Policies know an object by its id, so a path must not be a second name for it.
	if id := request.Resource; id != filepath.Base(id) {
		return fmt.Errorf("%q is not an object's id", id)
	}
	k, err := kernel.Find(".")
	if err != nil {
		return err
	}
	defer func() { _ = k.Close() }()
	key, err := validation.OpenKeyFile(keyFile, nil)
	if err != nil {
		return err
	}
	waiting := func(d kernel.Decision) { fmt.Println("waiting for: kgov ticket approve", d.Ticket) }
	return k.Gate(ctx, key, request, waiting, func() error {
		err := os.Remove(filepath.Join(k.Workspace().Root, "objects", request.Resource+".yaml"))
		if err == nil {
			fmt.Println("deleted", request.Resource)
		}
		return err
	})
}
