package reach

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The bounds on the work. Past one, a command reaches the workspace.
const (
	maxScripts   = 64
	maxDepth     = 200     // of statements, substitutions, functions and wrappers
	maxSteps     = 200_000 // each is about one word, or one look at the disk
	maxMatches   = 1000    // of one glob
	maxTouches   = 4096
	maxPathBytes = 4096
	bytesPerStep = 128
	// Parsing costs far more for each byte than copying does.
	bytesPerParse = 16
)

// An analysis gathers what is found while a command is read.
type analysis struct {
	// given are the variables with which the command starts.
	given      map[string]variable
	ctx        context.Context
	disk       disk
	private    filetree.Patterns
	home       string
	roots      []string
	guards     []Guard
	forSandbox bool
	// usersHome is home, unless the command is given another.
	usersHome     string
	untrusted     func() []string
	agentsProgram func(string) string

	steps, depth int
	err          error
	why          string

	records []*record
	byWords map[string]*record
	// current is the command that effects are put down to.
	current *record
	// starters are the commands that are being followed, but for the first of all.
	starters []*record
	// inFile is set from where a script file's command is met until that command ends.
	inFile bool
	// scriptOnInput is set while standard input holds the rest of a shell's script.
	scriptOnInput bool
	programs      int // how many have been started
	streams       streams
	repeating     int // how many loops are open, in any shell
	staging       staging
	// lists stands in for each line that the last command printed, and piped for each
	// line of the input. They are empty if nothing is known.
	lists, piped string
	// fallbackDir is the current command's scope's, for code that is given only a folder.
	fallbackDir string
	// movedOnto has, for each file that mv has replaced, the one that took its place.
	movedOnto map[string]string
	truncating

	scripts, loadsFirst, reads, writes  set
	removedMatches                      set
	touches                             []touch
	touched                             map[touch]bool
	parsed                              map[string]statement.Digest
	contents                            map[string][]byte
	git                                 GitUse
	repositories                        map[string]gitConfig // those that have been checked
	hooked                              set                  // the working trees that have hooks under a core.hooksPath
	secretInput, awaitsInput, usesAgent bool
}

type set map[string]bool

// A record is a simple command whose effects are still being gathered.
type record struct {
	Simple
	effects effects
	// written is set if it is in the command's own words, and not only in a script file.
	// Direct is set if the first shell runs it, with no wrapper between.
	written, direct bool
	startedBy       map[*record]bool
	// variables are the names of those that a shell or a wrapper sets for it.
	variables set
}

func newAnalysis(ctx context.Context, c Command) *analysis {
	a := &analysis{
		ctx: ctx, disk: openDisk(c.Workspace.Root), roots: c.Workspace.Roots, private: c.Private, guards: foldGuards(c.Guarded), forSandbox: c.ForSandbox,
		agentsProgram: c.AgentsProgram,
		scripts:       set{}, loadsFirst: set{}, reads: set{}, writes: set{}, removedMatches: set{}, hooked: set{},
		byWords: map[string]*record{}, touched: map[touch]bool{},
		movedOnto: map[string]string{}, truncating: truncating{lastRead: map[string]int{}, truncated: set{}},
		parsed: map[string]statement.Digest{}, contents: map[string][]byte{}, repositories: map[string]gitConfig{},
	}
	if c.Env["HOME"] != "" {
		a.home = slashed(c.Env["HOME"])
	}
	a.usersHome, a.untrusted = a.home, func() []string { return nil }
	if c.Home != "" {
		a.usersHome = slashed(c.Home)
	}
	if c.Untrusted != nil {
		a.untrusted = sync.OnceValue(c.Untrusted)
	}
	if a.disk.root == nil {
		a.widen("the workspace cannot be read")
	}
	return a
}

// widen makes the command reach the workspace.
func (a *analysis) widen(format string, args ...any) {
	if a.why == "" {
		a.why = strings.ToValidUTF8(fmt.Sprintf(format, args...), "?")
	}
}

// doubt is widen for when the effects are not known either.
func (a *analysis) doubt(format string, args ...any) {
	a.widen(format, args...)
	a.does(unknown)
}

