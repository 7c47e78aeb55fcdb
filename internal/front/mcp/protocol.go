package mcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/zqk-governance/kgov/internal/text"
)

// reportProgress tells a client that asked for it that a call is still at work, until the
// result is called. Some clients then put their time-out off.
func reportProgress(ctx context.Context, call *sdk.CallToolRequest) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for waited := progressPause; ; waited += progressPause {
			select {
			case <-ctx.Done():
				return
			case <-time.After(progressPause):
			}
			progress := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: waited.Seconds(), Message: call.Params.Name + " has taken " + waited.String()}
			_ = call.Session.NotifyProgress(context.WithoutCancel(ctx), progress) // the result will find out if the client has gone
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

// omitNulls takes an argument that is null as left out, which is how some models write that.
func omitNulls(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		var arguments map[string]jsontext.Value
		call, isCall := request.(*sdk.CallToolRequest)
		// What is no object is left for the schema to refuse.
		if isCall && call.Params != nil && json.Unmarshal(call.Params.Arguments, &arguments) == nil {
			maps.DeleteFunc(arguments, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
			kept, err := json.Marshal(arguments)
			if err != nil {
				return nil, err
			}
			call.Params.Arguments = kept
		}
		return next(ctx, method, request)
	}
}

// explainArguments adds the next step to the SDK's refusal of arguments, which comes before any tool's own code.
func (s *server) explainArguments(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		call, isCall := request.(*sdk.CallToolRequest)
		answer, _ := result.(*sdk.CallToolResult)
		if !isCall || answer == nil || !answer.IsError || len(answer.Content) != 1 {
			return result, err
		}
		if refusal, isText := answer.Content[0].(*sdk.TextContent); isText && strings.HasPrefix(refusal.Text, `validating "arguments"`) {
			refusal.Text = text.Clip(refusal.Text, maxProse) + "\nnext: " + call.Params.Name + " takes " + argumentsOf(s.inputs[call.Params.Name])
		}
		return result, err
	}
}

func argumentsOf(schema *jsonschema.Schema) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		property := schema.Properties[name]
		kind := property.Type
		switch {
		case property.Items != nil:
			kind = "list of " + property.Items.Type + "s"
		case property.Maximum != nil:
			kind = fmt.Sprintf("%v to %v", *property.Minimum, *property.Maximum)
		}
		if slices.Contains(schema.Required, name) {
			kind += ", required"
		}
		all = append(all, name+" ("+kind+")")
	}
	return cmp.Or(strings.Join(all, ", "), "no arguments")
}
