package web

import (
	"fmt"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/front/web/colour"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// shownRevisions is how many a page has. Each of a policy's comes with a diff.
const shownRevisions = 20

type revisionsView struct {
	Rows  []revisionRow
	Pager pager
}

type revisionRow struct {
	kernel.Revision
	// Policy and Diff are set on a version of a policy.
	Policy graph.NodeID
	Diff   []codeRow
}

// pageWithRevisions sends a thing's page, and then the changes that were made to it. Those
// take a while if one of them was part of a huge change set.
func (s *Server) pageWithRevisions(v visit, f frame, body view, node graph.NodeID) error {
	before, err := v.position("before")
	if err != nil {
		return err
	}
	page := s.begin(v, f, body)
	// One more is what the last diff is against.
	revisions, _, err := firstOf(s.kernel.Revisions(v.Context(), kernel.RevisionFilter{Node: node, Before: before}), shownRevisions+1)
	var history revisionsView
	var painter colour.Painter
	for i, revision := range revisions[:min(len(revisions), shownRevisions)] {
		row := revisionRow{Revision: revision}
		if node.Type() == "policy" {
			row.Policy, row.Diff = node, paint(&painter, "cedar", present.PolicyDiff(revisions, i))
		}
		history.Rows = append(history.Rows, row)
	}
	next := ""
	if len(revisions) > shownRevisions {
		next = fmt.Sprint(revisions[shownRevisions-1].Record)
	}
	history.Pager = v.pager("before", next)
	return page.end(err, view{"revisions", history})
}