func (a *analysis) does(e effects) { a.current.effects |= e }

// spend counts work, and reports whether to go on.
func (a *analysis) spend(steps int) bool {
	a.steps += steps
	if a.steps > maxSteps {
		a.doubt("it is too long to follow")
		return false
	}
	return a.err == nil && a.ctx.Err() == nil
}

// nested runs f one level down, unless a bound has been passed.
func (a *analysis) nested(f func()) {
	if a.depth >= maxDepth {
		a.doubt("it is nested too deeply to follow")
		return
	}
	if a.spend(1) {
		a.depth++
		f()
		a.depth--
	}
}

// record notes a simple command. One that a loop or function repeats is noted once.
func (a *analysis) record(words []word, dir string) *record {
	simple := Simple{Dir: dir}
	if a.disk.holds(dir) {
		simple.Dir = a.disk.name(dir)
	}
	for _, w := range words {
		simple.Words = append(simple.Words, w.String())
		simple.Computed = simple.Computed || !w.known()
	}
	key := fmt.Sprint(simple.Computed, dir, "\x00", strings.Join(simple.Words, "\x00"))
	a.steps += len(key) / bytesPerStep
	if a.byWords[key] == nil {
		a.byWords[key] = &record{Simple: simple, startedBy: map[*record]bool{}}
		a.records = append(a.records, a.byWords[key])
	}
	return a.byWords[key]
}

// as runs f with its effects put down to the given command.
func (a *analysis) as(words []word, dir string, f func()) {
	outer := a.current
	a.current = a.record(words, dir)
	a.current.written = a.current.written || !a.inFile
	a.current.direct = a.current.direct || !a.inFile && len(a.starters) == 0
	for _, starter := range a.starters {
		a.current.startedBy[starter] = true
	}
	a.steps += len(a.starters) / 8
	a.starters = append(a.starters, a.current)
	a.nested(f)
	a.current, a.starters = outer, a.starters[:len(a.starters)-1]
}

func (a *analysis) result() Result {
	result := Result{
		Reach: statement.ReachFiles, Why: a.why, Git: a.git,
		SecretInput: a.secretInput, AwaitsInput: a.awaitsInput, UsesAgent: a.usesAgent, Parsed: a.parsed,
		removedMatches: slices.Sorted(maps.Keys(a.removedMatches)),
	}
	for _, t := range a.touches {
		if t.how == listing || a.disk.holds(t.path) {
			result.MeetsWorkspace = true
		} else if path.IsAbs(t.path) && !t.isRepository {
			result.Outside = append(result.Outside, native(t.path))
		}
	}
	if a.why != "" {
		result.Reach = statement.ReachWorkspace
	}
	var all effects
	for _, r := range a.records {
		all |= r.effects
		r.Effects = r.effects.list()
		result.Commands = append(result.Commands, r.Simple)
	}
	result.Effects = all.list()

	for _, name := range slices.Sorted(maps.Keys(a.scripts)) {
		if a.truncated[a.disk.top+"/"+name] {
			result.Rewritten = append(result.Rewritten, name)
		}
	}
	// A path is listed once, under the most that is done with it.
	listed := set{}
	take := func(paths set) []string {
		maps.DeleteFunc(paths, func(name string, _ bool) bool { return listed[name] })
		maps.Copy(listed, paths)
		return slices.Sorted(maps.Keys(paths))
	}
	result.Scripts = take(a.scripts)
	result.LoadsFirst = take(a.loadsFirst)
	result.Reads = take(a.reads)
	result.Writes = take(a.writes)
	return result
}

// among reports whether name is in a list that is split by spaces. An item that
// starts or ends with * stands for all names that end or start with the rest.
func among(name, list string) bool {
	for item := range strings.FieldsSeq(list) {
		start, anyEnd := strings.CutSuffix(item, "*")
		end, anyStart := strings.CutPrefix(item, "*")
		if name == item || anyEnd && strings.HasPrefix(name, start) || anyStart && strings.HasSuffix(name, end) {
			return true
		}
	}
	return false
}
