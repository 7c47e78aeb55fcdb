package govfile

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// A Snapshot is a store's governance at one moment, without its revoked keys.
type Snapshot struct {
	Settings []graph.Setting `json:"settings"`
	Accounts []kernel.Member `json:"accounts"`
	Policies []graph.Policy  `json:"policies"`
	// Revoked entries go with it: in a store made from it, their signatures
	// would otherwise be good again.
	Revoked []graph.Adoption `json:"revoked_entries"`
}

// Take copies the governance out of a store.
func Take(ctx context.Context, store kernel.Queries) (Snapshot, error) {
	all, err := store.Governance(ctx, kernel.Selection{AllAccounts: true, AllPolicies: true, Adoptions: true})
	if err != nil {
		return Snapshot{}, err
	}
	for i, member := range all.Members {
		all.Members[i].Keys = slices.DeleteFunc(member.Keys, func(k graph.Key) bool { return k.Revoked })
	}
	revoked := slices.DeleteFunc(all.Adoptions, func(a graph.Adoption) bool { return !a.Revoked })
	return Snapshot{all.Settings.List(), all.Members, all.Policies, revoked}, nil
}

// Write writes the governance file that, applied, would change nothing.
func (s Snapshot) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, setting := range s.Settings {
		if !setting.IsList {
			_, _ = out.WriteString(setting.Name + ": " + setting.Value + "\n") // Flush reports errors
			continue
		}
		items := strings.FieldsFunc(setting.Value, func(r rune) bool { return r == ',' })
		if err := writeList(out, setting.Name, items, yamlfile.Text); err != nil {
			return err
		}
	}
	writeAccounts(out, s.Accounts)
	err := writeList(out, "policies", s.Policies, func(p graph.Policy) *yaml.Node {
		return mapping(pair("id", string(p.ID)), pair("cedar", p.Cedar))
	})
	if err == nil && len(s.Revoked) > 0 {
		err = writeList(out, "revoked_entries", s.Revoked, func(e graph.Adoption) *yaml.Node {
			return mapping(pair("digest", string(e.Digest)), pair("name", e.Name))
		})
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// writeList encodes a few items at a time, so that memory does not hold the
// whole file as nodes.
func writeList[T any](out *bufio.Writer, key string, items []T, node func(T) *yaml.Node) error {
	if len(items) == 0 {
		_, err := out.WriteString(key + ": []\n")
		return err
	}
	heading := []byte(nil)
	for chunk := range slices.Chunk(items, 100) {
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range chunk {
			list.Content = append(list.Content, node(item))
		}
		encoded, err := yamlfile.Encode(mapping([]*yaml.Node{yamlfile.Text(key), list}))
		if err == nil {
			_, err = out.Write(text.YAML(bytes.TrimPrefix(encoded, heading)))
		}
		if err != nil {
			return err
		}
		heading = []byte(key + ":\n")
	}
	return nil
}

// writeAccounts does without the YAML library, which takes ten times as long over a large store's.
func writeAccounts(out *bufio.Writer, members []kernel.Member) {
	write := func(parts ...string) {
		for _, part := range parts {
			_, _ = out.WriteString(part) // Flush reports errors
		}
	}
	write("accounts:", listStart(len(members)))
	for _, m := range members {
		write("  - id: ", yamlfile.Scalar(string(m.ID)), "\n    kind: ", string(m.Kind), "\n")
		if m.Name != "" {
			write("    name: ", yamlfile.Scalar(m.Name), "\n")
		}
		if m.Status != graph.Active {
			write("    status: ", string(m.Status), "\n")
		}
		write("    roles: [", rolesOf(m.Account), "]\n    keys:", listStart(len(m.Keys)))
		for _, key := range m.Keys {
			write("      - ", keyItem(key), "\n")
		}
	}
}

// listStart follows the key of a list that has one item to a line.
func listStart(items int) string {
	if items == 0 {
		return " []\n"
	}
	return "\n"
}

func rolesOf(account graph.Account) string {
	roles := make([]string, len(account.Roles))
	for i, role := range account.Roles {
		roles[i] = yamlfile.Scalar(role)
		if until, ends := account.Until[role]; ends {
			roles[i] = fmt.Sprintf("{role: %s, until: %q}", roles[i], until.Format(time.RFC3339))
		}
	}
	return strings.Join(roles, ", ")
}

func keyItem(key graph.Key) string {
	terms := ""
	if !key.Expires.IsZero() {
		terms = fmt.Sprintf("\n        expires: %q", key.Expires.Format(time.RFC3339))
	}
	if key.EntriesOnly {
		terms += "\n        entries_only: true"
	}
	if terms == "" {
		return yamlfile.Scalar(key.Public)
	}
	return "key: " + yamlfile.Scalar(key.Public) + terms
}

func pair(key, value string) []*yaml.Node {
	return []*yaml.Node{yamlfile.Text(key), yamlfile.Text(value)}
}

func mapping(pairs ...[]*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(pairs...)}
}
