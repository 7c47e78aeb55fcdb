package toolcall

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A request is one for a call that is not a shell line, with the texts behind its inputs.
type request struct {
	kernel.Request
	contents map[statement.Digest][]byte
}

func (r request) content(digest statement.Digest) ([]byte, error) { return r.contents[digest], nil }

func (g *Gate) requestFor(ctx context.Context, call Call) (r request, err error) {
	r.Reason, r.Params = call.Reason, paramsOf(call)
	var parts []statement.Part
	var carries []Text
	unknown := []statement.Effect{statement.EffectUnknown}
	switch deed := call.Does.(type) {
	case Read:
		r.Action, r.Params["root"] = statement.ActionRead, g.Root()
		parts, err = g.fileParts(ctx, call.Dir, deed.uses())
	case Write:
		r.Action, r.Params["root"], carries = statement.ActionWrite, g.Root(), deed.Carries
		parts, err = g.fileParts(ctx, call.Dir, deed.uses())
	case Fetch:
		r.Action, r.Params["url"] = statement.ActionFetch, strings.Join(deed.URLs, " ")
		parts, err = urlParts(deed.URLs)
	case MCP:
		r.Action, r.Params["server"], r.Params["tool"], carries = statement.ActionMCP, deed.Server, deed.Tool, deed.Carries
		parts = []statement.Part{{Resource: deed.Server + "/" + deed.Tool, Effects: unknown}}
	case Other:
		r.Action, carries = statement.ActionTool, deed.Carries
		parts = []statement.Part{{Resource: call.Tool, Effects: unknown}}
		if deed.Harmless {
			parts[0].Effects = nil
		}
	}
	if err != nil {
		return r, err
	}
	if len(parts) == 0 {
		return r, fault.New(statement.ErrMalformed, "", "the call of %.100q names nothing to act on", call.Tool)
	}
	r.setParts(parts)
	err = r.setInputs(g.store.Workspace(), carries)
	return r, err
}

// setParts names the request for its first part. A part can be forbidden only if it is
// listed, so Check refuses a request with more than that can hold.
func (r *request) setParts(parts []statement.Part) {
	r.Resource = parts[0].Resource
	for _, part := range parts {
		r.Effects = append(r.Effects, part.Effects...)
	}
	slices.Sort(r.Effects)
	r.Effects = slices.Compact(r.Effects)
	if len(parts) > 1 {
		r.Parts, r.OnlyParts = parts, true
	}
}

func (r *request) setInputs(w workspace.Workspace, carries []Text) error {
	// A text cannot be split by the files that it is for, so one private file hides all of it.
	private := slices.Contains(r.Effects, statement.EffectPrivate) || slices.Contains(r.Effects, statement.EffectGovernance)
	r.contents = map[statement.Digest][]byte{}
	for _, carried := range carries {
		input := statement.Input{Name: carried.Name, Kind: statement.InputStream, SHA256: statement.DigestOf(carried.Content)}
		if private || filetree.IsKey(carried.Content) {
			keyed, err := bind.Keyed(w, carried.Content)
			if err != nil {
				return err
			}
			input.Kind, input.SHA256 = statement.InputPrivate, keyed
		} else {
			r.contents[input.SHA256] = carried.Content
		}
		r.Inputs = append(r.Inputs, input)
	}
	return nil
}

type fileUse struct {
	path string
	use  reach.Use
}

func (r Read) uses() (uses []fileUse) {
	for _, name := range r.Paths {
		uses = append(uses, fileUse{name, reach.Read})
	}
	return uses
}

func (w Write) uses() (uses []fileUse) {
	for _, file := range w.Files {
		use := reach.Write
		if file.Removed {
			use = reach.Remove
		}
		uses = append(uses, fileUse{file.Path, use})
	}
	return uses
}

