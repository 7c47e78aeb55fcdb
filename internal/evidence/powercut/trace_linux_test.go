package powercut

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// straceOptions print every byte in hex, and each descriptor with its path. A call that changes
// a file and is not listed here makes the recording differ from the real files, which is tested.
var straceOptions = []string{
	"-f", "-y", "-xx", "-qq", "-s", "100000000", "-e", "signal=none",
	"-e", "trace=openat,write,pwrite64,ftruncate,fsync,fdatasync,mkdirat,linkat,unlinkat,?renameat,?renameat2,execve,exit_group",
}

// A recording is all that was done below one folder.
type recording struct {
	t     *testing.T
	top   string
	steps []step
	// now is the disk as the programs saw it.
	now     disk
	nodes   node
	calls   int
	offsets map[node]int // of the next plain write
}

// moments say how many steps had been done when a process did something that others can see.
type moments struct {
	// started is when it started another program; answered, when it first printed a result or else exited.
	started, answered, exited int
}

// newRecording starts from files that are durable.
func newRecording(t *testing.T, top string) *recording {
	r := &recording{t: t, top: top, now: newDisk(), offsets: map[node]int{}}
	files := readTree(t, top)
	for _, path := range files.paths() {
		n := r.create(filepath.Join(top, path), files[path] == nil)
		if len(files[path]) > 0 {
			r.write(n, 0, files[path])
		}
	}
	for n := range r.nodes + 1 {
		r.add(step{kind: sync, node: n})
	}
	return r
}

func (r *recording) add(s step) {
	s.call = r.calls
	r.steps = append(r.steps, s)
	r.now.apply(s)
}

// find returns the node at a path, if there is one below the top.
func (r *recording) find(path string) (n node, found bool) {
	rest, found := strings.CutPrefix(path+"/", r.top+"/")
	for name := range strings.FieldsFuncSeq(rest, func(c rune) bool { return c == '/' }) {
		if found {
			n, found = r.now.folders[n][name]
		}
	}
	return n, found
}

func (r *recording) create(path string, folder bool) node {
	r.nodes++
	if folder {
		r.now.folders[r.nodes] = map[string]node{}
	}
	r.rename("", path, r.nodes)
	return r.nodes
}

// rename passes over paths outside the top.
func (r *recording) rename(from, to string, named node) {
	fromFolder, fromName := filepath.Split(from)
	toFolder, toName := filepath.Split(to)
	require.True(r.t, from == "" || to == "" || fromFolder == toFolder, "a rename between folders: %s, %s", from, to)
	if folder, inside := r.find(max(fromFolder, toFolder)); inside {
		r.add(step{kind: rename, node: folder, from: fromName, to: toName, named: named})
	}
}

// write makes a step of each sector, as the system's cache then holds it.
func (r *recording) write(n node, offset int, data []byte) {
	file, end := r.now.file(n), offset+len(data)
	if end > file.size {
		r.add(step{kind: resize, node: n, offset: end})
	}
	file.extend(end + sector)
	copy(file.data[offset:], data)
	for start := offset - offset%sector; start < end; start += sector {
		r.add(step{kind: writeSector, node: n, offset: start, data: bytes.Clone(file.data[start:][:sector])})
	}
}

var (
	tracedLine  = regexp.MustCompile(`^(\d+) +(?:<\.\.\. \w+ resumed>)?`)
	finished    = regexp.MustCompile(`^\) += (\d+)`)
	temporaries = regexp.MustCompile(`-\d+\.tmp$`)
)

// A call is a system call that succeeded. Texts are its strings and the paths of its descriptors.
type call struct {
	name        string
	args, texts []string
	result      int
}

