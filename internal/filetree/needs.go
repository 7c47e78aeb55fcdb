package filetree

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Need is a stored file that an approver must be able to read.
type Need struct {
	Digest statement.Digest
	// Least and Most bound its size. For a file in a listing, both are what that says.
	Least, Most int64
}

// Check refuses a stored file whose size is not what the request says, or may be.
func (n Need) Check(size int64) error {
	switch {
	case n.Least <= size && size <= n.Most:
		return nil
	case n.Least == n.Most:
		return fault.New(statement.ErrMalformed, "reject the ticket: kgov did not make it", "a listing says that the stored file %.12s has %d bytes, and it has %d", n.Digest, n.Most, size)
	}
	return fault.New(statement.ErrMalformed, "make it smaller, and ask again", "the script, input or attachment %.12s has %d bytes; the limit is %d", n.Digest, size, n.Most)
}

// Needs are all that the approvers of one subject need.
type Needs struct {
	// Whole are needed whatever their size: listings, scripts, inputs, attachments,
	// and the files of a snapshot.
	Whole []Need
	// Shown are the other text files to read, as many as the budget allows.
	Shown []Need
	// Partial is set if a listing is missing. More may be needed once it is there,
	// and other files may take the place of those in Shown.
	Partial bool
}

// NeedsOf works out what the approvers of a subject need. It reads the subject's
// listings from source, and those of the base, which its changes are shown against,
// from baseSource. Where one of the base's is missing, all below it has changed.
//
// It trusts neither the subject nor any listing. With an error, it also returns
// the needs that it had found by then.
func NeedsOf(subject statement.Subject, source Source, base statement.Digest, baseSource Source) (Needs, error) {
	w := needsWalk{source: source, baseSource: baseSource, listed: map[Need]bool{}, walked: map[folderPair]extent{}}
	for _, need := range NamedBy(subject) {
		w.add(&w.Whole, need)
	}
	if subject.Request == nil || subject.Request.Command == nil || subject.Request.Command.Bound == nil {
		return w.Needs, nil
	}
	command := subject.Request.Command
	w.snapshot = command.Entry.Run == statement.RunSnapshot
	w.everyFile = w.snapshot || !command.Bound.Whole
	root := folderPair{old: Empty, next: command.Bound.Tree}
	if !w.everyFile {
		root.old, root.pins = cmp.Or(base, Empty), pinnedPaths(command.AllPins())
	}
	_, err := w.folder(root, 0)
	w.Shown = withinBudget(w.Shown)
	return w.Needs, err
}

// NamedBy returns the needs whose digests are in the subject itself.
func NamedBy(subject statement.Subject) (needs []Need) {
	if subject.Proposal != nil {
		for _, digest := range subject.Proposal.Stored {
			needs = append(needs, Need{Digest: digest, Most: MaxStoredBytes})
		}
		return needs
	}
	if notes := subject.Request.Notes; notes != nil {
		for _, attachment := range notes.Attachments {
			needs = append(needs, Need{Digest: attachment.SHA256, Most: MaxStreamBytes})
		}
		if notes.Attributes != "" {
			needs = append(needs, Need{Digest: notes.Attributes, Most: int64(MaxAttributesBytes)})
		}
	}
	if command := subject.Request.Command; command != nil && command.Bound != nil {
		scripts := slices.Sorted(slices.Values(command.Scripts))
		for _, pin := range command.AllPins() {
			if _, script := slices.BinarySearch(scripts, pin.Path); script && isOneFile(pin) {
				needs = append(needs, Need{Digest: pin.SHA256, Most: MaxShownBytes})
			}
		}
	}
	for _, input := range subject.Request.AllInputs() {
		switch input.Kind {
		case statement.InputStream:
			needs = append(needs, Need{Digest: input.SHA256, Most: MaxStreamBytes})
		case statement.InputState:
			needs = append(needs, Need{Digest: input.SHA256, Most: MaxStoredBytes})
		}
	}
	return needs
}

func isOneFile(pin statement.Pin) bool { return pin.SHA256 != "" && pin.Files == 0 }

// A pathSet holds paths by their parts.
type pathSet struct {
	below map[string]*pathSet
}

// pinnedPaths returns where the individually pinned files are, or nil if there are none.
func pinnedPaths(pins []statement.Pin) *pathSet {
	root := new(pathSet)
	for _, pin := range pins {
		if isOneFile(pin) {
			root.add(pin.Path)
			root.add(cmp.Or(pin.Link, pin.Path))
		}
	}
	if root.below == nil {
		return nil
	}
	return root
}

func (set *pathSet) add(path string) {
	for _, part := range strings.SplitN(path, "/", MaxDepth+2) {
		if set.below == nil {
			set.below = map[string]*pathSet{}
		}
		set.below[part] = cmp.Or(set.below[part], new(pathSet))
		set = set.below[part]
	}
}

func (set *pathSet) under(name string) *pathSet {
	if set == nil {
		return nil
	}
	return set.below[name]
}

// A folderPair is a folder and its base, with all else that decides what is needed of it.
type folderPair struct {
	old, next  statement.Digest
	pins       *pathSet
	dependency bool
}

// An extent is how much a walk has met, counting a folder each time that it is named.
type extent struct {
	items, bytes int64
	height       int
}

// maxListingBytes bounds the listings that one walk reads: two trees of the largest size.
const maxListingBytes = 2 * MaxItems * 128

type needsWalk struct {
	Needs
	source, baseSource  Source
	snapshot, everyFile bool

	listed map[Need]bool
	// walked spares a second reading, so a few listings that name each other cost little.
	walked       map[folderPair]extent
	total        extent
	listingBytes int
}

