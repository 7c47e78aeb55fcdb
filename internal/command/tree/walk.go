package tree

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A scope says which of a folder's names are in the tree, beside those that are wanted.
type scope int

const (
	onlyWanted  scope = iota
	everything        // but for what is volatile
	volatileToo       // in a volatile folder that a link leads to
)

// batchSize is how many names of a large folder one goroutine takes at a time.
const batchSize = 256

// A walk is one look at the workspace.
type walk struct {
	Options
	ctx               context.Context
	fail              context.CancelCauseFunc
	scope             scope
	began             time.Time
	maxItems          int64
	volatile, private *filetree.Matcher
	// volatileAnyKind is the part of volatile that holds for more than plain files.
	volatileAnyKind *filetree.Matcher
	cache           *cache
	// settled is the time before which a stamp is old enough to cache.
	settled time.Time

	// These change only between rounds.
	router        *Router
	wanted        *want
	volatilePaths map[string]bool

	// helpers has a place for each goroutine that may be started.
	helpers              chan struct{}
	items, bytes         atomic.Int64
	filesRead, bytesRead atomic.Int64
	buffers, scratch     sync.Pool

	mutex     sync.Mutex
	listings  map[statement.Digest][]byte
	finished  map[string]finishedFolder // by prefix
	checkouts map[string]bool           // the folders that hold a .git
	links     []string                  // met in this round
}

// A finishedFolder need not be walked again in a later round.
type finishedFolder struct {
	scope scope
	total
}

// A total is a folder's digest, with the items and the bytes below it.
type total struct {
	digest       statement.Digest
	items, bytes int64
}

// A place is a folder that the walk is in.
type place struct {
	folder
	// prefix is its path from the root, with a slash at the end unless it is empty.
	prefix  string
	depth   int
	stamp   Stamp
	scope   scope
	private bool
	wanted  *want
}

// An entry is one name in a folder. It is in the tree once its item has a kind.
type entry struct {
	filetree.Item
	private bool
	// leftOut is set on a name that is in the tree only because it is wanted.
	leftOut bool
	bytes   int64
	// record is what the cache had for the name, and then what it is to have.
	record record
}

func newWalk(ctx context.Context, options Options, scope scope) *walk {
	w := &walk{
		Options: options, scope: scope, began: time.Now(), maxItems: filetree.MaxItems,
		volatile: options.Volatile.Matcher(), private: options.Private.Matcher(), cache: new(cache),
		volatileAnyKind: options.Volatile.WithoutNames().Matcher(),
		router:          NewRouter(options.Root), wanted: new(want), volatilePaths: map[string]bool{},
		// There are more than cores, since one that waits for its subfolders keeps its place.
		helpers:  make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 32)),
		listings: map[statement.Digest][]byte{}, finished: map[string]finishedFolder{}, checkouts: map[string]bool{},
	}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	w.settled = w.began.Add(-settleTime)
	w.buffers.New = func() any { return new([bufferBytes]byte) }
	w.scratch.New = func() any { return new(scratch) }
	if options.Portable {
		w.maxItems = filetree.MaxSnapshotItems
	}
	return w
}

// run walks the tree, and then again the parts of it that links have added to.
func (w *walk) run() (*Tree, error) {
	defer w.fail(nil)
	if err := w.wantNamed(); err != nil {
		return nil, err
	}
	if w.Cache != "" && w.scope == everything && !w.Portable {
		w.cache = loadCache(w.Cache, w.Root, w.Key)
	}
	for {
		root, err := w.round()
		if err != nil {
			return nil, err
		}
		again, err := w.followLinks()
		if err != nil {
			return nil, err
		}
		if !again {
			w.cache.save()
			return w.tree(root.digest), nil
		}
	}
}

