package kernel

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/pkg/graph"
)

// nodesPerView keeps a pass over a large graph from holding up a writer.
const nodesPerView = 2048

// sifted returns the first nodes of a kind that pass a sift and that keep wants, after any
// change that it makes. A limit of -1 takes them all.
func sifted[T any](ctx context.Context, l local, part func(*graph.Graph, graph.Sift) ([]T, string), sift graph.Sift, limit int, keep func(*T, time.Time) bool) (kept []T, err error) {
	sift.Rows = nodesPerView
	for more := true; more && err == nil && len(kept) != limit; more = sift.From != "" {
		err = l.read(ctx, everyone, func(v view) error {
			var nodes []T
			nodes, sift.From = part(v.Graph, sift)
			for _, node := range nodes {
				if len(kept) != limit && keep(&node, v.Now) {
					kept = append(kept, node)
				}
			}
			return nil
		})
	}
	return kept, err
}

// having is a sift for the nodes whose JSON has a string, as a name or as a value.
func having(word string) graph.Sift {
	quoted := []byte(`"` + word + `"`)
	return graph.Sift{Passes: func(encoded []byte) bool { return bytes.Contains(encoded, quoted) }}
}

func (l local) Find(ctx context.Context, words string, limit int) (found Found, err error) {
	if err := checkWords(words); err != nil {
		return found, err
	}
	query, limit := search.Parse(words), max(limit, 1)
	sift := graph.Sift{Passes: query.Sieve().Passes}
	err = l.read(ctx, everyone, func(v view) error {
		for role := range v.Graph.Roles("") {
			if len(found.Roles) < limit && query.Matches([]string{role}, nil) {
				found.Roles = append(found.Roles, role)
			}
		}
		ending := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(words)), "tkt-")
		if len(ending) >= search.ShortestIDPart {
			for _, id := range v.Graph.TicketsEndingIn(ending, limit) {
				stored, _ := v.Graph.Ticket(id)
				ticket, _ := l.standing(v, stored, v.past())
				found.Tickets = append(found.Tickets, ticket)
			}
		}
		return nil
	})
	if err != nil {
		return found, err
	}
	found.Accounts, err = sifted(ctx, l, (*graph.Graph).SiftAccounts, sift, limit, func(a *graph.Account, now time.Time) bool {
		*a = a.At(now)
		return query.Matches(append([]string{string(a.ID), a.Name, string(a.Kind), string(a.Status)}, a.Roles...), nil)
	})
	if err != nil {
		return found, err
	}
	found.Keys, err = sifted(ctx, l, (*graph.Graph).SiftKeys, sift, limit, func(k *graph.Key, _ time.Time) bool {
		texts := []string{string(k.Account), keyComment(k.Public)}
		if k.Revoked {
			texts = append(texts, "revoked")
		}
		return query.Matches(texts, []string{string(k.Fingerprint), k.Public})
	})
	if err != nil {
		return found, err
	}
	found.Policies, err = sifted(ctx, l, (*graph.Graph).SiftPolicies, sift, limit, func(p *graph.Policy, _ time.Time) bool {
		return query.Matches([]string{string(p.ID), p.Cedar}, nil)
	})
	return found, err
}

func (l local) ListHolders(ctx context.Context, holders Holders, limit int) ([]graph.Account, error) {
	sift := having(holders.Role)
	sift.From = strings.ToLower(string(holders.From))
	return sifted(ctx, l, (*graph.Graph).SiftAccounts, sift, max(limit, 1), func(a *graph.Account, now time.Time) bool {
		*a = a.At(now)
		return a.HasRole(holders.Role)
	})
}

func (l local) ListExpiries(ctx context.Context, by time.Time, limit int) (soonest []Expiry, err error) {
	accounts, err := sifted(ctx, l, (*graph.Graph).SiftAccounts, having("roles_until"), -1, func(a *graph.Account, now time.Time) bool {
		*a = a.At(now)
		return len(a.Until) > 0
	})
	if err != nil {
		return nil, err
	}
	for _, account := range accounts {
		for role, until := range account.Until {
			soonest = append(soonest, Expiry{At: until, Account: account.ID, Role: role})
		}
	}
	keys, err := sifted(ctx, l, (*graph.Graph).SiftKeys, having("expires"), -1, func(k *graph.Key, now time.Time) bool {
		return k.EndsBetween(now, by)
	})
	for _, key := range keys {
		soonest = append(soonest, Expiry{At: key.Expires, Account: key.Account, Key: key.Fingerprint})
	}
	soonest = slices.DeleteFunc(soonest, func(e Expiry) bool { return e.At.After(by) })
	slices.SortFunc(soonest, func(a, b Expiry) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Role, b.Role), cmp.Compare(a.Key, b.Key))
	})
	return soonest[:min(len(soonest), max(limit, 1))], err
}
