package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
)

const (
	opaModule = "github.com/open-policy-agent/opa"
	opaQuery  = "data.bench.allow"
	// opaPolicy is two look-ups in indexed data, whatever the size.
	opaPolicy = `package bench

default allow := false

allow if data.grants[data.roles[input.account]][input.resource]
`
)

func opaData(w workload) map[string]any {
	roles, grants := map[string]any{}, map[string]any{}
	for i := range w.accounts {
		roles[string(accountID(i))] = roleName(w.roleOf(i))
	}
	for role := range w.policies {
		grants[roleName(role)] = map[string]any{resourceName(resourceOf(role)): true}
	}
	return map[string]any{"roles": roles, "grants": grants}
}

// opaEngine is a prepared query over input that is parsed beforehand, with
// metrics off. Its store holds either OPA's own values or Go's.
func opaEngine(ctx context.Context, w workload, questions []question, astStore bool) (engine, error) {
	store := inmem.NewFromObjectWithOpts(opaData(w), inmem.OptReturnASTValuesOnRead(astStore))
	query, err := rego.New(rego.Query(opaQuery), rego.Module("bench.rego", opaPolicy), rego.Store(store)).PrepareForEval(ctx)
	inputs := make([]ast.Value, len(questions))
	for i, q := range questions {
		inputs[i] = ast.NewObject(
			ast.Item(ast.InternedTerm("account"), ast.StringTerm(string(q.account))),
			ast.Item(ast.InternedTerm("resource"), ast.StringTerm(q.resource)))
	}
	name, noMetrics := "OPA prepared query", rego.EvalMetrics(metrics.NoOp())
	if astStore {
		name += ", AST store"
	}
	return engine{name, func(i int) (bool, error) {
		results, err := query.Eval(ctx, rego.EvalParsedInput(inputs[i]), noMetrics)
		return results.Allowed(), err
	}}, err
}

// opaBinary builds the release that the in-process rows use. Importing OPA's
// command would make everyone who checks this module compile it.
func (b *bench) opaBinary() (string, error) {
	version := moduleVersion(opaModule)
	folder := filepath.Join(b.kept, "opa-"+version)
	if path, err := exec.LookPath(filepath.Join(folder, "opa")); err == nil {
		return path, nil
	}
	progress("building opa %s", version)
	build := exec.CommandContext(b.ctx, "go", "install", "-ldflags=-s -w", opaModule+"@"+version)
	build.Env = append(os.Environ(), "GOBIN="+folder, "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building opa: %w: %s", err, output)
	}
	return exec.LookPath(filepath.Join(folder, "opa"))
}

// opaEval writes the workload's files, and returns the command for a question.
func opaEval(s *site, opa string, w workload) (func(question) command, error) {
	data, err := json.Marshal(opaData(w))
	err = errors.Join(err, writeFile(s.file("data.json"), string(data)), writeFile(s.file("bench.rego"), opaPolicy))
	return func(q question) command {
		return command{
			program: opa, dir: s.home, want: strconv.FormatBool(q.allowed) + "\n",
			args:  []string{"eval", "--data=bench.rego", "--data=data.json", "--stdin-input", "--format=raw", opaQuery},
			stdin: fmt.Sprintf(`{"account":%q,"resource":%q}`, q.account, q.resource),
		}
	}, err
}
