package graph

import (
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Packs that are searched for a key which is seldom there are small.
const searchedPack, listPack, nodePack = 8 << 10, 16 << 10, 64 << 10

// PackingOf says how a compaction keeps a row. It packs history, which grows without end,
// and leaves loose what decisions read: governance, and the lists of open tickets.
func PackingOf(key string) storage.Packing {
	rows := key[:strings.IndexByte(key, '/')+1]
	switch rows {
	case ticketRows, intentRows:
		return storage.Packing{Group: rows, Bytes: nodePack}
	case ticketEndingRows, ticketMatchRows, ticketSeriesRows, intentEndingRows, seenRows:
		return storage.Packing{Group: rows, Bytes: searchedPack}
	case intentListRows:
		return storage.Packing{Group: rows, Bytes: listPack}
	case ticketListRows:
		list, _, _ := strings.Cut(key[len(rows):], separator)
		if TicketList(list).onlyGrows() {
			return storage.Packing{Group: key[:len(rows)+len(list)], Bytes: listPack}
		}
	case outgoingRows, incomingRows:
		return edgePacking(rows, key)
	}
	return storage.Packing{}
}

func (list TicketList) onlyGrows() bool {
	switch statement.TicketStatus(list) {
	case statement.Used, statement.Rejected, statement.Withdrawn, statement.Expired:
		return true
	}
	return list == AllTickets || NodeID(list).Type() == "account"
}

// edgePacking gives each kind of an account's edges its own packs, so that none spans
// the edges to its keys and roles.
func edgePacking(rows, key string) storage.Packing {
	near, rest, _ := strings.Cut(key[len(rows):], separator)
	if node := NodeID(near).Type(); node == "ticket" || node == "intent" {
		return storage.Packing{Group: rows + node, Bytes: listPack}
	}
	kind, _, _ := strings.Cut(rest, separator)
	switch EdgeType(kind) {
	case EdgeProposed, EdgeApproved, EdgeRejected, EdgeSent:
		return storage.Packing{Group: rows + near + separator + kind, Bytes: nodePack}
	}
	return storage.Packing{}
}
