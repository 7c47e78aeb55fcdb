package graph

import (
	"encoding/binary"
	"iter"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/pkg/storage"
)

// The key of every row starts with one of these. NUL separates the parts that
// follow, and numbers are 8 bytes, big-endian.
const (
	revisionRow = "#revision" // hash chain over governance nodes
	settingsRow = "#settings"
	clockRow    = "#clock" // the admins who have asked for a reset of the log's time

	accountRows  = "a/"  // lower-cased id
	keyRows      = "k/"  // fingerprint
	materialRows = "m/"  // digest of the key material; holds the fingerprint
	roleRows     = "r/"  // name
	humanRows    = "h/"  // role, human account
	entryRows    = "e/"  // digest
	signedRows   = "es/" // entry name, digest
	trustedRows  = "et/" // entry name; holds the position of its latest trusted version

	policyRows = "p/"  // lower-cased id
	scopeRows  = "ps/" // resource, action, principal, policy; holds its digest
	namingRows = "pn/" // entry name, policy

	outgoingRows = ">/" // from, type, to
	incomingRows = "</" // to, type, from

	ticketRows       = "t/"  // id
	ticketEndingRows = "te/" // id, backwards
	ticketListRows   = "tl/" // list, inverted position; holds the id
	ticketDueRows    = "td/" // deadline, id
	ticketMatchRows  = "tm/" // match digest; holds the latest id
	ticketSeriesRows = "ts/" // series digest; holds the latest id
	lastingRows      = "tr/" // id of an open ticket that has had a lasting approval; holds its request

	intentRows       = "i/"  // id
	intentEndingRows = "ie/" // id, backwards
	intentListRows   = "il/" // inverted position, frame; holds the id
	sessionRows      = "is/" // account, name

	usageRows     = "u/"  // account
	suspendedRows = "us/" // account
	seenRows      = "v/"  // statement id, account; holds the position
	runningRows   = "w/"  // position; holds the account and ticket

	separator = "\x00"
)

// A Graph reads the nodes and edges of one transaction.
type Graph struct {
	tx     *storage.Tx
	rows   *storage.Table
	cached *generation
}

// New returns the graph of a transaction. The cache may be nil.
func New(tx *storage.Tx, cache *Cache) *Graph {
	g := &Graph{tx: tx, rows: tx.Table(storage.Graph), cached: noGeneration}
	if cache != nil {
		g.cached = cache.ofCommit.Get(tx, func() *generation {
			revision, _ := g.rows.Get(revisionRow)
			return cache.at(revision)
		})
	}
	return g
}

// A Writer changes a graph. It keeps edges and indexes in step with nodes, and
// checks nothing.
type Writer struct{ *Graph }

// Try runs fn, and undoes what it wrote if it returns an error.
func (w Writer) Try(fn func() error) error { return w.tx.Try(fn) }

func decode[T any](value []byte) (node T) {
	if err := json.Unmarshal(value, &node); err != nil {
		storage.Abort("a node cannot be read: %v", err)
	}
	return node
}

func encode[T any](node T) []byte {
	value, err := json.Marshal(node, json.Deterministic(true))
	if err != nil {
		storage.Abort("a node cannot be written: %v", err)
	}
	return value
}

func get[T any](g *Graph, key string) (node T, ok bool) {
	value, ok := g.rows.Get(key)
	if !ok {
		return node, false
	}
	return decode[T](value), true
}

// must is for a node that an index or an edge names.
func must[T any](node T, ok bool) T {
	if !ok {
		storage.Abort("an index names a node that is missing")
	}
	return node
}

func all[T any](g *Graph, prefix, from string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, value := range g.rows.Scan(prefix, from) {
			if !yield(decode[T](value)) {
				return
			}
		}
	}
}

func number(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func readNumber(b []byte) uint64 {
	if len(b) < 8 {
		storage.Abort("a number is cut short")
	}
	return binary.BigEndian.Uint64(b)
}

// newestFirst is a log position as a key that sorts backwards.
func newestFirst(position uint64) string { return number(^position) }

// startBefore is where a newest-first list resumes; zero means at the top.
func startBefore(position uint64) string {
	if position == 0 {
		return ""
	}
	return newestFirst(position - 1)
}

func backwards(s string) string {
	b := make([]byte, len(s))
	for i := range b {
		b[i] = s[len(s)-1-i]
	}
	return string(b)
}

// endingIn returns up to limit ids from an index of ids spelled backwards.
func endingIn[ID ~string](g *Graph, index, ending string, limit int) (ids []ID) {
	for rest := range g.rows.Scan(index+backwards(ending), "") {
		ids = append(ids, ID(backwards(rest)+ending))
		if len(ids) == limit {
			break
		}
	}
	return ids
}