func (w *walk) round() (total, error) {
	w.items.Store(0)
	w.bytes.Store(0)
	root, err := openRoot(w.Root)
	if err != nil {
		return total{}, fault.Wrapf(err, "reading the workspace %q", w.Root)
	}
	defer root.close()
	sum, err := w.list(&place{folder: root, scope: w.scope, wanted: w.wanted})
	if w.ctx.Err() != nil {
		return sum, context.Cause(w.ctx)
	}
	return sum, fault.Wrapf(err, "reading the workspace %q", w.Root)
}

// scratch is the memory that one folder needs while it is walked.
type scratch struct {
	entries []entry
	bytes   []byte
}

// list walks a folder. It returns an error only if the folder's names cannot be
// read. Anything that ends the whole walk goes to w.fail.
func (w *walk) list(p *place) (total, error) {
	s := w.scratch.Get().(*scratch)
	defer w.scratch.Put(s)
	entries, err := w.entriesOf(p, s.entries[:0])
	if err != nil {
		return total{}, err
	}
	s.entries = entries
	w.count(p.prefix, int64(len(entries)), 0)
	w.cache.recall(p.prefix, entries)

	var group sync.WaitGroup
	for batch := range slices.Chunk(entries, batchSize) {
		if len(entries) <= batchSize {
			w.visit(p, batch, &group)
			break
		}
		w.share(&group, func() { w.visit(p, batch, &group) })
	}
	group.Wait()
	if w.ctx.Err() != nil {
		return total{}, nil
	}
	s.bytes = w.cache.remember(p.prefix, entries, s.bytes[:0])
	return w.finish(p, s), nil
}

// share does a job in another goroutine if one may be started, and otherwise in this one.
func (w *walk) share(group *sync.WaitGroup, job func()) {
	select {
	case w.helpers <- struct{}{}:
		group.Go(func() {
			job()
			<-w.helpers
		})
	default:
		job()
	}
}

// entriesOf appends, in order, the names in a folder that belong in the tree.
func (w *walk) entriesOf(p *place, entries []entry) (_ []entry, err error) {
	var names []string
	if p.scope == onlyWanted {
		names = slices.Collect(maps.Keys(p.wanted.below))
	} else {
		names, err = p.names()
	}
	slices.Sort(names)
	names = slices.Compact(names) // a name can come twice from a folder that is being written
	entries = slices.Grow(entries, len(names))
	for _, name := range names {
		private := p.private || w.private.Match(p.prefix, name)
		volatile := p.scope == everything && w.volatile.Match(p.prefix, name) && (w.volatileAnyKind.Match(p.prefix, name) || p.isPlain(name) || p.isEditorLock(name))
		leftOut := volatile || w.Portable && (private || ofOneCheckout(name))
		if !leftOut || p.wanted.child(name) != nil {
			entries = append(entries, entry{Item: filetree.Item{Name: name}, private: private, leftOut: leftOut})
		}
	}
	return entries, err
}

func (p *place) isPlain(name string) bool {
	s, err := p.status(name)
	return err == nil && s.form == formFile
}

// isEditorLock reports whether a name is the link by which Emacs marks a file as being
// edited. Its target is only a text that says by whom, so nothing can be loaded through it.
func (p *place) isEditorLock(name string) bool {
	if !strings.HasPrefix(name, ".#") {
		return false
	}
	owner, err := p.target(name)
	if err != nil || !namesAProcess(owner) {
		return false
	}
	_, err = p.status(owner)
	return errors.Is(err, fs.ErrNotExist)
}

