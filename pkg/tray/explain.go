package tray

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// explain adds to a decision what only the workspace can tell: which files have changed.
func (a *attempt) explain(decision kernel.Decision) kernel.Decision {
	command := a.request.Command
	if command == nil || decision.Allowed() || decision.Verdict == "" {
		return decision
	}
	if command.Entry.Name != "" {
		if trust, err := a.store.Trust(a.ctx, command.Entry); err == nil {
			decision.Reason = strings.Replace(decision.Reason, trust.Reason, cmp.Or(a.changeSinceTrusted(a.ctx, command.Entry, trust), trust.Reason), 1)
		}
	}
	switch {
	case decision.Replaces != "":
		return a.explainStale(decision)
	case decision.Verdict == statement.NeedsApproval:
		decision.Reason = a.ticketElsewhere() + decision.Reason
	}
	return decision
}

func (a *attempt) explainStale(decision kernel.Decision) kernel.Decision {
	stale, err := a.store.Ticket(a.ctx, decision.Replaces)
	if err != nil {
		return decision
	}
	d := a.differences(stale.Subject.Request.Command)
	decision.Reason = fmt.Sprintf("%s changed since the ticket %s was opened, so that is stale and a new one is needed; %s",
		cmp.Or(d.String(), "what the command binds"), stale.ID.Short(), decision.Reason)
	if (len(d.personal)+len(d.others) > 0 || slices.ContainsFunc(a.request.Command.AllPins(), isKeyed)) && bind.KeyIsNewerThan(a.workspace, stale.OpenedAt) {
		decision.Next = "kgov's state folder here is newer than that ticket, so private files and passed values count as changed even if they are not; " +
			"in a job that starts with a new home, ask with --wait, or with --run snapshot and --secret"
	} else if outer := a.workspace.Outer; outer != "" {
		decision.Next = strings.TrimPrefix(decision.Next+"; `kgov link "+text.Argument(outer)+"` lets this worktree's tickets bind it alone", "; ")
	} else if folder := a.restlessFolder(d, stale.Replaces != ""); isOwnPattern(folder) {
		decision.Next = strings.TrimPrefix(decision.Next+"; if nothing in "+text.Word(folder)+" can change what commands do, an admin can leave it out with `kgov config add volatile "+text.Argument(folder+"/")+"`", "; ")
	}
	return decision
}

func isKeyed(pin statement.Pin) bool { return pin.Keyed }

// buildFolders are names under which tools keep what they make.
var buildFolders = []string{"build", "dist", "out", "target", "tmp", "coverage", ".cache", ".next", ".nuxt", ".turbo", ".vite", ".parcel-cache", ".pytest_cache"}

// restlessFolder returns the one folder that holds all that has changed, if it seems to be
// a build's: by its name, or because it is not the first time.
func (a *attempt) restlessFolder(d difference, again bool) string {
	if len(d.paths) == 0 || len(d.others) > 0 || a.bound == nil || !a.bound.Whole {
		return ""
	}
	folder := path.Dir(d.paths[0])
	for _, name := range d.paths {
		if slices.ContainsFunc(a.request.Command.AllPins(), func(pin statement.Pin) bool { return pin.Path == name }) {
			return ""
		}
		for folder != "." && !strings.HasPrefix(name, folder+"/") {
			folder = path.Dir(folder)
		}
	}
	parts := strings.Split(folder, "/")
	if i := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(buildFolders, part) }); i >= 0 {
		return strings.Join(parts[:i+1], "/")
	}
	if again && folder != "." && parts[0] != ".git" && !filetree.Dependency(folder) {
		return folder
	}
	return ""
}

// isOwnPattern reports whether a folder's name, given to a setting, would mean that folder and no
// other. The requester chose the name, and "**" would leave out the whole tree.
func isOwnPattern(folder string) bool {
	return folder != "" && !strings.ContainsAny(folder, filetree.GlobCharacters+",") && !strings.ContainsAny(folder[:1], "!- ") && text.Escape(folder) == folder
}

// ticketElsewhere says so if the same command has an open ticket in another of the
// store's roots, which its requester may have expected to hold here.
func (a *attempt) ticketElsewhere() string {
	for _, root := range a.workspace.Roots {
		request, command := a.request, *a.request.Command
		if root == command.Root || command.Entry.Run == statement.RunSnapshot {
			continue
		}
		command.Root, command.Worktree, command.Bound, request.Command = root, "", nil, &command
		if there, _ := a.store.Check(a.ctx, a.as, request); there.Ticket != "" {
			return fmt.Sprintf("the %s ticket %s is for %s, so a new one is needed; ", there.Status, there.Ticket.Short(), text.Word(root))
		}
	}
	return ""
}

// changeSinceTrusted says what has changed in an entry since it was signed or adopted,
// or returns "" if that is not why it is untrusted, or is not known.
func (t *Tray) changeSinceTrusted(ctx context.Context, entry statement.Entry, trust validation.Trust) string {
	if trust.State != validation.TrustInvalid && trust.State != validation.TrustUnsigned {
		return ""
	}
	known, _ := t.store.EntryNamed(ctx, entry.Name)
	last := known.Last
	// A server tells an agent nothing of earlier versions, and a team's entries are signed elsewhere.
	if last == nil && trust.State == validation.TrustInvalid && slices.ContainsFunc(entry.Pins, isKeyed) {
		return trust.Reason + "; a private file's pin also holds only for the user and machine that signed it"
	}
	if last == nil || last.Digest() == entry.Digest() || last.Signature != "" && last.Signature != entry.Signature {
		return ""
	}
	what := "the entry itself"
	sameFields := entry
	sameFields.Pins = last.Pins
	if changed := bind.ChangedPaths(last.Pins, entry.Pins); sameFields.Digest() == last.Digest() {
		what = "a file that it pins (" + difference{paths: changed}.String() + ")"
		if t.onlyLineEndings(last.Pins, changed) {
			what += ", in its line endings alone (see git's core.autocrlf),"
		}
		if slices.ContainsFunc(entry.Pins, func(pin statement.Pin) bool { return pin.Keyed && slices.Contains(changed, pin.Path) }) {
			what += ", or the user or machine, to which a private file's pin is tied,"
		}
	}
	if last.Signature == "" {
		return what + " has changed since adoption"
	}
	return "its signature does not match: " + what + " has changed since it was signed"
}

// onlyLineEndings reports whether each changed file would match its pin with the other
// kind of line end.
func (t *Tray) onlyLineEndings(pins []statement.Pin, changed []string) bool {
	for _, name := range changed {
		file, err := bind.OpenInside(t.workspace.Root, filepath.Join(t.workspace.Root, name))
		if err != nil {
			return false
		}
		content, _ := io.ReadAll(io.LimitReader(file, filetree.MaxShownBytes)) // less will not match
		_ = file.Close()
		unix := bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
		windows := bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n"))
		if !slices.ContainsFunc(pins, func(pin statement.Pin) bool {
			return pin.Path == name && (pin.SHA256 == statement.DigestOf(unix) || pin.SHA256 == statement.DigestOf(windows))
		}) {
			return false
		}
	}
	return true
}
