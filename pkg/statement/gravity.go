package statement

// A gravity says how much a change could matter. Tickets keep the result in their briefs,
// so the order is part of the rules.
type gravity int

const (
	detailOfEnrolment gravity = iota
	enrolment
	ordinaryRole
	lossOfStanding
	changeOfRules
	keyToAnAccount
	changeOfPower
	newAdmin
)

// Gravest returns the index of the change that an approver most needs to hear of: the
// first of the gravest kind. Enrolled says whether an account is there already.
func (s Subject) Gravest(enrolled func(AccountID) bool) (index int) {
	if s.Proposal == nil || len(s.Proposal.Changes) == 1 {
		return 0
	}
	fresh, gravest := map[AccountID]bool{}, detailOfEnrolment
	for i, change := range s.Proposal.Changes {
		if change.Op == PutAccount && !enrolled(change.Account) {
			fresh[change.Account] = true
		}
		if g := change.gravity(fresh[change.Account]); g > gravest {
			index, gravest = i, g
		}
	}
	return index
}

func (c Change) gravity(newAccount bool) gravity {
	switch {
	case c.Op == GrantRole && c.Role == RoleAdmin:
		return newAdmin
	case c.Op == GrantRole && BuiltInRole(c.Role), c.Op == UngrantRole && c.Role == RoleAdmin, c.Op == SetSetting && c.Name == "quorum":
		return changeOfPower
	case c.Op == AddKey && newAccount:
		return detailOfEnrolment
	case c.Op == AddKey:
		return keyToAnAccount
	case c.Revokes():
		return lossOfStanding
	case c.Op == GrantRole:
		return ordinaryRole
	case c.Op == PutAccount:
		return enrolment
	}
	return changeOfRules
}
