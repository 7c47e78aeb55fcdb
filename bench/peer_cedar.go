package main

import (
	"errors"
	"strings"

	"github.com/cedar-policy/cedar-go"
)

// cedarEngine evaluates the same policies as kgov, as one set in memory.
func cedarEngine(w workload, questions []question) (engine, error) {
	var text strings.Builder
	for role := range w.policies {
		text.WriteString(policyText(role) + "\n")
	}
	policies, err := cedar.NewPolicySetFromBytes("bench.cedar", []byte(text.String()))
	entities := make(cedar.EntityMap, w.accounts)
	for i := range w.accounts {
		id := cedar.NewEntityUID("Account", cedar.String(accountID(i)))
		role := cedar.NewEntityUID("Role", cedar.String(roleName(w.roleOf(i))))
		entities[id] = cedar.Entity{UID: id, Parents: cedar.NewEntityUIDSet(role)}
	}
	return engine{"cedar-go, whole set", func(i int) (bool, error) {
		decision, diagnostic := cedar.Authorize(policies, entities, cedar.Request{
			Principal: cedar.NewEntityUID("Account", cedar.String(questions[i].account)),
			Action:    cedar.NewEntityUID("Action", useAction),
			Resource:  cedar.NewEntityUID("Resource", cedar.String(questions[i].resource)),
		})
		if len(diagnostic.Errors) > 0 {
			return false, errors.New(diagnostic.Errors[0].Message)
		}
		return decision == cedar.Allow, nil
	}}, err
}
