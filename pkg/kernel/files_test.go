package kernel_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

var shop = files{
	"Makefile": "ship:\n", "src/a.go": "package a", "src/deep/b.go": "package b", "docs/x.md": "# x",
	"logo.png": "\x00png", ".env": "A=1", "node_modules/p/index.js": "exports", "big.txt": strings.Repeat("b", filetree.MaxShownBytes+1),
}

func store(w *kgovtest.World, name string, contents ...string) error {
	var batch [][]byte
	for _, content := range contents {
		batch = append(batch, []byte(content))
	}
	return w.StoreFiles(w.T.Context(), kgovtest.ID(name), batch)
}

func purge(w *kgovtest.World, all bool) kernel.Purged {
	w.T.Helper()
	purged, err := w.Purge(w.T.Context(), kernel.PurgeOptions{All: all})
	require.NoError(w.T, err)
	return purged
}

func TestFilesOfEverySizeComeBackWhole(t *testing.T) {
	w, random := kgovtest.New(t), rand.NewChaCha8([32]byte{})
	wanted, before := disk{}, w.LogSize()
	for _, size := range []int{0, 1, 32<<10 - 65, 32<<10 - 64, 32<<10 - 63, 100_000, 17 << 20, 17<<20 + 1} {
		content := make([]byte, size)
		_, _ = random.Read(content)
		require.NoError(t, store(w, "bot", string(content), string(content)))
		wanted.put(string(content))
	}
	calls := 0
	for rest := append(slices.Collect(maps.Keys(wanted)), digestOf("absent")); len(rest) > 1; calls++ {
		found, err := w.ReadFiles(t.Context(), rest)
		require.NoError(t, err)
		require.NotEmpty(t, found)
		for digest, content := range found {
			require.True(t, bytes.Equal(wanted[digest], content))
		}
		rest = slices.DeleteFunc(rest, func(digest statement.Digest) bool { return found[digest] != nil })
	}
	assert.Greater(t, calls, 1, "large files come in parts")
	assert.ErrorIs(t, second(w.StoredFile(t.Context(), digestOf("absent"))), kernel.ErrNotStored)
	assert.ErrorIs(t, second(w.StoredFile(t.Context(), "abc")), kernel.ErrMalformed)
	assert.ErrorIs(t, w.StoreFiles(t.Context(), "ACC-bot", [][]byte{make([]byte, filetree.MaxStoredBytes+1)}), kernel.ErrMalformed)
	assert.Equal(t, before, w.LogSize(), "stored files are outside the log")
}

func TestWhatAnApproverNeeds(t *testing.T) {
	pin := func(path string) statement.Pin { return statement.Pin{Path: path, SHA256: digestOf(shop[path])} }
	edited := shop.with("src/deep/b.go", "package c").with("node_modules/p/index.js", "evil").with("logo.png", "\x00new").with(".env", "A=2")
	for name, c := range map[string]struct {
		base, now files
		adjust    func(*statement.Command)
		needs     []string
	}{
		"a new tree":    {now: shop, needs: []string{"Makefile", "docs/x.md", "src/a.go", "src/deep/b.go"}},
		"the same tree": {base: shop, now: shop},
		"changes":       {base: shop, now: edited, needs: []string{"src/deep/b.go"}},
		"a pinned file that has not changed": {base: shop, now: shop, needs: []string{"node_modules/p/index.js"}, adjust: func(c *statement.Command) {
			c.Pins = []statement.Pin{pin("node_modules/p/index.js"), pin("logo.png"), pin("big.txt"), pin(".env"), {Path: "gone"}}
		}},
		"a file that is pinned through a link": {base: shop, now: shop, needs: []string{"node_modules/p/index.js"}, adjust: func(c *statement.Command) {
			c.Pins = []statement.Pin{{Path: "bin/p", Link: "node_modules/p/index.js", SHA256: digestOf("exports")}}
		}},
		"a script": {base: shop, now: shop, needs: []string{"node_modules/p/index.js"}, adjust: func(c *statement.Command) {
			c.Entry.Pins, c.Scripts = []statement.Pin{{Path: "left/out.js", SHA256: digestOf("exports")}}, []string{"left/out.js"}
		}},
		"a tree of pins": {base: shop, now: shop, needs: []string{"node_modules/p/index.js"}, adjust: func(c *statement.Command) {
			c.Reach, c.Bound.Whole = statement.ReachFiles, false
		}},
		"a snapshot": {now: shop, adjust: func(c *statement.Command) { c.Entry.Run = statement.RunSnapshot },
			needs: []string{"Makefile", "big.txt", "docs/x.md", "logo.png", "node_modules/p/index.js", "src/a.go", "src/deep/b.go"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := kgovtest.New(t), disk{}
			if c.base != nil {
				d.run(w, shipping(d.tree(c.base)))
			}
			request := shipping(d.tree(c.now))
			if c.adjust != nil {
				c.adjust(request.Command)
			}
			assert.Equal(t, c.needs, c.now.among(d.supply(w, request)))
			assert.Empty(t, d.supply(w, request))
			assert.Equal(t, statement.Approved, w.Approve(w.Ask("bot", request).Ticket, "ana").Status)
		})
	}
}

