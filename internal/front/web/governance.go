package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The most that a page shows of each.
const shownKeys, shownRoles, shownExpiries, shownMentions = 200, 40, 500, 200

// A directory is one page of a list in order of id.
type directory[T any] struct {
	Rows  []T
	Pager pager
}

// readDirectory starts at the id in the query, which may lack its prefix.
func readDirectory[T any, ID ~string](v visit, prefix string, list func(context.Context, ID, int) ([]T, error), idOf func(T) ID) (directory[T], error) {
	rows, err := list(v.Context(), ID(withPrefix(prefix, v.typed("from"))), pageRows+1)
	if len(rows) > pageRows {
		return directory[T]{rows[:pageRows], v.pager("from", string(idOf(rows[pageRows])))}, err
	}
	return directory[T]{rows, v.pager("from", "")}, err
}

// withPrefix returns an id in lower case, whether or not it was typed with its prefix.
func withPrefix(prefix, typed string) string {
	return prefix + strings.TrimPrefix(strings.ToLower(typed), prefix)
}

func accountID(a graph.Account) statement.AccountID { return a.ID }

type accountsView struct {
	directory[graph.Account]
	Roles     []string
	MoreRoles bool
}

func (s *Server) accounts(v visit) error {
	list, err := readDirectory(v, "acc-", s.kernel.ListAccounts, accountID)
	if err != nil {
		return err
	}
	roles, err := s.kernel.ListRoles(v.Context(), "", shownRoles+1)
	if err != nil {
		return err
	}
	accounts := accountsView{list, roles[:min(len(roles), shownRoles)], len(roles) > shownRoles}
	return s.page(v, http.StatusOK, frame{Title: "Accounts", Section: "accounts"}, view{"accounts", accounts})
}

// findMember forgives an id that was typed in the wrong case, or without its prefix.
func (s *Server) findMember(v visit, typed string) (kernel.Member, error) {
	id := statement.AccountID(withPrefix("acc-", typed))
	found, err := s.kernel.Governance(v.Context(), kernel.Selection{Accounts: []statement.AccountID{id}})
	if err != nil {
		return kernel.Member{}, err
	}
	member, ok := found.MemberLike(id)
	if !ok {
		return member, fault.New(kernel.ErrNotFound, "Accounts lists them", "there is no account %q", typed)
	}
	return member, nil
}

type keyView struct {
	graph.Key
	Revocation string
	// Token is set if the page offers to revoke it.
	Token string
}

func (s *Server) describeKey(v visit, key graph.Key) (described keyView, err error) {
	described.Key = key
	if s.shared && s.options.Signer != nil && !key.Revoked {
		described.Token = v.session.token
	}
	described.Revocation, err = present.Revocation(v.Context(), s.kernel, key)
	return described, err
}

type accountView struct {
	graph.Account
	Keys     []keyView
	MoreKeys bool
}

func (s *Server) account(v visit) error {
	member, err := s.findMember(v, v.typed("id"))
	if err != nil {
		return err
	}
	account := accountView{Account: member.Account, MoreKeys: len(member.Keys) > shownKeys}
	for _, key := range member.Keys[:min(len(member.Keys), shownKeys)] {
		described, err := s.describeKey(v, key)
		if err != nil {
			return err
		}
		account.Keys = append(account.Keys, described)
	}
	return s.pageWithRevisions(v, frame{Title: string(account.ID), Section: "accounts"}, view{"account", account}, graph.NodeID(account.ID))
}

func (s *Server) key(v visit) error {
	holder, err := s.kernel.Holder(v.Context(), statement.Fingerprint(v.typed("id")))
	if errors.Is(err, kernel.ErrInvalid) {
		return fault.New(kernel.ErrNotFound, "a key that is only proposed is on its ticket's page", "no account has the key %q", v.typed("id"))
	} else if err != nil {
		return err
	}
	key, err := s.describeKey(v, holder.Key)
	if err != nil {
		return err
	}
	return s.pageWithRevisions(v, frame{Title: "Key of " + string(key.Account), Section: "accounts"}, view{"key", key}, graph.NodeID(key.Fingerprint))
}

type roleView struct {
	directory[graph.Account]
	Name string
	// Policies name it, and MorePolicies is set if others may.
	Policies     []graph.Policy
	MorePolicies bool
}

// role shows any name that a role could have, since a policy may ask for one that nobody holds.
func (s *Server) role(v visit) (err error) {
	role := roleView{Name: strings.ToLower(v.typed("name"))}
	if err := statement.CheckRole(role.Name); err != nil {
		return err
	}
	role.directory, err = readDirectory(v, "acc-", func(ctx context.Context, from statement.AccountID, limit int) ([]graph.Account, error) {
		return s.kernel.ListHolders(ctx, kernel.Holders{Role: role.Name, From: from}, limit)
	}, accountID)
	if err != nil {
		return err
	}
	found, err := s.kernel.Find(v.Context(), role.Name, shownMentions)
	if err != nil {
		return err
	}
	role.MorePolicies = len(found.Policies) == shownMentions
	role.Policies = slices.DeleteFunc(found.Policies, func(p graph.Policy) bool { return !strings.Contains(p.Cedar, strconv.Quote(role.Name)) })
	return s.page(v, http.StatusOK, frame{Title: "Role " + role.Name, Section: "accounts"}, view{"role", role})
}

type expiringView struct {
	Rows []kernel.Expiry
	More bool
}

// expiring lists every key and role that has an end, the soonest first.
func (s *Server) expiring(v visit) error {
	const lastYear = 9999
	now := s.kernel.Now()
	rows, err := s.kernel.ListExpiries(v.Context(), now.AddDate(lastYear-now.Year(), 0, 0), shownExpiries+1)
	if err != nil {
		return err
	}
	expiring := expiringView{rows[:min(len(rows), shownExpiries)], len(rows) > shownExpiries}
	return s.page(v, http.StatusOK, frame{Title: "Keys and roles that expire", Section: "accounts"}, view{"expiring", expiring})
}
