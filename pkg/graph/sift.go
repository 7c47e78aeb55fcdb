package graph

// A Sift is one part of a pass over all nodes of a kind, which decodes only some of them.
type Sift struct {
	// From is where the last part stopped, or a lower-cased id to start at.
	From string
	// Rows is how many nodes to look at.
	Rows int
	// Passes is given a node's JSON, and says whether it is worth decoding.
	Passes func(encoded []byte) bool
}

// SiftAccounts returns the accounts that pass, and where to go on; "" at the end.
func (g *Graph) SiftAccounts(s Sift) ([]Account, string) { return sift[Account](g, accountRows, s) }

// SiftKeys is SiftAccounts for keys, revoked ones included.
func (g *Graph) SiftKeys(s Sift) ([]Key, string) { return sift[Key](g, keyRows, s) }

// SiftPolicies is SiftAccounts for policies, removed ones included.
func (g *Graph) SiftPolicies(s Sift) ([]Policy, string) { return sift[Policy](g, policyRows, s) }

func sift[T any](g *Graph, prefix string, s Sift) (nodes []T, next string) {
	for key, value := range g.rows.Scan(prefix, s.From) {
		if s.Rows == 0 {
			return nodes, key
		}
		s.Rows--
		if s.Passes(value) {
			nodes = append(nodes, decode[T](value))
		}
	}
	return nodes, ""
}