func TestInputsAttachmentsAndAdoptedFilesAreNeeded(t *testing.T) {
	w, d := kgovtest.New(t, kgovtest.Setting("quorum", "2")), disk{}
	request := shipping(filetree.Empty)
	request.Notes = &statement.Notes{Attachments: []statement.Attachment{{Name: "plan", SHA256: d.put("plan")}}}
	request.Command.Bound.Inputs = []statement.Input{
		{Name: "a", Kind: statement.InputStream, SHA256: d.put("stream")}, {Name: "b", Kind: statement.InputState, SHA256: d.put("state")},
		{Name: "c", Kind: statement.InputPrivate, SHA256: d.put("private")}, {Name: "d", Kind: statement.InputTerminal},
	}
	assert.ElementsMatch(t, []statement.Digest{digestOf("plan"), digestOf("stream"), digestOf("state")}, d.supply(w, request))

	proposal := &statement.Proposal{Changes: kgovtest.Setting("use_window", "5m"), Stored: []statement.Digest{d.put("script")}}
	proposed, err := w.Send(t.Context(), key("ana"), statement.Body{Change: proposal})
	require.NoError(t, err)
	require.ErrorIs(t, second(w.Cast("ben", proposed.Ticket, statement.Approve)), kernel.ErrNotStored)
	require.NoError(t, w.Supply(t.Context(), statement.Subject{Account: "ACC-ana", Proposal: proposal}, d.read))
	assert.Equal(t, statement.Used, w.Approve(proposed.Ticket, "ben").Status)
}

func TestTheSmallestChangesComeFirstWithinTheBudget(t *testing.T) {
	w, d, contents := kgovtest.New(t), disk{}, files{"deep/down/small": "small"}
	for i := range 34 {
		contents[fmt.Sprintf("f%02d", i)] = strings.Repeat("x", filetree.MaxShownBytes-100+i)
	}
	sent := contents.among(d.supply(w, shipping(d.tree(contents))))
	assert.Equal(t, slices.Sorted(maps.Keys(contents))[:33], sent)
}

// A counter is a Service that counts the calls which ask for missing files, and which store them.
type counter struct {
	kernel.Service
	calls, commits int
}

func (c *counter) MissingFiles(ctx context.Context, subject statement.Subject, inHand ...[]byte) ([]statement.Digest, error) {
	c.calls++
	return c.Service.MissingFiles(ctx, subject, inHand...)
}

func (c *counter) StoreFiles(ctx context.Context, as statement.AccountID, contents [][]byte) error {
	c.commits++
	return c.Service.StoreFiles(ctx, as, contents)
}

func TestTheLevelsOfASmallTreeShareACommit(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	counted, request := &counter{Service: w.Service}, shipping(d.tree(shop))
	subject, root := subjectOf("bot", request), request.Command.Bound.Tree
	missing, err := w.MissingFiles(t.Context(), subject, d[root])
	require.NoError(t, err)
	assert.Len(t, missing, 3, "the root's folders")
	assert.ErrorIs(t, second(w.StoredFile(t.Context(), root)), kernel.ErrNotStored, "what is in hand is not kept")

	for range 2 {
		require.NoError(t, kernel.NewClient(counted, w.Workspace()).Supply(t.Context(), subject, d.read))
		assert.Equal(t, 1, counted.commits)
	}
	assert.Equal(t, statement.Approved, w.Approve(w.Ask("bot", request).Ticket, "ana").Status)
}

func wideTree(n int) files {
	contents := files{}
	for i := range n {
		contents[fmt.Sprintf("d%d/e%d/f%d", i%25, i%1000, i)] = fmt.Sprint("content ", i)
	}
	return contents
}

