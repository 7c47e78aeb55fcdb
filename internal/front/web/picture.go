package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A picture is a ticket's approval graph, laid out in one column so that it fits
// a phone: what leads to the ticket, the ticket, and what it changes.
type picture struct {
	Sources []box
	Ticket  box
	Targets []box
	// Drop is from the first source to the ticket, and Reach from the ticket to
	// the last target.
	Height, Drop, Reach int
}

// A box is a node, with the edge that joins it to the ticket.
type box struct {
	Label, Detail, Link string
	// Edge is the edge's label, and Style its class in the style sheet.
	Edge, Style string
	// Also labels a second edge: a proposer's own vote.
	Also string
	Y    int
}

const (
	// groupBoxes is the most that are drawn of one kind.
	groupBoxes = 6
	// The template draws boxes 44 high.
	rowHeight, ticketGap = 54, 18
)

func draw(ctx context.Context, store kernel.Queries, r present.Review) (p picture, failure error) {
	node := func(id graph.NodeID, edge, style string) box {
		b, err := boxOf(ctx, store, id, r.Status.Open())
		b.Edge, b.Style, failure = edge, style, fault.Combine(failure, err)
		return b
	}
	edges := func(kind graph.EdgeType) graph.Subgraph {
		sub, err := store.Neighbourhood(ctx, kernel.Around{Node: string(r.ID), Depth: 1, Limit: groupBoxes, Edges: []graph.EdgeType{kind}})
		failure = fault.Combine(failure, err)
		return sub
	}

	intents := edges(graph.EdgeOpened)
	p.Sources = group(intents.Edges, intents.Truncated, func(e graph.Edge) box {
		b, err := intentBox(ctx, store, statement.IntentID(e.From), r.Record)
		failure = fault.Combine(failure, err)
		return b
	})
	requester := len(p.Sources)
	p.Sources = append(p.Sources, node(graph.NodeID(r.Requester), "proposed", "plain"))
	for _, vote := range r.Votes {
		edge := "approved"
		if vote.Lapsed {
			edge = "lapsed"
		} else if vote.Stance == statement.Reject {
			edge = "rejected"
		}
		if vote.Account == r.Requester {
			p.Sources[requester].Also, p.Sources[requester].Style = edge, edge
		} else {
			p.Sources = append(p.Sources, node(graph.NodeID(vote.Account), edge, edge))
		}
	}
	if r.Unusable.Kind == "" {
		p.Sources = append(p.Sources, group(r.Awaiting, false, func(a statement.AccountID) box { return node(graph.NodeID(a), "can vote", "future") })...)
	}

	modified := edges(graph.EdgeModified)
	p.Targets = group(modified.Edges, modified.Truncated, func(e graph.Edge) box { return node(e.To, "modified", "plain") })
	for i, target := range p.Targets {
		if graph.NodeID(target.Label).Type() == "policy" { // as this ticket left it
			p.Targets[i].Link += fmt.Sprint("&at=", r.ClosedRecord)
		}
	}
	if r.Plan != nil {
		p.Targets = group(r.Plan.Diffs, false, func(d kernel.Diff) box { return node(d.Node, "would modify", "future") })
	}

	for i := range p.Sources {
		p.Sources[i].Y = i * rowHeight
	}
	p.Drop = len(p.Sources)*rowHeight + ticketGap
	state := present.Listed{Ticket: r.Ticket.Ticket, Unusable: r.Unusable}.State()
	p.Ticket = box{Label: "Ticket " + r.ID.Short(), Detail: state + ", " + r.Approvals.String(), Style: state, Y: p.Drop}
	p.Height = p.Drop + rowHeight
	for i := range p.Targets {
		p.Reach = p.Drop + ticketGap + (i+1)*rowHeight
		p.Targets[i].Y, p.Height = p.Reach, p.Reach+rowHeight
	}
	return p, failure
}

// group draws the first of some nodes, and one box for any others.
func group[T any](nodes []T, more bool, draw func(T) box) (boxes []box) {
	for _, node := range nodes[:min(len(nodes), groupBoxes)] {
		boxes = append(boxes, draw(node))
	}
	if more || len(nodes) > groupBoxes {
		boxes = append(boxes, box{Label: "and more", Detail: "not drawn", Edge: boxes[0].Edge, Style: boxes[0].Style})
	}
	return boxes
}

// boxOf gives a node's state only beside an open ticket. It is today's, and one that has ended is history.
func boxOf(ctx context.Context, store kernel.Queries, id graph.NodeID, withState bool) (box, error) {
	b := box{Label: string(id), Detail: id.Type()}
	alone, err := store.Neighbourhood(ctx, kernel.Around{Node: string(id)})
	if errors.Is(err, kernel.ErrNotFound) {
		b.Detail = "new " + b.Detail
		return b, nil
	}
	if err != nil {
		return b, err
	}
	node := alone.Nodes[0]
	if !withState {
		node.State = ""
	}
	if node.State != "" {
		b.Detail += ": " + node.State
	}
	if node.Type == "account" {
		b.Detail = cmp.Or(node.State, b.Detail)
	}
	b.Link = pageOf(string(id))
	return b, nil
}

// intentBox tells an intent by its words. The graph has one kind of edge for an intent
// that opened a ticket and one that found it open, and only their records tell them apart.
func intentBox(ctx context.Context, store kernel.Queries, id statement.IntentID, opening uint64) (box, error) {
	intent, err := store.Intent(ctx, id)
	b := box{Label: present.Said(intent.Said), Detail: "intent " + string(id[len(id)-8:]), Link: pageOf(string(id)), Edge: "joined", Style: "plain"}
	if intent.Record == opening {
		b.Edge = "opened"
	}
	return b, err
}
