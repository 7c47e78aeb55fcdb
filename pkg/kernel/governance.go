package kernel

import (
	"context"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Selection chooses what Governance returns beside the settings. Ids are
// matched ignoring letter case, and those that name nothing are left out.
type Selection struct {
	Accounts    []statement.AccountID `json:"accounts,omitempty"`
	AllAccounts bool                  `json:"all_accounts,omitzero"`
	// A policy that is named is returned even if it was removed.
	Policies    []statement.PolicyID `json:"policies,omitempty"`
	AllPolicies bool                 `json:"all_policies,omitzero"`
	Adoptions   bool                 `json:"adoptions,omitzero"`
}

// Governance is a copy of part of the graph. Each list is in order of id.
type Governance struct {
	Settings  graph.Settings   `json:"settings"`
	Members   []Member         `json:"members"`
	Policies  []graph.Policy   `json:"policies"`
	Adoptions []graph.Adoption `json:"adoptions"`
	// QuorumLost is set if too few admins can vote for any change to pass.
	QuorumLost bool `json:"quorum_lost,omitzero"`
}

// A Member is an account with its keys, revoked ones included.
type Member struct {
	graph.Account
	Keys []graph.Key `json:"keys"`
}

// MemberLike returns the member whose id is this one but for letter case.
func (g *Governance) MemberLike(id statement.AccountID) (Member, bool) {
	return withID(g.Members, id, func(m Member) statement.AccountID { return m.ID })
}

// PolicyLike returns the policy whose id is this one but for letter case.
func (g *Governance) PolicyLike(id statement.PolicyID) (graph.Policy, bool) {
	return withID(g.Policies, id, func(p graph.Policy) statement.PolicyID { return p.ID })
}

// Adoption returns what the admins said of the entry with this digest.
func (g *Governance) Adoption(digest statement.Digest) (graph.Adoption, bool) {
	return withID(g.Adoptions, digest, func(a graph.Adoption) statement.Digest { return a.Digest })
}

func withID[ID ~string, Node any](nodes []Node, id ID, idOf func(Node) ID) (node Node, found bool) {
	i, found := slices.BinarySearchFunc(nodes, strings.ToLower(string(id)), func(n Node, wanted string) int {
		return strings.Compare(strings.ToLower(string(idOf(n))), wanted)
	})
	if found {
		node = nodes[i]
	}
	return node, found
}

// Member returns the account with exactly this id, and its keys.
func (c *Client) Member(ctx context.Context, id statement.AccountID) (Member, error) {
	found, err := c.Governance(ctx, Selection{Accounts: []statement.AccountID{id}})
	if err != nil {
		return Member{}, err
	}
	if member, ok := found.MemberLike(id); ok && member.ID == id {
		return member, nil
	}
	return Member{}, noAccount(id)
}

func noAccount(id statement.AccountID) error {
	return fault.New(ErrNotFound, "`kgov account list` shows the accounts", "there is no account %q", string(id))
}

// Policy returns the policy in force under exactly this id.
func (c *Client) Policy(ctx context.Context, id statement.PolicyID) (graph.Policy, error) {
	found, err := c.Governance(ctx, Selection{Policies: []statement.PolicyID{id}})
	if err != nil {
		return graph.Policy{}, err
	}
	if policy, ok := found.PolicyLike(id); ok && policy.ID == id && !policy.Removed {
		return policy, nil
	}
	return graph.Policy{}, fault.New(ErrNotFound, "`kgov policy list` shows the policies", "there is no policy %q", string(id))
}