func (w *needsWalk) add(list *[]Need, need Need) {
	if need.Digest != Empty && !w.listed[need] {
		w.listed[need] = true
		*list = append(*list, need)
	}
}

// folder adds the needs of one folder, and returns how many levels it has.
func (w *needsWalk) folder(pair folderPair, depth int) (height int, err error) {
	if pair.next == Empty || pair.old == pair.next && pair.pins == nil {
		return 0, nil
	}
	if known, ok := w.walked[pair]; ok {
		w.total.items += known.items
		w.total.bytes += known.bytes
		return known.height, w.checkLimits(depth + known.height - 1)
	}
	w.add(&w.Whole, Need{Digest: pair.next, Most: MaxStoredBytes})
	items, err := w.list(w.source, pair.next)
	if errors.Is(err, ErrMissing) {
		w.Partial = true
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	oldItems, err := w.list(w.baseSource, pair.old)
	if err != nil && !errors.Is(err, ErrMissing) {
		return 0, err
	}
	start := w.total
	w.total.items += int64(len(items))
	for _, item := range items {
		if err := w.checkLimits(depth); err != nil {
			return 0, err
		}
		below, err := w.item(pair, named(oldItems, item.Name), item, depth)
		if err != nil {
			return 0, err
		}
		height = max(height, below)
	}
	w.walked[pair] = extent{w.total.items - start.items, w.total.bytes - start.bytes, height + 1}
	return height + 1, w.checkLimits(depth)
}

func (w *needsWalk) item(in folderPair, old, item Item, depth int) (height int, err error) {
	pins, dependency := in.pins.under(item.Name), in.dependency || Dependency(item.Name)
	need := Need{item.Digest, item.Size, item.Size}
	switch {
	case item.Kind == Folder:
		return w.folder(folderPair{old.asFolder(), item.Digest, pins, dependency}, depth+1)
	case w.snapshot && (item.Kind == Text || item.Kind == Binary):
		if item.Size > MaxStoredBytes {
			return 0, fault.New(statement.ErrMalformed, smallerSnapshot, "the snapshot's file %.200q has %d bytes; the limit is %d", item.Name, item.Size, MaxStoredBytes)
		}
		w.total.bytes += item.Size
		w.add(&w.Whole, need)
	case item.Kind == Text && item.Size <= MaxShownBytes && (w.everyFile || pins != nil || old != item && !dependency):
		w.add(&w.Shown, need)
	}
	return 0, nil
}

func named(items []Item, name string) Item {
	i, found := slices.BinarySearchFunc(items, name, func(item Item, name string) int { return strings.Compare(item.Name, name) })
	if !found {
		return Item{}
	}
	return items[i]
}

func (w *needsWalk) list(source Source, folder statement.Digest) ([]Item, error) {
	return Source(func(digest statement.Digest) ([]byte, error) {
		listing, err := source(digest)
		w.listingBytes += len(listing)
		return listing, err
	}).List(folder)
}

const smallerSnapshot = "list only what the command needs under files or inputs, or run it in place"

func (w *needsWalk) checkLimits(depth int) error {
	switch {
	case w.snapshot && (w.total.items > MaxSnapshotItems || w.total.bytes > MaxSnapshotBytes):
		return fault.New(statement.ErrMalformed, smallerSnapshot, "the snapshot has more than %d items or %d bytes", MaxSnapshotItems, MaxSnapshotBytes)
	case depth > MaxDepth || w.total.items > MaxItems || w.listingBytes > maxListingBytes:
		return fault.New(statement.ErrMalformed, "an admin can add its largest folders to the setting volatile", "the tree has more than %d items, or is more than %d deep", MaxItems, MaxDepth)
	}
	return nil
}

// withinBudget keeps the smallest files. Ties go by digest, so all who ask get the same.
func withinBudget(files []Need) []Need {
	slices.SortFunc(files, func(a, b Need) int { return cmp.Or(cmp.Compare(a.Most, b.Most), cmp.Compare(a.Digest, b.Digest)) })
	var spent int64
	for i, file := range files {
		spent += file.Most
		if spent > MaxChangedBytes {
			return files[:i]
		}
	}
	return files
}

// A DigestSet gathers the stored files that must be kept.
type DigestSet struct {
	files, folders map[statement.Digest]bool
}

// NewDigestSet returns an empty set.
func NewDigestSet() DigestSet {
	return DigestSet{map[statement.Digest]bool{}, map[statement.Digest]bool{}}
}

// Has reports whether a digest is in the set.
func (set DigestSet) Has(digest statement.Digest) bool {
	return set.files[digest] || set.folders[digest]
}

// AddNeeds adds what an approver needs.
func (set DigestSet) AddNeeds(needs Needs) {
	for _, need := range slices.Concat(needs.Whole, needs.Shown) {
		set.files[need.Digest] = true
	}
}

// AddBase adds all that a later ticket's changes can be shown against: the files that
// a subject names, if there is one, and all of a tree that can still be read.
func (set DigestSet) AddBase(source Source, subject *statement.Subject, tree statement.Digest) {
	if subject != nil {
		set.AddNeeds(Needs{Whole: NamedBy(*subject)})
	}
	for folders := []statement.Digest{tree}; len(folders) > 0; folders = folders[1:] {
		if set.folders[folders[0]] {
			continue
		}
		set.folders[folders[0]] = true
		items, _ := source.List(folders[0])
		for _, item := range items {
			if item.Kind == Folder {
				folders = append(folders, item.Digest)
			} else {
				set.files[item.Digest] = true
			}
		}
	}
}
