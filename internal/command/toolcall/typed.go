package toolcall

import (
	"context"
	"maps"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// AsCalled makes a request that someone typed for one of the hooks' actions what a tool's call
// would be, so that trying a policy gives the hook's answer. It leaves any other request as it is.
func AsCalled(ctx context.Context, store *kernel.Client, asked *kernel.Request) (err error) {
	typed, params := asked.Resource, map[string]string{}
	var parts []statement.Part
	switch g := (Gate{store: store}); {
	case typed == "":
	case asked.Action == statement.ActionRead:
		parts, err = g.fileParts(ctx, g.Root(), []fileUse{{typed, reach.Read}})
	case asked.Action == statement.ActionWrite:
		parts, err = g.fileParts(ctx, g.Root(), []fileUse{{typed, reach.Write}})
	case asked.Action == statement.ActionFetch && strings.Contains(typed, "://"):
		parts, err = urlParts([]string{typed})
		params["url"] = typed
	case asked.Action == statement.ActionFetch:
		parts, _ = urlParts([]string{"https://" + typed}) // what is no host stays as it is
	case asked.Action == statement.ActionMCP || asked.Action == statement.ActionTool:
		parts = []statement.Part{{Resource: typed, Effects: []statement.Effect{statement.EffectUnknown}}}
		if server, tool, found := strings.Cut(typed, "/"); found && asked.Action == statement.ActionMCP {
			params["server"], params["tool"] = server, tool
		}
	}
	if err != nil || len(parts) == 0 {
		return err
	}
	called := request{Request: *asked}
	called.setParts(parts)
	*asked = called.Request
	if len(params) > 0 {
		maps.Copy(params, asked.Params)
		asked.Params = params
	}
	return nil
}

// AsRequested is AsCalled for a program that asks for itself. A forbid on its own spelling still holds.
func AsRequested(ctx context.Context, store *kernel.Client, asked *kernel.Request) error {
	typed := asked.Resource
	if err := AsCalled(ctx, store, asked); err != nil || asked.Resource == typed {
		return err
	}
	if len(asked.Parts) == 0 {
		asked.Parts, asked.OnlyParts = []statement.Part{{Resource: asked.Resource, Effects: asked.Effects}}, true
	}
	asked.Parts = append(asked.Parts, statement.Part{Resource: typed, Effects: asked.Effects, Inner: true})
	return nil
}
