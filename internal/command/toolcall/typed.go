package toolcall

import (
	"context"
	"maps"
	"slices"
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
		parts = []statement.Part{{Resource: strings.ToLower(typed), Effects: []statement.Effect{statement.EffectNetwork}}}
	case asked.Action == statement.ActionMCP || asked.Action == statement.ActionTool:
		parts = []statement.Part{{Resource: typed, Effects: []statement.Effect{statement.EffectUnknown}}}
		if server, tool, found := strings.Cut(typed, "/"); found && asked.Action == statement.ActionMCP {
			params["server"], params["tool"] = server, tool
		}
	}
	if err != nil || len(parts) == 0 {
		return err
	}
	if !slices.ContainsFunc(parts, func(part statement.Part) bool { return part.Resource == typed }) {
		// A program that asks for itself may have a forbid on its own spelling.
		parts = append(parts, statement.Part{Resource: typed, Effects: parts[0].Effects, Inner: true})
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
