package bind

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

// analyse reads the command, and sets its reach and effects.
func (r *resolver) analyse() (err error) {
	entry := r.command.Entry
	env := map[string]string{"HOME": os.Getenv("HOME")}
	maps.Copy(env, r.command.Carried)
	maps.Copy(env, entry.Env)
	r.analysis, err = reach.Analyse(r.ctx, reach.Command{
		Workspace: r.Workspace, Dir: r.dir, Program: r.command.Program, Args: r.command.Argv(), Env: env, Opaque: entry.Passed(), Private: r.private,
		Home: os.Getenv("HOME"), Untrusted: r.untrusted, AgentsProgram: r.agentsProgram, Guarded: r.guarded, Inherits: r.command.OwnShell,
		// A snapshot must read the same to whoever runs it.
		ForSandbox: entry.Run == statement.RunSnapshot || r.forSandbox && entry.Run != statement.RunSandbox,
	})
	r.command.Reach, r.command.Effects = r.analysis.Reach, r.analysis.Effects
	return err
}

// pinLoaded reads the command, and pins what it is found to load and to name.
func (r *resolver) pinLoaded() error {
	if err := r.analyse(); err != nil {
		return err
	}
	if err := cmp.Or(r.refuseSandboxFiles(), r.refuseUnboundPrograms()); err != nil {
		return err
	}
	entry, found := r.command.Entry, r.analysis
	for _, pattern := range entry.Inputs {
		signed := maps.Clone(r.pinned)
		pins, err := r.pinPattern(pattern, mayBeEmpty)
		if err != nil {
			return err
		}
		r.addPins(slices.DeleteFunc(pins, func(pin statement.Pin) bool { return signed[pin.Path] }), true)
	}
	// What is only copied or printed is data. A signer may leave that free to change.
	readsDecide := slices.ContainsFunc(found.Effects, func(e statement.Effect) bool { return e != statement.EffectReads && e != statement.EffectWrites })
	exact := found.Reach == statement.ReachFiles
	cover := exact || entry.Run == statement.RunSnapshot
	if err := cmp.Or(
		r.pinFound(found.Scripts, pinAs{decides: true, cover: true}),
		r.pinFound(found.LoadsFirst, pinAs{decides: true, cover: cover}),
		r.pinFound(found.Reads, pinAs{decides: readsDecide, cover: cover}),
		r.pinLinksTo(found.Writes),
		r.pinNamed(exact),
	); err != nil {
		return err
	}
	for name, digest := range found.Parsed {
		if pinned, ok := r.digests[name]; ok && pinned != digest {
			return r.changingError(filepath.Join(r.Root, name))
		}
	}
	r.listScripts()
	return r.refusePrivateCode()
}

// pinAs says how some paths are pinned.
type pinAs struct {
	decides bool
	// cover adds them to the entry's files when it is signed.
	cover bool
}

// pinFound pins paths from the root that the analysis has found.
func (r *resolver) pinFound(names []string, as pinAs) error {
	var files []pathInfo
	for _, name := range names {
		p, err := r.locate(r.Root, name)
		switch {
		case err != nil:
			return err
		case p.isDir() && !p.escapes:
			r.addFolder(p, as)
		case p.hasContent() && !p.info.Mode().IsRegular() || p.unreliable:
			r.widen(text.Word(name) + " is not a plain file")
		case p.hasContent() || p.link != "":
			files = append(files, p)
		}
	}
	return r.pinFiles(files, as)
}

func (r *resolver) pinFiles(files []pathInfo, as pinAs) error {
	pins, err := r.pinPaths(r.withoutPinned(files))
	for _, pin := range pins {
		if as.cover && pin.SHA256 != "" {
			r.coverable = append(r.coverable, pin.Path)
		}
	}
	r.addPins(pins, as.decides)
	return err
}

// addFolder notes a folder that is read. Its files are hashed only for a ticket, so
// that a command which needs none does not wait for them.
func (r *resolver) addFolder(p pathInfo, as pinAs) {
	covered := slices.ContainsFunc(r.command.Entry.Files, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return pattern == "." || strings.HasPrefix(filetree.Literal(p.name)+"/", pattern+"/")
	})
	if covered || slices.Contains(r.folders, p.name) {
		return
	}
	r.folders = append(r.folders, p.name)
	r.addPins([]statement.Pin{{Path: p.name + "/", Link: p.link}}, as.decides)
	if as.cover && as.decides {
		r.coverable = append(r.coverable, p.name)
	}
}