func TestATreeTakesOneRoundForEachLevelAndAChangeOnlyItsPath(t *testing.T) {
	w, d, contents := kgovtest.New(t), disk{}, wideTree(3000)
	counted, first := &counter{Service: w.Service}, shipping(d.tree(contents))
	require.NoError(t, kernel.NewClient(counted, w.Workspace()).Supply(t.Context(), subjectOf("bot", first), d.read))
	assert.Equal(t, 5, counted.calls, "three levels, the files, and an empty answer")
	d.run(w, first)
	assert.Len(t, d.supply(w, shipping(d.tree(contents.with("d7/e7/f7", "new")))), 4)
}

func TestATicketThatCannotBeReadCannotBeApproved(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	request := shipping(d.tree(shop))
	id := w.Ask("bot", request).Ticket
	_, err := w.Prepare(t.Context(), "ACC-ana", w.Show(id).VoteBody(statement.Approve, ""))
	refused(t, err, kernel.ErrRefused, "cannot be approved")
	assert.Contains(t, kernel.Hint(err), "ACC-bot can store them by asking again")
	refused(t, second(w.Cast("bot", id, statement.Approve)), kernel.ErrRefused, "only people vote")

	d.supply(w, request)
	held, before := hold(w, "ana", w.Show(id).VoteBody(statement.Approve, "")), w.LogSize()
	purge(w, true)
	refused(t, second(w.Submit(t.Context(), held)), kernel.ErrNotStored, "cannot be approved")
	assert.Empty(t, w.Show(id).Votes)
	assert.Equal(t, before, w.LogSize())

	d.supply(w, request)
	require.NoError(t, second(w.Submit(t.Context(), held)))
	purge(w, true)
	rejected, err := w.Cast("ben", id, statement.Reject)
	require.NoError(t, err)
	assert.Equal(t, statement.Rejected, rejected.Status)
}

func TestWithItsBaseGoneAllOfATreeHasChanged(t *testing.T) {
	w, d, edited := kgovtest.New(t), disk{}, shop.with("Makefile", "ship: all\n")
	d.run(w, shipping(d.tree(shop)))
	purge(w, false)
	assert.Equal(t, []string{"Makefile", "docs/x.md", "src/a.go", "src/deep/b.go"}, edited.among(d.supply(w, shipping(d.tree(edited)))))
}

func TestForgedTreesAreRefusedQuickly(t *testing.T) {
	d := disk{}
	text := func(size int64, content string) filetree.Item {
		return filetree.Item{Name: "f", Kind: filetree.Text, Size: size, Digest: d.put(content)}
	}
	nest := func(levels int, item filetree.Item, names ...string) statement.Digest {
		tree := d.listing(item)
		for range levels {
			var items []filetree.Item
			for _, name := range names {
				items = append(items, filetree.Item{Name: name, Kind: filetree.Folder, Digest: tree})
			}
			tree = d.listing(items...)
		}
		return tree
	}
	longScript := shipping(filetree.Empty)
	longScript.Command.Scripts, longScript.Command.Pins = []string{"s"}, []statement.Pin{{Path: "s", SHA256: d.put(shop["big.txt"])}}
	for cause, request := range map[string]kernel.Request{
		"more than 2000000 items":  shipping(nest(70, text(1, "x"), "a", "b")),
		"256 deep":                 shipping(nest(filetree.MaxDepth+1, text(1, "x"), "a")),
		"not a folder's listing":   shipping(d.put("rubbish")),
		"has 1 bytes, and it has":  shipping(d.listing(text(1, "more than that"))),
		"the limit is 1048576":     longScript,
		"snapshot has more than":   snapshotOf(nest(9, text(1<<20, "x"), "a", "b")),
		`snapshot's file "f" has `: snapshotOf(d.listing(text(1<<62, "x"))),
	} {
		w := kgovtest.New(t)
		require.NoError(t, w.StoreFiles(t.Context(), "ACC-bot", slices.Collect(maps.Values(d))))
		refused(t, w.Supply(t.Context(), subjectOf("bot", request), d.read), kernel.ErrMalformed, cause)
		id := w.Ask("bot", request).Ticket
		refused(t, second(w.Cast("ana", id, statement.Approve)), kernel.ErrRefused, cause)
		assert.Positive(t, purge(w, false).Files)
		require.NoError(t, second(w.Cast("ana", id, statement.Reject)))
	}
}

func TestSupplyStopsAtAFileThatHasChanged(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	subject := subjectOf("bot", shipping(d.tree(shop)))
	d[digestOf("# x")] = []byte("# y")
	assert.ErrorContains(t, w.Supply(t.Context(), subject, d.read), "changed while")
	gone := errors.New("gone")
	assert.ErrorIs(t, w.Supply(t.Context(), subject, func(statement.Digest) ([]byte, error) { return nil, gone }), gone)
}