func (g *Gate) fileParts(ctx context.Context, dir string, uses []fileUse) (parts []statement.Part, _ error) {
	if len(uses) > statement.MaxParts {
		return nil, fault.New(statement.ErrMalformed, "split it into several calls", "the call names %d files; the limit is %d", len(uses), statement.MaxParts)
	}
	overview, err := g.store.Overview(ctx)
	if err != nil {
		return nil, err
	}
	w, home := g.store.Workspace(), os.Getenv("HOME")
	binder := bind.Binder{Workspace: w}.WithSettings(nil, filetree.Patterns(overview.Settings.Private))
	place := reach.Command{
		Workspace: w, Dir: w.Follow(dir).Real, Env: map[string]string{"HOME": home},
		Private: binder.Private, Guarded: bind.Guarded(w, g.keyFile),
	}
	for _, u := range uses {
		for _, spelling := range spellings(place.Dir, home, u.path) {
			target := targetOf(w, spelling, u.use)
			effects, err := effectsOf(ctx, place, u.use, spelling, target)
			if err != nil {
				return nil, err
			}
			for _, name := range resourcesOf(w, target) {
				part := statement.Part{Resource: name.path, Effects: effects, Inner: name.alias}
				if !slices.ContainsFunc(parts, func(p statement.Part) bool { return p.Resource == part.Resource && slices.Equal(p.Effects, effects) }) {
					parts = append(parts, part)
				}
			}
		}
	}
	return parts, nil
}

// effectsOf judges a path's target too, since reach follows no link outside the workspace.
func effectsOf(ctx context.Context, place reach.Command, use reach.Use, spelling, target string) (all []statement.Effect, _ error) {
	for _, name := range slices.Compact([]string{spelling, target}) {
		effects, err := reach.FileEffects(ctx, place, use, name)
		if err != nil {
			return nil, err
		}
		all = append(all, effects...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// spellings returns the absolute paths that a client may take a name for. It may trim the
// name, or read it as a URL. Some drop "link/.." as text, and some leave it to the system.
func spellings(dir, home, written string) (paths []string) {
	trimmed := strings.TrimFunc(written, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	names := []string{written, trimmed}
	if parsed, err := url.Parse(trimmed); err == nil && parsed.Scheme == "file" {
		names = append(names, parsed.Path)
	}
	for _, name := range slices.Compact(names) {
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = home + name[1:]
		}
		if !filepath.IsAbs(name) {
			name = dir + string(filepath.Separator) + name
		}
		paths = append(paths, filepath.Clean(name), name)
	}
	return slices.Compact(paths)
}

func targetOf(w workspace.Workspace, name string, use reach.Use) string {
	if use == reach.Remove { // which takes a link, and not what it leads to
		folder, last := filepath.Split(name)
		return filepath.Join(w.Follow(folder).Real, last)
	}
	return w.Follow(name).Real
}

// A resource is a name for a file. Policy can forbid an alias, and need not permit it.
type resource struct {
	path  string
	alias bool
}

func resourcesOf(w workspace.Workspace, target string) []resource {
	relative, err := filepath.Rel(w.Root, target)
	if err != nil || !workspace.Within(w.Root, target) {
		relative = target
	}
	names := []resource{{path: filepath.ToSlash(relative)}}
	// It has a name in each checkout that holds it, since any folder can be made to look like a worktree.
	nearest, held := w.Checkout(filepath.Dir(target))
	for _, root := range []string{nearest.Root, nearest.Outer} {
		if name, err := filepath.Rel(root, target); held && root != "" && root != w.Root && err == nil {
			names = append(names, resource{filepath.ToSlash(name), true})
		}
	}
	return names
}

func urlParts(urls []string) (parts []statement.Part, _ error) {
	for _, written := range urls {
		parsed, err := url.Parse(written)
		// A browser's parser reads a backslash as a slash, and so could find another host.
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || strings.Contains(written, `\`) {
			return nil, fault.New(statement.ErrMalformed, "give a plain http or https URL", "the host of the page to fetch is not clear")
		}
		host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
		parts = append(parts, statement.Part{Resource: host, Effects: []statement.Effect{statement.EffectNetwork}})
	}
	return parts, nil
}
