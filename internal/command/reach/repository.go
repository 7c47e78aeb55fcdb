package reach

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
)

const maxRefs = 100_000

// A repository is where git keeps its state for a working tree.
type repository struct {
	disk disk
	top  string
	// dir holds HEAD and the index. In a linked worktree, common holds the rest.
	dir, common string
	// doubt is set if git may find more here than is read.
	doubt string
	// foreign means that the workspace points to a folder outside that does not point
	// back. Anyone in the workspace could have chosen it, so none of it is shown.
	foreign bool
	// key is that of its fingerprints.
	key     []byte
	private *filetree.Matcher
}

// findRepository looks for a repository as git does, from a real folder upwards.
func findRepository(d disk, dir string) (repository, bool) {
	d.beyond = true
	doubt := ""
	for ; ; dir = path.Dir(dir) {
		if d.exists(dir + "/.git") {
			repo := openRepository(d, dir)
			// Git passes over a .git that is not a repository.
			if repo.valid() || repo.foreign {
				if repo.doubt == "" {
					repo.doubt = doubt
				}
				return repo, true
			}
			doubt = "git may pass over a broken repository"
		}
		if d.holds(dir) && d.exists(dir+"/HEAD") && (d.exists(dir+"/objects") || d.exists(dir+"/commondir")) {
			bare := repository{disk: d, top: dir, dir: dir, common: dir, doubt: "git runs in a bare repository"}
			if bare.valid() {
				return bare, true
			}
			doubt = bare.doubt
		}
		if dir == "/" {
			return repository{}, false
		}
	}
}

func openRepository(d disk, top string) repository {
	repo := repository{disk: d, top: top, dir: top + "/.git"}
	pointer, isPointer := strings.CutPrefix(repo.line(repo.dir), "gitdir: ")
	if isPointer {
		repo.dir = join(top, pointer)
	}
	var links []string
	repo.dir, links = d.resolve(repo.dir)
	repo.common = repo.dir
	shares := d.exists(repo.dir + "/commondir")
	if shares {
		repo.common, _ = d.resolve(join(repo.dir, repo.line(repo.dir+"/commondir")))
	}

	back := path.Clean(join(repo.dir, repo.line(repo.dir+"/gitdir")))
	linked := isPointer && back == top+"/.git" && path.Dir(repo.dir) == repo.common+"/worktrees"
	if len(links) == 0 && (linked || !isPointer && !shares) {
		return repo
	}
	repo.doubt = "git keeps this repository in another place"
	repo.foreign = d.holds(top) && (!d.holds(repo.dir) || !d.holds(repo.common))
	return repo
}

// line returns a small file without its last newline, or "" if it cannot be read.
func (r repository) line(name string) string {
	content, err := r.disk.read(name, maxPathBytes)
	if err != nil {
		return ""
	}
	return strings.TrimRight(string(content), "\r\n")
}

func (r repository) valid() bool {
	head := r.line(r.dir + "/HEAD")
	return (strings.HasPrefix(head, "ref: refs/") || isObjectID(head)) && r.canSearch(r.common+"/objects") && r.canSearch(r.common+"/refs")
}

func (r repository) canSearch(name string) bool {
	return r.disk.canEnter(name) || !r.disk.holds(name) && r.disk.isFolder(name)
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

func (r repository) configFiles() []string {
	return []string{r.common + "/config", r.dir + "/config.worktree"}
}

func (r repository) config() (all gitConfig, understood bool) {
	understood = true
	for i, name := range r.configFiles() {
		content, err := r.disk.read(name, filetree.MaxShownBytes)
		config, whole := parseConfig(string(content))
		// Git may ignore the second file, so nothing in it can vouch for a remote.
		if i > 0 && slices.ContainsFunc(config, func(s setting) bool { return among(s.section, "remote branch extensions") }) {
			whole = false
		}
		all, understood = append(all, config...), understood && whole && (err == nil || missing(err))
	}
	return all, understood
}

// hooks returns the names of those that are installed. A folder that cannot be listed counts as one.
func (r repository) hooks() (names []string) {
	if r.foreign {
		return nil
	}
	real, _ := r.disk.resolve(r.common + "/hooks")
	if r.disk.holds(r.common) && !r.disk.holds(real) {
		return []string{"."}
	}
	entries, err := r.disk.list(real)
	if err != nil || real != r.common+"/hooks" {
		names = append(names, ".")
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".sample") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// refs returns every ref, loose or packed, with its id or "ref: " and another's name.
// With an error it returns those that it could read.
func (r repository) refs() (map[string]string, error) {
	refs := map[string]string{}
	packed, err := r.disk.read(r.common+"/packed-refs", filetree.MaxStoredBytes)
	if missing(err) {
		err = nil
	}
	for line := range strings.Lines(string(packed)) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		_, repeated := refs[name]
		if isObjectID(id) && strings.HasPrefix(name, "refs/") && !repeated {
			refs[name] = id
		} else if line[0] != '#' && line[0] != '^' {
			err = errors.New("packed-refs is not understood")
		}
	}
	budget := maxRefs
	err = errors.Join(err, r.looseRefs(r.common, "refs", refs, &budget))
	if r.dir != r.common {
		err = errors.Join(err, r.looseRefs(r.dir, "refs", refs, &budget))
	}
	return refs, err
}

func (r repository) looseRefs(base, folder string, refs map[string]string, budget *int) error {
	entries, err := r.disk.list(base + "/" + folder)
	*budget -= len(entries)
	if *budget < 0 || len(folder) > maxPathBytes {
		return errTooLarge
	}
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		if entry.IsDir() {
			err = errors.Join(err, r.looseRefs(base, name, refs, budget))
			continue
		}
		if strings.HasSuffix(name, ".lock") {
			continue
		}
		refs[name] = r.refText(base + "/" + name)
		if !isObjectID(refs[name]) && !strings.HasPrefix(refs[name], "ref: refs/") {
			err = fs.ErrInvalid
		}
	}
	return err
}

// refText returns a ref's value, or a fingerprint of a file that is no plain ref.
func (r repository) refText(name string) string {
	text := r.line(name)
	if isObjectID(text) || strings.HasPrefix(text, "ref: refs/") && !strings.ContainsAny(text[len("ref: "):], " \t\r\n") {
		return text
	}
	return r.fingerprint(name)
}

// ref returns the id that one ref leads to.
func (r repository) ref(name string) string {
	id := r.line(r.common + "/" + name)
	if id == "" {
		packed, _ := r.disk.read(r.common+"/packed-refs", filetree.MaxStoredBytes)
		before, _, found := strings.Cut(string(packed), " "+name+"\n")
		if found {
			id = before[strings.LastIndexByte(before, '\n')+1:]
		}
	}
	if !isObjectID(id) {
		return ""
	}
	return id
}

func (r repository) head() (branch, commit string) {
	head := r.line(r.dir + "/HEAD")
	if isObjectID(head) {
		return "", head
	}
	branch, onBranch := strings.CutPrefix(head, "ref: refs/heads/")
	if !onBranch || branch == ".invalid" || strings.Contains(branch, "..") {
		return "", ""
	}
	return branch, r.ref("refs/heads/" + branch)
}

// Head returns the branch and commit that are checked out in root, or "" for
// one that it cannot tell. They are for showing only.
func Head(root string) (branch, commit string) {
	d := openDisk(root)
	defer d.close()
	repo, found := findRepository(d, d.top)
	if !found || repo.foreign {
		return "", ""
	}
	return repo.head()
}
