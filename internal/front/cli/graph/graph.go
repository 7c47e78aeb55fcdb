// Package graph holds the command that draws a node's neighbourhood.
package graph

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// Command builds "kgov graph".
func Command(s *session.Session) *cobra.Command {
	var depth, limit uint
	var names []string
	command := spec.New(s, spec.Spec{
		Use: "graph NODE", Short: "Show a node's edges and neighbourhood",
		Long: `NODE is an account, a policy, a key's fingerprint, a role, or a ticket's or an
intent's id or its ending. --format also takes dot and mermaid. An OPENED edge
is drawn as JOINED if its intent found the ticket open already.`,
		Example: "kgov graph 5e1c09af\nkgov graph ACC-ana --edge APPROVED\nkgov graph admin --depth 2 -f dot | dot -Tsvg > admins.svg",
		Formats: []string{"dot", "mermaid"}, Complete: []complete.Completer{complete.Nodes},
		Run: func(args []string) error {
			var kinds []graph.EdgeType
			for _, name := range names {
				kind := graph.EdgeType(strings.ToUpper(name))
				kinds = append(kinds, kind)
				if !kind.Valid() {
					return exit.Usagef("--edge must be one of %s, not %q", text.Join(graph.EdgeTypes()), name)
				}
			}
			k, err := s.Client()
			if err != nil {
				return err
			}
			sub, err := k.Neighbourhood(s.Ctx, kernel.Around{Node: args[0], Depth: int(depth), Limit: int(limit), Edges: kinds})
			if err != nil {
				return err
			}
			return s.Emit(sub, func() { drawGraph(s.Output, sub) })
		},
	})
	command.Flags().UintVar(&depth, "depth", 1, "follow edges this many `STEPS` out")
	command.Flags().UintVarP(&limit, "limit", "n", 200, "show at most `N` edges")
	command.Flags().StringSliceVar(&names, "edge", nil, "follow only edges of this `TYPE`; may be repeated")
	return command
}

// drawGraph can quote plainly: no id or state holds a quote or a backslash.
func drawGraph(o *output.Output, sub graph.Subgraph) {
	number := map[graph.NodeID]int{}
	for i, node := range sub.Nodes {
		number[node.ID] = i
	}
	switch o.Format {
	case "dot":
		o.Out.Sayf("digraph kgov {")
		o.Out.Sayf("  rankdir=LR; node [shape=box];")
		for _, node := range sub.Nodes {
			o.Out.Sayf(`  "%s" [label="%s\n%s"];`, node.ID, node.ID, nodeLabel(node))
		}
		for _, edge := range sub.Edges {
			o.Out.Sayf(`  "%s" -> "%s" [label="%s"];`, edge.From, edge.To, edgeLabel(edge))
		}
		o.Out.Sayf("}")
	case "mermaid":
		o.Out.Sayf("graph LR")
		for i, node := range sub.Nodes {
			o.Out.Sayf(`  n%d["%s<br/>%s"]`, i, node.ID, nodeLabel(node))
		}
		for _, edge := range sub.Edges {
			o.Out.Sayf("  n%d -->|%s| n%d", number[edge.From], edgeLabel(edge), number[edge.To])
		}
	default:
		rows := o.Out.Table("FROM", "EDGE", "TO", "NOTE")
		for _, edge := range sub.Edges {
			note := ""
			if edge.Vote != nil {
				note = fmt.Sprintf("record %d, key %s", edge.Vote.Record, edge.Vote.Key)
			}
			rows.Add(string(edge.From), edgeLabel(edge), string(edge.To), note)
		}
		rows.Flush()
	}
	if sub.Truncated {
		o.Err.Sayf("there are more edges: raise --limit, or narrow with --edge")
	}
}

func nodeLabel(node graph.Node) string {
	return strings.TrimSuffix(node.Type+": "+node.State, ": ")
}

func edgeLabel(edge graph.Edge) string {
	if edge.Joined() {
		return "JOINED"
	}
	return string(edge.Type)
}
