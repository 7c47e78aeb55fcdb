package web

import (
	"html/template"
	"net/http"
	"regexp"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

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

// settings lists the changes to them.
func (s *Server) settings(v visit) error {
	return s.pageWithRevisions(v, frame{Title: "Settings", Section: "policies"}, view{template: "settings"}, graph.SettingsNode)
}

// findPolicy is findMember for a policy, which may have been removed.
func (s *Server) findPolicy(v visit, typed string) (graph.Policy, error) {
	id := statement.PolicyID(withPrefix("pol-", typed))
	found, err := s.kernel.Governance(v.Context(), kernel.Selection{Policies: []statement.PolicyID{id}})
	if err != nil {
		return graph.Policy{}, err
	}
	policy, ok := found.PolicyLike(id)
	if !ok {
		return policy, fault.New(kernel.ErrNotFound, "Policies lists them", "there is no policy %q", typed)
	}
	return policy, nil
}

type policyView struct {
	graph.Policy
	// Past is set if the page shows the text as it was at the record At, and it has changed since.
	Past bool
	At   uint64
}

func (s *Server) policy(v visit) (err error) {
	var policy policyView
	policy.Policy, err = s.findPolicy(v, v.typed("id"))
	if err != nil {
		return err
	}
	policy.At, err = v.position("at")
	if err != nil {
		return err
	}
	if v.Form.Has("at") && policy.At < policy.Changed {
		then, err := s.kernel.ListRevisions(v.Context(), kernel.RevisionFilter{Node: graph.NodeID(policy.ID), Before: policy.At + 1}, 1)
		if err != nil {
			return err
		}
		policy.Past, policy.Cedar = true, ""
		if len(then.Items) > 0 {
			policy.Cedar = present.CedarAfter(then.Items[0])
		}
	}
	return s.pageWithRevisions(v, frame{Title: string(policy.ID), Section: "policies"}, view{"policy", policy}, graph.NodeID(policy.ID))
}

var cedarNames = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:Role::|@from\()"(?P<role>[a-z0-9_.-]+)"|Account::"(?P<id>ACC-[\w-]+)"|Command::"(?P<entry>[a-z0-9-]+)"`)
})

// cedarLine escapes a line of a policy, and links the roles, accounts and entries that it names.
func cedarLine(line string) template.HTML {
	return template.HTML(readable(string(linkMatches(cedarNames(), line)), false))
}