// namesAProcess reports whether a text is like USER@HOST.PID:BOOT. Any other could name a file that a command makes.
func namesAProcess(text string) bool {
	process := text[strings.LastIndex(text, ".")+1:]
	return strings.Contains(text, "@") && !strings.ContainsAny(text, `/\`) && process != "" && strings.Trim(process, "0123456789:-") == ""
}

func (w *walk) visit(p *place, entries []entry, group *sync.WaitGroup) {
	for i := range entries {
		if w.ctx.Err() != nil {
			return
		}
		e := &entries[i]
		cached := e.record
		e.record = nil
		s, err := p.status(e.Name)
		switch {
		case err != nil:
			w.unreadable(p, e, p.stamp, err)
		case s.form == formFile:
			w.visitFile(p, e, s, cached)
		case s.form == formFolder:
			stamp := s.Stamp
			w.share(group, func() { w.visitFolder(p, e, stamp) })
		case s.form == formLink:
			w.visitLink(p, e, s.Stamp)
		case !w.Portable:
			e.Kind, e.Digest = filetree.Special, statement.DigestOf([]byte(s.form))
		case s.form == formDevice || p.wanted.child(e.Name).isNamed():
			w.fail(unreadableError(p.prefix+e.Name, errors.New("it is a "+string(s.form))))
		}
	}
}

func (w *want) isNamed() bool { return w != nil && w.named }

func (w *walk) visitFolder(parent *place, e *entry, stamp Stamp) {
	p := &place{
		prefix: parent.prefix + e.Name + "/", depth: parent.depth + 1, stamp: stamp,
		scope: parent.scope, private: e.private, wanted: parent.wanted.child(e.Name),
	}
	if p.wanted != nil && p.wanted.whole {
		p.scope = volatileToo
	} else if e.leftOut {
		p.scope = onlyWanted
	}
	if p.depth > filetree.MaxDepth {
		w.fail(depthError(p.prefix))
		return
	}
	sum, err := w.totalOf(parent, p, e.Name)
	switch {
	case err == nil:
		e.Kind, e.Digest, e.Size, e.bytes = filetree.Folder, sum.digest, sum.items, sum.bytes
	case parent.conceals(e.Name):
		w.fail(concealedError(parent.prefix + e.Name))
	default:
		w.unreadable(parent, e, stamp, err)
	}
}

func (w *walk) totalOf(parent, p *place, name string) (_ total, err error) {
	w.mutex.Lock()
	earlier, found := w.finished[p.prefix]
	w.mutex.Unlock()
	if found && earlier.scope == p.scope {
		w.count(p.prefix, earlier.items, earlier.bytes)
		return earlier.total, nil
	}
	p.folder, err = parent.enter(name)
	if err != nil {
		return total{}, err
	}
	defer p.close()
	return w.list(p)
}

func (w *walk) visitLink(p *place, e *entry, stamp Stamp) {
	target, err := p.target(e.Name)
	if err == nil && target == "" {
		err = fs.ErrInvalid
	}
	if err != nil {
		w.unreadable(p, e, stamp, err)
		return
	}
	e.Kind, e.Target, e.Digest = filetree.Link, target, statement.DigestOf([]byte(target))
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.links = append(w.links, p.prefix+e.Name)
}

// unreadable binds a name by a stamp, unless it has gone since its folder was listed.
func (w *walk) unreadable(p *place, e *entry, stamp Stamp, err error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case outOfResources(err):
		w.fail(fault.Wrapf(err, "reading %q", p.prefix+e.Name))
	case w.Portable:
		w.fail(unreadableError(p.prefix+e.Name, err))
	default:
		e.Kind, e.Digest = filetree.Special, stamp.digest()
	}
}

// finish writes the listing of a folder whose entries have all been visited.
func (w *walk) finish(p *place, s *scratch) (sum total) {
	s.bytes = s.bytes[:0]
	isCheckout := false
	for i := range s.entries {
		e := &s.entries[i]
		if e.Kind == 0 {
			continue
		}
		s.bytes = filetree.AppendItem(s.bytes, e.Item)
		isCheckout = isCheckout || e.Name == ".git"
		sum.items++
		sum.bytes += e.bytes
		if e.Kind == filetree.Folder {
			sum.items += e.Size
		}
	}
	if len(s.bytes) > filetree.MaxStoredBytes {
		w.fail(listingError(p.prefix))
	}
	sum.digest = statement.DigestOf(s.bytes)
	listing := slices.Clone(s.bytes)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.listings[sum.digest] = listing
	if isCheckout {
		w.checkouts[folderName(p.prefix)] = true
	}
	w.finished[p.prefix] = finishedFolder{p.scope, sum}
	return sum
}
