package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

const (
	// agent may use resource-0, and has a key in every store.
	agent statement.AccountID = "ACC-0"
	// signedEntry runs `true`.
	signedEntry  = "ok"
	pinnedFolder = "pinned"
	// syncsPerCommit is bbolt's: once for the data, and once for the meta page.
	syncsPerCommit = 2
)

// A site is a registered workspace around a store, as a user would have it.
type site struct {
	*bench
	// home holds the root, the keys and any other file that a command needs.
	home, root, db string
}

// readOnlySite uses the kept store itself.
func (b *bench) readOnlySite(s shape) (*site, error) {
	db, err := b.keptStore(s)
	if err != nil {
		return nil, err
	}
	return b.newSite(func(string) (string, error) { return db, nil })
}

// writableSite uses a copy, so that the next run starts from the same store.
func (b *bench) writableSite(s shape) (*site, error) {
	kept, err := b.keptStore(s)
	if err != nil {
		return nil, err
	}
	return b.newSite(func(home string) (string, error) {
		db := filepath.Join(home, "store.db")
		return db, copyFile(db, kept)
	})
}

func (b *bench) newSite(store func(home string) (string, error)) (*site, error) {
	home, err := os.MkdirTemp(workspace.Resolve(b.scratch), "site-")
	if err != nil {
		return nil, err
	}
	s := &site{bench: b, home: home, root: filepath.Join(home, "work")}
	if s.db, err = store(home); err != nil {
		return nil, err
	}
	for _, id := range []statement.AccountID{admin, agent} {
		key, err := privateFile(id)
		if err := errors.Join(err, writeFile(s.keyFile(id), key)); err != nil {
			return nil, err
		}
	}
	place := workspace.Workspace{Root: s.root, Roots: []string{s.root}, DB: s.db}
	return s, errors.Join(os.Mkdir(s.root, 0o700), place.Register())
}

func (s *site) file(name string) string               { return filepath.Join(s.home, name) }
func (s *site) keyFile(id statement.AccountID) string { return s.file(string(id) + ".key") }

// command is kgov in the workspace, with an account's key.
func (s *site) command(as statement.AccountID, want string, args ...string) command {
	return command{program: s.kgov, args: args, dir: s.root, key: s.keyFile(as), want: want}
}

// withKernel closes the store afterwards, since an open one would keep the next
// timed command waiting for its lease to end.
func (s *site) withKernel(fn func(*kernel.Kernel) error) error {
	k, err := kernel.Find(s.root)
	if err != nil {
		return err
	}
	return errors.Join(fn(k), k.Close())
}

// writeTray writes a manifest of signed entries. The first is signedEntry, which
// pins a folder if there are to be files.
func (s *site) writeTray(entries, files int) error {
	for i := range files {
		name := filepath.Join(s.root, pinnedFolder, strconv.Itoa(i/100), strconv.Itoa(i))
		if err := writeFile(name, strings.Repeat(fmt.Sprintf("%15d\n", i), 128)); err != nil {
			return err
		}
	}
	return s.withKernel(func(k *kernel.Kernel) error {
		manifest, signer := []byte("version: 1\nentries:\n"), signerOf(admin)
		for i := range entries {
			entry := statement.Entry{Name: signedEntry, Program: "true", SignedBy: admin}
			if i > 0 {
				entry.Name = "entry-" + strconv.Itoa(i)
			}
			manifest = fmt.Appendf(manifest, "  - name: %s\n    program: \"true\"\n", entry.Name)
			if i == 0 && files > 0 {
				entry.Files = []string{pinnedFolder}
				manifest = fmt.Appendf(manifest, "    files: [%s]\n", pinnedFolder)
			}
			pinned, err := tray.Open(k).Pin(entry)
			if err != nil {
				return err
			}
			signature, err := validation.SignEntry(signer, pinned, project)
			if err != nil {
				return err
			}
			manifest = fmt.Appendf(manifest, "    signed_by: %s\n    signature: %q\n", admin, signature)
		}
		return writeFile(filepath.Join(s.root, tray.ManifestPath), string(manifest))
	})
}

// A ledger is how much a store has written.
type ledger struct{ records, commits int }

func (s *site) ledger() (l ledger, err error) {
	err = s.withKernel(func(k *kernel.Kernel) error {
		checkpoint, err := k.Checkpoint(s.ctx)
		l.records = int(checkpoint.Size)
		return err
	})
	if err == nil {
		l.commits, err = commits(s.db)
	}
	return l, err
}

// syncsSince checks that operations have each added their records to the log, and
// says what they cost in syncs.
func (s *site) syncsSince(before ledger, operations, recordsEach int) (string, error) {
	after, err := s.ledger()
	if err != nil {
		return "", err
	}
	if added := after.records - before.records; added != operations*recordsEach {
		return "", fmt.Errorf("%d operations logged %d records, not %d each", operations, added, recordsEach)
	}
	syncs := float64(syncsPerCommit*(after.commits-before.commits)) / float64(operations)
	return figure(syncs) + " syncs each", nil
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// copyFile syncs the copy, or the first timed commit would pay for that.
func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
