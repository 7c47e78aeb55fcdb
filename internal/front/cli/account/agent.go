package account

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// AgentCommand builds "kgov agent".
func AgentCommand(s *session.Session) *cobra.Command {
	var roles []string
	var keyFile string
	add := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "add ACC-ID", Short: "Enrol an agent with a new key, and print its MCP configuration",
		Long:    "The key has no passphrase, and is kept outside the workspace. Run again, this\nprints the same configuration.",
		Example: "kgov agent add ACC-bot --role deployer",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			return addAgent(s, k, statement.AccountID(args[0]), roles, keyFile)
		}),
	}))
	add.Flags().StringSliceVar(&roles, "role", nil, "a `ROLE` to grant; may be repeated")
	add.Flags().StringVar(&keyFile, "out", "", "keep the agent's key in `FILE` (default: in your state directory)")
	return spec.Group("agent", "Enrol agents", add)
}

// mcpConfiguration is what MCP clients read to start a server.
type mcpConfiguration struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

// AgentChanges returns the changes that are still needed to enrol an agent, and its key. That is made
// unless it is in keyFile already; with no keyFile, it goes in the state directory. What the agent
// has is left as it is, since to grant a role or add a key again would take away its end.
func AgentChanges(s *session.Session, k *kernel.Client, id statement.AccountID, roles []string, keyFile string) ([]statement.Change, *validation.KeyFile, error) {
	existing, err := k.Member(s.Ctx, id)
	var changes []statement.Change
	switch {
	case errors.Is(err, kernel.ErrNotFound):
		changes = append(changes, statement.Change{Op: statement.PutAccount, Account: id, Kind: statement.Agent})
	case err != nil:
		return nil, nil, err
	case existing.Kind != statement.Agent:
		return nil, nil, fault.New(kernel.ErrMalformed, "choose another id", "%s is a person's account", id)
	case existing.Status == graph.Suspended:
		s.Err.Say(present.Warning, "note: "+string(id)+" is suspended, and stays so until `kgov account resume "+string(id)+"`")
	}
	ended, err := k.EndedRoles(s.Ctx, existing.Account, roles)
	if err != nil {
		return nil, nil, err
	}
	for _, role := range ended {
		s.Err.Say(present.Warning, "note: its role "+role+" was ended, and stays so until `kgov account grant "+string(id)+" "+role+"`")
	}
	changes = append(changes, grants(id, slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return existing.HasRole(role) || slices.Contains(ended, role) }))...)
	if len(changes) > 0 { // no key is made for what would be refused
		if _, err := k.Plan(s.Ctx, changes, kernel.PlanOptions{}); err != nil {
			return nil, nil, err
		}
	}
	end := lastEnd(existing.Keys)
	if !end.IsZero() && !k.Now().Before(end) {
		return nil, nil, fault.New(kernel.ErrRefused, fmt.Sprintf("an admin can renew one, or enrol another, with `kgov key add %s PUBFILE --expires TIME`", id), "the keys of %s have expired", id)
	}
	key, err := agentKey(s, k, id, keyFile)
	if err != nil {
		return nil, nil, err
	}
	fingerprint := validation.Fingerprint(key.Public)
	if i := slices.IndexFunc(existing.Keys, func(held graph.Key) bool { return held.Fingerprint == fingerprint }); i >= 0 {
		return changes, key, checkStillWorks(existing.Keys[i], key.Path, k.Now())
	}
	return append(changes, statement.Change{Op: statement.AddKey, Account: id, Key: key.Public.String(), Expires: end}), key, nil
}

// lastEnd returns when the last of an agent's keys expires, which a further key must not outlast.
// It is zero if one never does, or there is none. If all are revoked, the last to be so counts.
func lastEnd(keys []graph.Key) (end time.Time) {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key graph.Key) bool { return key.EntriesOnly })
	if kept := slices.DeleteFunc(slices.Clone(keys), func(key graph.Key) bool { return key.Revoked }); len(kept) > 0 {
		keys = kept
	} else if len(keys) > 0 {
		keys = []graph.Key{slices.MaxFunc(keys, func(a, b graph.Key) int { return cmp.Compare(a.Changed, b.Changed) })}
	}
	for _, key := range keys {
		if key.Expires.IsZero() {
			return time.Time{}
		}
		if key.Expires.After(end) {
			end = key.Expires
		}
	}
	return end
}

