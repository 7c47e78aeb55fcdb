package kernel

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func (l local) Overview(ctx context.Context) (overview Overview, err error) {
	err = l.read(ctx, l.caller, func(v view) error {
		overview = Overview{Checkpoint: v.checkpoint(), Settings: v.Graph.Settings(), Rules: v.Rules}
		if governor.Ahead(v.log, l.now()) {
			overview.AheadAt = v.Now
		}
		return nil
	})
	return overview, err
}

func (l local) Governance(ctx context.Context, selection Selection) (*Governance, error) {
	found := new(Governance)
	err := l.read(ctx, everyone, func(v view) error {
		g := v.Graph
		found.Settings, found.QuorumLost = g.Settings(), !v.HasQuorum()
		for _, account := range selected(selection.AllAccounts, g.Accounts, selection.Accounts, g.AccountLike) {
			found.Members = append(found.Members, Member{account.At(v.Now), slices.Collect(g.KeysOf(account.ID))})
		}
		found.Policies = selected(selection.AllPolicies, g.Policies, selection.Policies, g.PolicyLike)
		if selection.Adoptions {
			found.Adoptions = slices.Collect(g.Adoptions())
		}
		return nil
	})
	return found, err
}

// selected returns all nodes of a kind, or those named, in order of id ignoring case.
func selected[ID ~string, Node any](all bool, list func(from ID) iter.Seq[Node], ids []ID, get func(ID) (Node, bool)) (nodes []Node) {
	if all {
		return slices.Collect(list(""))
	}
	lowered := make([]string, len(ids))
	for i, id := range ids {
		lowered[i] = strings.ToLower(string(id))
	}
	slices.Sort(lowered)
	for _, id := range slices.Compact(lowered) {
		if node, ok := get(ID(id)); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// enrolled returns a key. An account may look up its own even while it is
// suspended, which is how it learns of that.
func (l local) enrolled(v view, fingerprint statement.Fingerprint) (graph.Key, error) {
	key, ok := v.Graph.Key(fingerprint)
	if !ok || key.Account != l.caller && !l.mayRead(v, key.Account) {
		return graph.Key{}, fault.New(ErrInvalid, "an admin can enrol it with `kgov key add ACC-ID PUBFILE`", "the key %s belongs to no account here", fingerprint)
	}
	return key, nil
}

func (l local) Holder(ctx context.Context, fingerprint statement.Fingerprint) (holder Holder, err error) {
	err = l.view(ctx, func(v view) error {
		key, err := l.enrolled(v, fingerprint)
		if err != nil {
			return err
		}
		account, _ := v.Account(key.Account)
		holder = Holder{key, account, signature.WhyNotSigner(v.Graph, account)}
		return nil
	})
	return holder, err
}

func (l local) Authenticate(ctx context.Context, fingerprint statement.Fingerprint) (account graph.Account, err error) {
	err = l.view(ctx, func(v view) error {
		key, err := l.enrolled(v, fingerprint)
		if err == nil {
			account, err = signature.Authenticate(v.Graph, key.Account, fingerprint, v.Now)
		}
		return err
	})
	return account, err
}

func (l local) Trust(ctx context.Context, entry statement.Entry) (trust validation.Trust, err error) {
	err = l.read(ctx, l.caller, func(v view) error {
		trust = signature.TrustOf(v.Graph, entry, v.Now)
		return nil
	})
	return trust, err
}

func (l local) EntryNamed(ctx context.Context, name string) (known NamedEntry, err error) {
	err = l.read(ctx, everyone, func(v view) error {
		known.Versions = v.Graph.SignedVersions(name)
		known.Permit, _ = v.Graph.PermitNaming(name)
		if position, ok := v.Graph.LastTrusted(name); ok {
			record, _ := readEntry(v.log, position)
			known.Last = record.entryNamed(name)
		}
		revoked := 0
		for adoption := range v.Graph.Adoptions() {
			if adoption.Name != name {
				continue
			}
			if adoption.Revoked {
				revoked++
			}
			if !slices.Contains(known.Versions, adoption.Digest) {
				known.Versions = append(known.Versions, adoption.Digest)
			}
		}
		known.Revoked = revoked > 0 && revoked == len(known.Versions)
		return nil
	})
	return known, err
}

func (l local) ListAccounts(ctx context.Context, from statement.AccountID, limit int) (accounts []graph.Account, err error) {
	err = l.read(ctx, everyone, func(v view) error {
		for _, account := range take(v.Graph.Accounts(from), limit) {
			accounts = append(accounts, account.At(v.Now))
		}
		return nil
	})
	return accounts, err
}

func (l local) ListPolicies(ctx context.Context, from statement.PolicyID, limit int) ([]graph.Policy, error) {
	return listFrom(ctx, l, (*graph.Graph).Policies, from, limit)
}

func (l local) ListRoles(ctx context.Context, from string, limit int) ([]string, error) {
	return listFrom(ctx, l, (*graph.Graph).Roles, from, limit)
}

func listFrom[ID, Node any](ctx context.Context, l local, list func(*graph.Graph, ID) iter.Seq[Node], from ID, limit int) (nodes []Node, err error) {
	err = l.read(ctx, everyone, func(v view) error {
		nodes = take(list(v.Graph, from), limit)
		return nil
	})
	return nodes, err
}

func (l local) Neighbourhood(ctx context.Context, around Around) (sub graph.Subgraph, err error) {
	err = l.read(ctx, everyone, func(v view) error {
		start, err := findNode(v.Graph, around.Node)
		if err == nil {
			sub = v.Graph.Neighbourhood(start, around.Depth, around.Limit, around.Edges...)
		}
		return err
	})
	return sub, err
}

func findNode(g *graph.Graph, name string) (graph.Node, error) {
	ids := []graph.NodeID{graph.NodeID(name), graph.RoleNode(name)}
	tickets, intents := g.TicketsEndingIn(name, 2), g.IntentsEndingIn(name, 2)
	if len(tickets) == 1 && len(intents) == 0 {
		ids = append(ids, graph.NodeID(tickets[0]))
	} else if len(tickets) == 0 && len(intents) == 1 {
		ids = append(ids, graph.NodeID(intents[0]))
	}
	for _, id := range ids {
		if node, ok := g.Node(id); ok {
			return node, nil
		}
	}
	if len(tickets)+len(intents) > 1 {
		return graph.Node{}, fault.New(ErrMalformed, "give the whole id", "more than one id ends in %q: %v %v", name, tickets, intents)
	}
	return graph.Node{}, fault.New(ErrNotFound, "`kgov account list` and `kgov ticket list` show some to start from", "there is no node %q", name)
}