func TestEachAccountHasItsOwnCap(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Agent("eve"), kgovtest.Setting("stored_bytes", "3100"))
	contents := files{"a": strings.Repeat("a", 1000), "b": strings.Repeat("b", 1000), "c": "c"}
	err := store(w, "bot", contents["a"], contents["b"], contents["c"])
	refused(t, err, kernel.ErrRefused, "limit of 3100")
	assert.Contains(t, kernel.Hint(err), "kgov db purge")
	assert.Empty(t, contents.storedIn(w), "all or none")

	require.NoError(t, store(w, "bot", contents["a"], contents["b"]))
	require.NoError(t, store(w, "bot", contents["a"]), "a file is charged once")
	require.ErrorIs(t, store(w, "bot", "c"), kernel.ErrRefused, "even a tiny file has its overhead")
	require.NoError(t, store(w, "eve", contents["a"], contents["b"]))
	require.ErrorIs(t, store(w, "eve", "c"), kernel.ErrRefused, "what another account has stored costs as much")

	assert.Equal(t, kernel.Purged{Files: 2, Bytes: 2000}, purge(w, false))
	require.NoError(t, store(w, "bot", "c", contents["b"]))
	require.NoError(t, store(w, "eve", "c", contents["a"]))

	w.Change(suspend("eve"))
	for _, name := range []string{"eve", "GUEST", "nobody"} {
		refused(t, store(w, name, "d"), kernel.ErrRefused, "cannot store files")
	}
}

func TestAnAgentStoresAndAsksOnlyAsItself(t *testing.T) {
	w, d := kgovtest.New(t, kgovtest.Agent("eve")), disk{}
	ctx, eve, request := t.Context(), w.As("ACC-eve"), shipping(d.tree(shop))
	bots := d.supply(w, request)
	assert.ErrorIs(t, eve.StoreFiles(ctx, "ACC-bot", [][]byte{[]byte("x")}), kernel.ErrRefused)
	assert.ErrorIs(t, second(eve.MissingFiles(ctx, subjectOf("bot", request))), kernel.ErrRefused)
	var eves []statement.Digest
	require.NoError(t, eve.Supply(ctx, subjectOf("eve", request), func(digest statement.Digest) ([]byte, error) {
		eves = append(eves, digest)
		return d.read(digest)
	}))
	assert.Equal(t, bots, eves, "it is asked for the same as if nobody had stored them")
	require.NoError(t, second(eve.StoredFile(ctx, digestOf("# x"))))
	w.Change(suspend("eve"))
	assert.ErrorIs(t, second(eve.StoredFile(ctx, digestOf("# x"))), kernel.ErrRefused)
}

// foundOn makes a world whose genesis names a first tree.
func foundOn(t *testing.T, tree statement.Digest, more ...statement.Change) *kgovtest.World {
	path := filepath.Join(workspace.Resolve(t.TempDir()), "store.db")
	founding := slices.Concat(kgovtest.Human("ana", statement.RoleAdmin), kgovtest.Agent("bot"), more)
	k, err := kernel.Create(t.Context(), path, statement.Genesis{Project: "shop", Tree: tree, Changes: founding})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, second(k.Audit(context.Background(), kernel.AuditOptions{})))
		require.NoError(t, k.Close())
	})
	return &kgovtest.World{Kernel: k, T: t, DB: path}
}

func TestTheFirstTreeIsFreeAndIsTheFirstBase(t *testing.T) {
	d, edited := disk{}, shop.with("src/a.go", "package aa")
	first := d.tree(shop)
	w := foundOn(t, first, kgovtest.Setting("stored_bytes", "3000")...)
	delete(d, digestOf("# x"))
	d[digestOf("package b")] = []byte("changed since")
	require.NoError(t, w.StoreFirstTree(t.Context(), d.read))
	assert.Equal(t, []string{"Makefile", "src/a.go"}, shop.storedIn(w))

	request := shipping(d.tree(edited))
	assert.Equal(t, []string{"src/a.go"}, edited.among(d.supply(w, request)))
	assert.Equal(t, first, w.Show(d.run(w, request)).SinceDigest)
	assert.Equal(t, 3, purge(w, false).Files)
	assert.Equal(t, []string{"Makefile", "src/a.go"}, shop.storedIn(w))
	assert.Zero(t, purge(w, true).Kept)

	require.NoError(t, kgovtest.New(t).StoreFirstTree(t.Context(), nil), "with no first tree, nothing is read")
}