// checkStillWorks keeps a repeat from giving an agent back what the admins have ended.
func checkStillWorks(key graph.Key, path string, now time.Time) error {
	file := text.Argument(path)
	renew := fmt.Sprintf("an admin can give it new terms with `kgov key add %s %s --expires TIME --entries-only=false`", key.Account, text.Argument(path+".pub"))
	switch {
	case key.Revoked:
		return fault.New(kernel.ErrRefused, "to give the agent a new one, run `rm -f "+file+" "+text.Argument(path+".pub")+"`, and then this again",
			"the key of %s in %s is revoked", key.Account, path)
	case key.ExpiredAt(now):
		return fault.New(kernel.ErrRefused, renew, "the key of %s in %s has expired", key.Account, path)
	case key.EntriesOnly:
		return fault.New(kernel.ErrRefused, renew, "the key of %s in %s may sign only tray entries", key.Account, path)
	}
	return nil
}

func addAgent(s *session.Session, k *kernel.Client, id statement.AccountID, roles []string, keyFile string) error {
	changes, key, err := AgentChanges(s, k, id, roles, keyFile)
	if err != nil {
		return err
	}
	if s.Prepare {
		s.Err.Sayf("the agent's key is %s", key.Path)
		return propose.SendChanges(s, k, changes, 0)
	}
	decision := kernel.Decision{Verdict: statement.Allow, Reason: string(id) + " is enrolled already"}
	if len(changes) > 0 {
		decision, err = propose.SendAsPerson(s, k, statement.Body{Change: s.Proposal(changes, 0)})
	}
	if err != nil {
		return err
	}
	return cmp.Or(reportAgent(s.Output, k.Workspace(), id, key.Path, decision), exit.For(decision))
}

// AgentKeyPath returns where an agent's key is kept, unless another place was chosen.
func AgentKeyPath(s *session.Session, k *kernel.Client, id statement.AccountID) (string, error) {
	state, err := workspace.StateDir()
	if err != nil {
		return "", err
	}
	store := k.Workspace().Store // a server would want a key first
	if store == "" {
		checkpoint, err := k.Checkpoint(s.Ctx)
		if err != nil {
			return "", err
		}
		store = checkpoint.Store
	}
	return filepath.Join(state, "keys", fmt.Sprintf("%.12s", store), string(id)), nil
}

// agentKey makes the agent's key, or reads the one that an earlier try made.
func agentKey(s *session.Session, k *kernel.Client, id statement.AccountID, path string) (_ *validation.KeyFile, err error) {
	ownPlace := path == ""
	if ownPlace {
		path, err = AgentKeyPath(s, k, id)
	} else {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(path); err != nil {
		if err := atomicfile.MkdirAll(filepath.Dir(path)); err != nil {
			return nil, err
		}
		if ownPlace {
			_ = os.Remove(path + ".pub") // the other half of a key that is lost; the store still has it
		}
		return validation.GenerateKeyFile(path, string(id), nil)
	}
	if k.Workspace().Registered().Touches(path) {
		return nil, fault.New(kernel.ErrRefused, "choose another --out, or enrol it on purpose with `kgov key add`",
			"%s exists already, inside the workspace, where anyone could have put it", path)
	}
	key, err := validation.OpenKeyFile(path, nil)
	if err == nil {
		key.Public.Comment = string(id)
	}
	return key, err
}

func reportAgent(o *output.Output, w workspace.Workspace, id statement.AccountID, keyFile string, decision kernel.Decision) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	// A client starts the server with few variables, so the store is named outright.
	server := mcpServer{program, []string{"mcp", "-C", w.Root, "--db", w.Name(), "--key", keyFile}}
	configuration := mcpConfiguration{map[string]mcpServer{"kgov": server}}
	encoded, err := output.Marshal(configuration, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	result := struct {
		Account statement.AccountID `json:"account"`
		Key     string              `json:"key"`
		kernel.Decision
		mcpConfiguration
	}{id, keyFile, decision, configuration}
	return o.Emit(result, func() {
		if decision.Allowed() {
			o.Err.Sayf("%s", decision.Reason)
		} else {
			output.Decision(o.Err, decision)
		}
		if runtime.GOOS == "windows" {
			o.Err.Sayf("In PowerShell, the agent uses:  $env:KGOV_KEY = '%s'", strings.ReplaceAll(keyFile, "'", "''"))
		} else {
			o.Err.Sayf("In a shell, the agent uses:  export KGOV_KEY=%s", text.Argument(keyFile))
		}
		o.Err.Sayf("An MCP client uses:")
		o.Out.Raw(string(encoded) + "\n")
	})
}
