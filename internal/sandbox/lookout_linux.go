package sandbox

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/filetree"
)

const (
	// lookPause is the least time between two looks.
	lookPause = 200 * time.Millisecond
	// restFactor keeps the looks at a large workspace to a hundredth of a processor.
	restFactor = 100
	// checkoutTime is how long a look waits for git to write its index, which says what is public.
	checkoutTime = 10 * time.Second
)

// A lookout covers the private files and named pipes that come from outside while a sandbox
// runs. In the workspace, those are the ones that came while the sandbox was quiet. That
// stops accidents, and not a program that waits for a file.
type lookout struct {
	layout  *layout
	private filetree.Patterns
	changes <-chan filetree.Patterns
	record  *record
	send    func(...message)
	// processes is the sandbox's /proc.
	processes *os.File

	// searches has one for each folder that was looked at, and seen what the last look found there.
	searches map[string]*search
	seen     map[string]versions
	activity string
	// sent are the files whose covers the last look asked for.
	sent lateFiles
	// ownGit are the files of its repository that have been seen to, and root is the workspace's folder as it was at the start.
	ownGit versions
	root   fs.FileInfo
}

func (o *lookout) run(ctx context.Context) {
	o.searches, o.seen, o.sent = map[string]*search{}, map[string]versions{}, lateFiles{}
	o.ownGit = versions{}
	wanted := o.private
	for pause := lookPause; ; {
		select {
		case <-ctx.Done():
			return
		case changed, open := <-o.changes:
			if !open {
				o.send(say(doStop, "it is no longer told what is private"))
				return
			}
			wanted = changed
		case <-time.After(pause):
		}
		// The mount follows the folder, but holds and covers go by its path.
		if now, err := os.Stat(o.layout.root); err != nil || !os.SameFile(now, o.root) {
			o.send(say(doStop, "its workspace was moved or removed"))
			return
		}
		began := time.Now()
		o.cover(planOwnGit(o.layout, topGitFiles(o.layout), o.private, o.ownGit))
		if !slices.Equal(wanted, o.private) {
			o.changePrivate(ctx, wanted)
		}
		o.followMoved(ctx)
		o.lookAtWorkspace(ctx)
		for _, folder := range o.layout.asked {
			o.lookAtShown(ctx, folder)
		}
		// The first look reads every folder, and any may be held up, so the pause grows by steps.
		pause = min(max(lookPause, restFactor*time.Since(began)), 2*pause)
	}
}

func (o *lookout) search(ctx context.Context, folder string, private filetree.Patterns) (s *search, finds []find, err error) {
	s = o.searches[folder]
	if s == nil {
		s, err = newSearch(folder, "", private)
		if err != nil {
			return nil, nil, err
		}
		o.searches[folder] = s
	}
	finds, err = s.runLate(ctx)
	return s, finds, err
}

func (o *lookout) lookAtWorkspace(ctx context.Context) {
	root := o.layout.root
	if !o.quiet() {
		return
	}
	lock, err := os.Lstat(gitFolder(root) + "/index.lock")
	if err == nil && time.Since(lock.ModTime()).Abs() < checkoutTime {
		return
	}
	s, finds, err := o.search(ctx, root, o.private)
	if err != nil {
		return
	}
	before, now := o.seen[root], s.versions(finds)
	fresh := s.choose(finds, func(path string) bool { return before != nil && before.lacks(path) })
	if o.quiet() && o.coverFiles(fresh) == nil {
		o.seen[root] = now
	}
}

// changePrivate covers what has become private, whoever made it. If that fails, the next look tries again.
func (o *lookout) changePrivate(ctx context.Context, private filetree.Patterns) {
	root, before := o.layout.root, o.private
	s, err := newSearch(root, "", private)
	if err != nil {
		return
	}
	finds, err := s.runLate(ctx)
	if err != nil {
		return
	}
	earlier := o.searches[root]
	if earlier != nil {
		s.remember(slices.Concat(s.remembered, earlier.remembered))
	}
	o.private, o.searches[root] = private, s
	fresh := s.choose(finds, func(path string) bool {
		name := strings.TrimPrefix(path, root+"/")
		return private.Match(name) && !before.Match(name)
	})
	if o.coverFiles(fresh) != nil {
		o.private, o.searches[root] = before, earlier
	}
}