func TestAPurgeKeepsOpenTicketsAndTheirBases(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	versions := files{"1": "one", "2": "two", "3": "three", "input 1": "in one", "input 2": "in two", "input 3": "in three", "same": "same", "stray": "stray"}
	version := func(n string) kernel.Request {
		request := shipping(d.tree(files{"a/changing": versions[n], "b/same": "same"}))
		request.Command.Bound.Inputs = []statement.Input{{Name: "refs", Kind: statement.InputState, SHA256: d.put(versions["input "+n])}}
		return request
	}
	d.run(w, version("1"))
	d.run(w, version("2"))
	d.ask(w, version("3"))
	require.NoError(t, store(w, "bot", "stray"))

	assert.Contains(t, w.Kgov(0, "", "db", "purge").Stderr, "kgov db compact")
	assert.Equal(t, []string{"2", "3", "input 2", "input 3", "same"}, versions.storedIn(w))
	assert.Empty(t, d.supply(w, version("3")))

	w.Advance(25 * time.Hour)
	assert.Zero(t, purge(w, false).Kept, "a ticket past its deadline needs nothing")
	require.NoError(t, store(w, "bot", "a rare phrase"))
	assert.JSONEq(t, `{"files": 1, "bytes": 13, "kept": 0}`, w.Kgov(0, "", "db", "purge", "--all", "--yes", "-f", "json").Stdout)
	w.Kgov(0, "", "db", "compact")
	file, err := os.ReadFile(w.DB)
	require.NoError(t, err)
	assert.False(t, bytes.Contains(file, []byte("a rare phrase")))
}

func TestCopiesKeepStoredFiles(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("stored_bytes", "302000"))
	contents := files{"backed up": strings.Repeat("backed up ", 10_000), "damaged": strings.Repeat("to damage ", 10_000), "later": strings.Repeat("later one ", 10_000)}
	backup := filepath.Join(w.Home, "backup.db")
	require.NoError(t, store(w, "bot", contents["backed up"]))
	require.NoError(t, w.Backup(t.Context(), backup))
	purge(w, true)
	require.NoError(t, store(w, "bot", contents["damaged"], contents["later"]))
	_, _, err := w.Compact(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"damaged", "later"}, contents.storedIn(w))

	file, err := os.ReadFile(w.DB)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(w.DB, bytes.Replace(file, []byte("to damage"), []byte("is broken"), 1), 0o600))
	assert.ErrorIs(t, second(w.StoredFile(t.Context(), digestOf(contents["damaged"]))), storage.ErrDamaged)
	assert.ErrorIs(t, w.Backup(t.Context(), backup+"2"), storage.ErrDamaged)
	require.NoError(t, second(w.Audit(t.Context(), kernel.AuditOptions{})), "an audit does not look at stored files")

	restored, err := kernel.Restore(t.Context(), w.DB, backup, kernel.AuditOptions{})
	require.NoError(t, err)
	assert.Equal(t, 2, restored.Files)
	assert.Equal(t, []string{"backed up", "later"}, contents.storedIn(w))
	require.NoError(t, store(w, "bot", contents["damaged"]))
	assert.ErrorIs(t, store(w, "bot", "more"), kernel.ErrRefused, "their holder is still charged")
}

func TestAFileThatWasSwappedInTheStoreIsNotServed(t *testing.T) {
	w := kgovtest.New(t)
	require.NoError(t, store(w, "bot", "harmful"))
	direct, err := storage.Open(w.DB)
	require.NoError(t, err)
	require.NoError(t, direct.Update(t.Context(), func(tx *storage.Tx) error {
		var holder string
		for key, value := range tx.Table(storage.Files).Scan("", "") {
			if string(value) == "harmful" {
				holder = key
			}
		}
		tx.Table(storage.Files).Put(holder, []byte("helpful"))
		return nil
	}))
	require.NoError(t, direct.Close())
	refused(t, second(w.StoredFile(t.Context(), digestOf("harmful"))), storage.ErrDamaged, "does not match its digest")
}

func BenchmarkSupply(b *testing.B) {
	d, contents := disk{}, wideTree(50_000)
	first, changed := shipping(d.tree(contents)), shipping(d.tree(contents.with("d7/e7/f7", "new")))
	b.Run("a new tree of 50000 files", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			w := kgovtest.New(b)
			b.StartTimer()
			d.supply(w, first)
		}
	})
	b.Run("asking after one has changed", func(b *testing.B) {
		w := kgovtest.New(b)
		d.run(w, first)
		d.supply(w, changed)
		for b.Loop() {
			d.supply(w, changed)
		}
	})
}
