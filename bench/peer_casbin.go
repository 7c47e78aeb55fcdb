package main

import (
	"errors"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
)

// casbinModel tests the resource first, which spares most role look-ups.
const casbinModel = `
[request_definition]
r = sub, obj
[policy_definition]
p = sub, obj
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.obj == p.obj && g(r.sub, p.sub)
`

// casbinEngine is the plain enforcer. The cached one would answer from earlier
// decisions, which no side may do.
func casbinEngine(w workload, questions []question) (engine, error) {
	parsed, err := model.NewModelFromString(casbinModel)
	if err != nil {
		return engine{}, err
	}
	enforcer, err := casbin.NewEnforcer(parsed)
	if err != nil {
		return engine{}, err
	}
	var policies, grants [][]string
	for role := range w.policies {
		policies = append(policies, []string{roleName(role), resourceName(resourceOf(role))})
	}
	for i := range w.accounts {
		grants = append(grants, []string{string(accountID(i)), roleName(w.roleOf(i))})
	}
	_, policiesErr := enforcer.AddPolicies(policies)
	_, grantsErr := enforcer.AddGroupingPolicies(grants)
	return engine{"Casbin", func(i int) (bool, error) {
		return enforcer.Enforce(string(questions[i].account), questions[i].resource)
	}}, errors.Join(policiesErr, grantsErr)
}
