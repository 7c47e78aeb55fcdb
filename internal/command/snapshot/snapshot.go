// Package snapshot makes the private copy in which a command runs, and empties it
// afterwards. Call [Make], [Copy.Prepare], and then [Copy.Finish] or [Copy.Discard].
package snapshot

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Copy is a tree, written into a folder that only this user can enter.
type Copy struct {
	// Root is the folder's real path.
	Root string

	run *runFolder
	// identity tells the folder from another that has taken its name.
	identity fs.FileInfo
	items    map[string]filetree.Item // by path from the root
	finished bool
	// saved are the workspace's files whose old bytes Finish has kept.
	saved    []string
	waysBack []WayBack

	// Prepare sets the rest.
	workspace string
	outputs   []output
	noted     map[string]note
	// modified has the times of the outputs that the copy holds already.
	modified map[string]time.Time
}

// Make writes a tree into a new folder under parent, unless too much is kept there.
// A requester may have forged what the source holds, so it accepts only what a portable
// tree could have. That includes an absolute link, such as a .venv's to the system's Python.
func Make(ctx context.Context, parent string, source filetree.Source, root statement.Digest) (*Copy, error) {
	p := plan{ctx: ctx, source: source}
	if err := p.addFolder("", 0, root); err != nil {
		return nil, err
	}
	c, err := newCopy(ctx, parent)
	if err != nil {
		return nil, err
	}
	err = c.write(&p)
	if err == nil {
		err = c.checkLinks(&p)
	}
	if err != nil {
		c.Discard()
		return nil, err
	}
	return c, nil
}

func newCopy(ctx context.Context, parent string) (*Copy, error) {
	run, err := beginRun(ctx, parent)
	if err != nil {
		return nil, err
	}
	c := &Copy{Root: run.path(copyName), run: run, items: map[string]filetree.Item{}}
	if err := os.Mkdir(c.Root, 0o700); err != nil {
		run.end()
		return nil, err
	}
	return c, nil
}

// write never replaces a name, and makes the links last. So nothing is written
// through a link, even where two names in a listing are one to the file system.
func (c *Copy) write(p *plan) error {
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	c.identity, err = root.Stat(".")
	if err != nil {
		return err
	}
	for _, step := range append(p.steps, p.links...) {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		name := filepath.FromSlash(step.path)
		switch step.Kind {
		case filetree.Folder:
			err = root.Mkdir(name, modeOf(step.Item))
		case filetree.Link:
			err = root.Symlink(filepath.FromSlash(step.Target), name)
		default:
			err = writeFile(root, p, step)
		}
		if err != nil {
			return fault.Wrapf(err, "writing %q into the snapshot", step.path)
		}
		c.items[step.path] = step.Item
	}
	return nil
}

func writeFile(root *os.Root, p *plan, file step) error {
	content, err := p.read(file.Digest)
	if err != nil {
		return err
	}
	// The approver was shown the file by its size and kind.
	if int64(len(content)) != file.Size || filetree.IsText(content) != (file.Kind == filetree.Text) {
		return forged("it is not of the size and kind that its folder lists")
	}
	out, err := root.OpenFile(filepath.FromSlash(file.path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, modeOf(file.Item))
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	return fault.Combine(err, out.Close())
}

func modeOf(file filetree.Item) fs.FileMode {
	if file.Runnable || file.Kind == filetree.Folder {
		return 0o755
	}
	return 0o644
}

// checkLinks follows the links where they lie, since one can climb out by way of another.
func (c *Copy) checkLinks(p *plan) error {
	router := tree.NewRouter(c.Root)
	for _, link := range p.links {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		route, err := router.Follow(link.path)
		if err != nil {
			return err
		}
		if route.Climbs || route.Returns {
			return forged("the link %q climbs out of the snapshot", link.path)
		}
	}
	return nil
}

// Discard removes the folder and all in it. After Finish, it does nothing.
func (c *Copy) Discard() {
	if !c.finished {
		c.finished = true
		_ = atomicfile.RemoveAll(c.Root) // what is still there is another user's, and counts as kept
		c.run.end()
	}
}
