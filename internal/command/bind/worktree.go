package bind

import (
	"context"
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
)

// This file keeps a planted .git file, which makes any folder a root, from narrowing
// what is bound or hidden.

// WithSettings returns the binder with the store's settings volatile and private.
func (b Binder) WithSettings(volatile, private filetree.Patterns) Binder {
	if folder := b.Workspace.Worktree(); folder != "" {
		b.outerVolatile, b.outerPrivate = volatile, private
		volatile, private = volatile.BothWays(folder), private.EitherWay(folder)
	}
	b.Volatile, b.Private = volatile, private.AlsoIn(b.Workspace.Nested)
	return b
}

// outerState binds the checkout around a worktree. Programs such as node look for
// code in the folders above their own.
func (b Binder) outerState(ctx context.Context, key []byte) (reach.State, error) {
	outer := b
	outer.Workspace.Root = b.Workspace.Outer
	outer.Private = b.outerPrivate.AlsoIn(outer.Workspace.Nested)
	outer.Volatile = append(slices.Clip(b.outerVolatile), "/"+filetree.Literal(b.Workspace.Worktree()))
	options := outer.treeOptions(key)
	options.Cache = b.treeOptions(key).Cache + "-outer"
	whole, err := tree.Whole(ctx, options)
	if err != nil {
		return reach.State{}, err
	}
	const format = "It runs in a worktree that is not linked, and can load code from %s.\nThe files there are bound, and are NOT SHOWN: %s\n"
	return reach.State{Name: "the checkout around this worktree", Text: fmt.Appendf(nil, format, text.Word(b.Workspace.Outer), whole.Root), Partial: true}, nil
}