func parseCall(t *testing.T, text string) (c call, succeeded bool) {
	name, rest, _ := strings.Cut(text, "(")
	end := strings.LastIndex(rest, ")")
	result := finished.FindStringSubmatch(rest[max(end, 0):])
	if result == nil {
		return c, false
	}
	c = call{name: name, args: strings.Split(rest[:end], ", ")}
	c.result, _ = strconv.Atoi(result[1])
	for _, arg := range c.args {
		_, quoted, _ := strings.Cut(strings.Replace(arg, "<", `"`, 1), `"`)
		decoded, _ := hex.DecodeString(strings.ReplaceAll(strings.TrimRight(quoted, `">`), `\x`, ""))
		c.texts = append(c.texts, string(decoded))
	}
	require.NotContains(t, text, `"...`, "strace cut a string short")
	return c, true
}

// path joins a folder's descriptor and the name that follows it.
func (c call) path(at int) string {
	if filepath.IsAbs(c.texts[at+1]) {
		return c.texts[at+1]
	}
	return filepath.Join(c.texts[at], c.texts[at+1])
}

func (c call) number(at int) int {
	n, _ := strconv.Atoi(c.args[at])
	return n
}

// read adds one process's trace. A change counts from when its call returns, and a moment from
// when its call begins, which is the order that is hardest on the program.
func (r *recording) read(trace string) moments {
	var starts, answers, exits []int
	unfinished, syncing := map[string]string{}, map[string]int{}
	for line := range strings.Lines(trace) {
		start := tracedLine.FindStringSubmatch(line)
		require.NotNil(r.t, start, "%.200s", line)
		thread, text := start[1], strings.TrimSpace(line[len(start[0]):])
		switch {
		case strings.HasPrefix(text, "execve("):
			starts = append(starts, len(r.steps))
		case strings.HasPrefix(text, "write(1<"):
			answers = append(answers, len(r.steps))
		case strings.HasPrefix(text, "exit_group("):
			exits = append(exits, len(r.steps))
		case strings.HasPrefix(text, "fsync("), strings.HasPrefix(text, "fdatasync("):
			syncing[thread] = len(r.steps)
		}
		text, more := strings.CutSuffix(unfinished[thread]+text, " <unfinished ...>")
		delete(unfinished, thread)
		if more {
			unfinished[thread] = text
		} else if c, succeeded := parseCall(r.t, text); succeeded {
			r.calls++
			r.follow(c, syncing[thread])
		}
	}
	require.NotEmpty(r.t, exits)
	exited := slices.Max(exits)
	// The first program to start is kgov itself.
	return moments{slices.Min(append(starts[1:], exited)), slices.Min(append(answers, exited)), exited}
}

// follow does to the recording what a call did to the disk. A sync began after so many steps.
func (r *recording) follow(c call, began int) {
	file, inside := r.find(c.texts[0])
	switch c.name {
	case "openat":
		r.open(c.path(0), c.args[2])
	case "mkdirat":
		r.create(c.path(0), true)
	case "unlinkat":
		r.rename(c.path(0), "", 0)
	case "linkat":
		named, _ := r.find(c.path(0))
		r.rename("", c.path(2), named)
	case "renameat", "renameat2":
		named, _ := r.find(c.path(0))
		r.rename(c.path(0), c.path(2), named)
	}
	if !inside {
		return
	}
	switch c.name {
	case "write":
		r.write(file, r.offsets[file], []byte(c.texts[1][:c.result]))
		r.offsets[file] += c.result
	case "pwrite64":
		r.write(file, c.number(3), []byte(c.texts[1][:c.result]))
	case "ftruncate":
		r.add(step{kind: resize, node: file, offset: c.number(1)})
	case "fsync", "fdatasync":
		require.False(r.t, slices.ContainsFunc(r.steps[began:], func(s step) bool { return s.node == file }), "%s changed during its sync", c.texts[0])
		name := temporaries.ReplaceAllString(filepath.Base(c.texts[0]), ".tmp")
		if r.now.folders[file] != nil {
			name = "the folder " + name
		}
		r.add(step{kind: sync, node: file, about: c.name + " of " + name})
	}
}

func (r *recording) open(path, flags string) {
	file, exists := r.find(path)
	switch {
	case !exists && strings.Contains(flags, "O_CREAT"):
		r.create(path, false)
	case exists && strings.Contains(flags, "O_TRUNC"):
		r.add(step{kind: resize, node: file})
		r.offsets[file] = 0
	}
}