// pinLinksTo pins the links on the way to what is written, which choose where it lands.
func (r *resolver) pinLinksTo(written []string) error {
	for _, name := range written {
		p, err := r.locate(r.Root, name)
		if err != nil {
			return err
		}
		if p.link != "" && !r.pinned[p.name] {
			r.pinned[p.name] = true
			r.addPins([]statement.Pin{{Path: p.name, Link: p.link}}, true)
		}
	}
	return nil
}

// pinNamed pins the files that the command's words seem to name. Where the analysis
// is exact that would only make tickets stale for nothing, so just the links are kept.
func (r *resolver) pinNamed(exact bool) error {
	words := slices.Concat(slices.Sorted(maps.Values(r.command.Carried)), entryWords(r.command.Entry), r.command.Args)
	named, err := r.namedFiles(words)
	if err != nil {
		return err
	}
	// zqk loads no code, but kgov does not know which of its arguments it reads.
	if exact && !r.runsZQK() {
		named = slices.DeleteFunc(named, func(p pathInfo) bool { return p.link == "" && !p.unreliable })
	}
	return r.pinFiles(named, pinAs{cover: true})
}

func (r *resolver) runsZQK() bool {
	return slices.ContainsFunc(r.analysis.Commands, func(c reach.Simple) bool { return len(c.Words) > 0 && zqk.IsProgram(c.Words[0]) })
}

func (r *resolver) addPins(pins []statement.Pin, decides bool) {
	for _, pin := range pins {
		// All that a snapshot holds is there to be used.
		pin.Decides = decides || r.command.Entry.Run == statement.RunSnapshot
		r.command.Pins = append(r.command.Pins, pin)
	}
}

func (r *resolver) widen(why string) {
	if r.command.Reach == statement.ReachFiles {
		r.command.Reach, r.analysis.Reach, r.analysis.Why = statement.ReachWorkspace, statement.ReachWorkspace, why
	}
}

// listScripts names the pins whose whole text an approver is to read.
func (r *resolver) listScripts() {
	started := slices.Sorted(maps.Keys(r.scriptNames(r.command.Argv())))
	if name, own := strings.CutPrefix(r.command.Program, "./"); own && !r.compiled(name) {
		started = append(started, name)
	}
	for _, name := range slices.Concat(started, r.analysis.Scripts, r.analysis.LoadsFirst) {
		p := r.inspect(filepath.Join(r.Root, name))
		digest, pinned := r.digests[name]
		showable := pinned && !r.isPrivate(p) && !p.escapes && p.info != nil && p.info.Size() <= filetree.MaxShownBytes
		if !showable && slices.Contains(r.analysis.Scripts, name) {
			// The rules know of a script only by this list, or by the reach.
			r.widen(text.Word(name) + " is a script that cannot be shown")
		}
		if !showable || slices.Contains(r.command.Scripts, name) {
			continue
		}
		r.command.Scripts = append(r.command.Scripts, name)
		if !slices.ContainsFunc(r.command.AllPins(), func(pin statement.Pin) bool { return pin.Path == name }) {
			// It is one of many that share a pin.
			r.command.Pins = append(r.command.Pins, statement.Pin{Path: name, SHA256: digest, Link: p.link})
		}
	}
}

// firstScripts returns what the command surely starts by running: its own program,
// and the last of its interpreter's operands, since the others may be flags' values.
func (r *resolver) firstScripts() []string {
	names := []string{strings.TrimPrefix(r.command.Program, "./")}
	if words := scriptsOf(r.command.Program, r.command.Argv()); len(words) > 0 {
		if script, err := r.locate(r.dir, words[len(words)-1]); err == nil {
			names = append(names, script.name)
		}
	}
	return names
}

// compiled reports whether a workspace's program is one that nobody could read.
func (r *resolver) compiled(name string) bool {
	file, err := OpenInside(r.Root, filepath.Join(r.Root, name))
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, 512))
	return !bytes.HasPrefix(start, []byte("#!")) && bytes.IndexByte(start, 0) >= 0
}
