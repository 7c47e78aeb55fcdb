package web

import (
	"context"
	"net/http"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A directory is one page of a list in order of id.
type directory[T any] struct {
	listing[T]
	From string
}

// readDirectory starts at the id in the query, which may lack its prefix.
func readDirectory[T any, ID ~string](v visit, prefix string, list func(context.Context, ID, int) ([]T, error), idOf func(T) ID) (directory[T], error) {
	d := directory[T]{From: strings.TrimSpace(v.FormValue("from"))}
	rows, err := list(v.Context(), ID(prefix+strings.TrimPrefix(strings.ToLower(d.From), prefix)), pageRows+1)
	d.Rows = rows
	if len(rows) > pageRows {
		d.Rows, d.Next = rows[:pageRows], v.linkWith("from", string(idOf(rows[pageRows])))
	}
	return d, err
}

func (s *Server) accounts(v visit) error {
	accounts, err := readDirectory(v, "acc-", s.kernel.ListAccounts, func(a graph.Account) statement.AccountID { return a.ID })
	if err != nil {
		return err
	}
	return s.page(v, http.StatusOK, frame{Title: "Accounts", Section: "accounts"}, view{"accounts", accounts})
}

// shownKeys is the most keys on an account's page.
const shownKeys = 200

type accountView struct {
	graph.Account
	Keys     []graph.Key
	MoreKeys bool
	// Token is set if the page offers to revoke keys.
	Token string
}

// findMember forgives an id that was typed in the wrong case.
func (s *Server) findMember(v visit, id statement.AccountID) (kernel.Member, error) {
	found, err := s.kernel.Governance(v.Context(), kernel.Selection{Accounts: []statement.AccountID{id}})
	if err != nil {
		return kernel.Member{}, err
	}
	member, ok := found.MemberLike(id)
	if !ok {
		return member, fault.New(kernel.ErrNotFound, "Accounts lists them", "there is no account %q", string(id))
	}
	return member, nil
}

func (s *Server) account(v visit) error {
	member, err := s.findMember(v, statement.AccountID(v.FormValue("id")))
	if err != nil {
		return err
	}
	account := accountView{Account: member.Account, Keys: member.Keys[:min(len(member.Keys), shownKeys)], MoreKeys: len(member.Keys) > shownKeys}
	if s.shared && s.options.Signer != nil {
		account.Token = v.session.token
	}
	return s.page(v, http.StatusOK, frame{Title: string(account.ID), Section: "accounts"}, view{"account", account})
}

type policiesView struct {
	directory[graph.Policy]
	Settings []graph.Setting
}

func (s *Server) policies(v visit) error {
	list, err := readDirectory(v, "pol-", s.kernel.ListPolicies, func(p graph.Policy) statement.PolicyID { return p.ID })
	if err != nil {
		return err
	}
	overview, err := s.kernel.Overview(v.Context())
	if err != nil {
		return err
	}
	policies := policiesView{list, overview.Settings.List()}
	return s.page(v, http.StatusOK, frame{Title: "Policies", Section: "policies"}, view{"policies", policies})
}

func (s *Server) policy(v visit) error {
	id := statement.PolicyID(v.FormValue("id"))
	found, err := s.kernel.Governance(v.Context(), kernel.Selection{Policies: []statement.PolicyID{id}})
	if err != nil {
		return err
	}
	policy, ok := found.PolicyLike(id)
	if !ok {
		return fault.New(kernel.ErrNotFound, "Policies lists them", "there is no policy %q", string(id))
	}
	return s.page(v, http.StatusOK, frame{Title: string(policy.ID), Section: "policies"}, view{"policy", policy})
}

// role lists the accounts that hold one.
func (s *Server) role(v visit) error {
	var holders directory[graph.Account]
	for account, err := range s.kernel.Accounts(v.Context(), "") {
		if err != nil {
			return err
		}
		if account.HasRole(v.FormValue("name")) {
			holders.Rows = append(holders.Rows, account)
		}
	}
	return s.page(v, http.StatusOK, frame{Title: "Accounts", Section: "accounts"}, view{"accounts", holders})
}

// key leads to the account that a key belongs to.
func (s *Server) key(v visit) error {
	holder, err := s.kernel.Holder(v.Context(), statement.Fingerprint(v.FormValue("id")))
	if err == nil {
		http.Redirect(v.writer, v.Request, pageOf(string(holder.Account.ID)), http.StatusSeeOther)
	}
	return err
}