// followMoved covers again what was moved under its cover. That came from outside, however busy the sandbox is now.
func (o *lookout) followMoved(ctx context.Context) {
	if len(o.sent) == 0 {
		return
	}
	moved, err := o.searches[o.layout.root].moved(ctx, o.sent)
	earlier := o.sent
	o.sent = lateFiles{}
	if err != nil || o.coverFiles(moved) != nil {
		o.sent = earlier // for the next look
	}
}

// coverFiles asks for the covers of files in the workspace.
func (o *lookout) coverFiles(files lateFiles) error {
	if len(files) == 0 {
		return nil
	}
	// Other kgovs may have added to the index meanwhile, and that must not be written over.
	s, err := newSearch(o.layout.root, "", o.private)
	if err != nil {
		return err
	}
	s.remember(slices.Concat(s.remembered, o.searches[o.layout.root].remembered))
	c := planLate(o.layout, s, files)
	maps.Copy(o.sent, files)
	// Neither failure takes anything from the covers.
	_, _ = o.record.addUnmatched(c.unmatched), s.save()
	o.cover(c)
	return nil
}

// lookAtShown covers new pipes in a folder that the sandbox cannot write.
func (o *lookout) lookAtShown(ctx context.Context, folder string) {
	s, finds, err := o.search(ctx, folder, nil)
	if err != nil {
		return
	}
	before := o.seen[folder]
	o.seen[folder] = s.versions(finds)
	c := newLateCovers(o.layout)
	for _, f := range finds {
		if before.lacks(folder + "/" + f.path) {
			c.coverStray(folder + "/" + f.path)
		}
	}
	o.cover(c)
}

func (o *lookout) cover(c *covers) {
	if len(c.guards) > 0 {
		o.send(c.lateRequest())
	}
}

// quiet reports whether, since it was last asked, no process inside has started, ended or
// written to a disk. If one has, what was seen before says nothing of who made a file.
func (o *lookout) quiet() bool {
	now := activityIn(os.DirFS(pathOf(descriptor(o.processes))), writeCounter(o.layout.root))
	same := now == o.activity
	if !same {
		o.activity = now
		delete(o.seen, o.layout.root)
	}
	return same
}

// writeCounter names the line of /proc/PID/io that counts writes to a folder. The one for
// disks leaves out terminals and pipes, but not every file system adds to it.
func writeCounter(folder string) string {
	var stat unix.Statfs_t
	_ = unix.Statfs(folder, &stat)
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC:
		return "write_bytes:"
	}
	return "wchar:"
}

// activityIn lists each process with what it has written, and with the page faults of
// its children that have ended, which grow with every one.
func activityIn(processes fs.FS, counter string) string {
	const childFaults = 8 // among the fields after the name
	var all strings.Builder
	ids, _ := fs.Glob(processes, "[0-9]*")
	for _, id := range ids {
		all.WriteString(id + " ")
		stat, _ := fs.ReadFile(processes, id+"/stat")
		fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
		if len(fields) > childFaults {
			all.WriteString(fields[childFaults] + " ")
		}
		if id != "1" {
			all.WriteString(writesOf(processes, id, counter))
		}
	}
	return all.String()
}

// writesOf returns a text that changes when a process writes. One that nobody may trace hides
// its counters, so its text changes whenever one of its threads runs.
func writesOf(processes fs.FS, id, counter string) string {
	counts, _ := fs.ReadFile(processes, id+"/io")
	for line := range strings.Lines(string(counts)) {
		if strings.HasPrefix(line, counter) {
			return line
		}
	}
	stat, _ := fs.ReadFile(processes, id+"/stat") // it has the time of a thread that never pauses
	all := bytes.NewBuffer(stat)
	threads, _ := fs.Glob(processes, id+"/task/*/status")
	for _, thread := range threads {
		status, _ := fs.ReadFile(processes, thread)
		_, switches, _ := bytes.Cut(status, []byte("\nvoluntary_ctxt_switches:"))
		all.Write(switches)
	}
	return all.String()
}
