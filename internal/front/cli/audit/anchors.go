package audit

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/handover"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/witnessing"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// anchors are what an auditor brings from outside the log: checkpoints, and witnesses to trust.
type anchors struct {
	pinned    Checkpoints
	witnesses witnessing.Flags
	// since is read in zone, which is that of the command's other times.
	since, zone string
	// transport is nil in kgov, which hands over to kgovd to reach a witness.
	transport witness.Transport
}

func (a *anchors) addFlags(command *cobra.Command) {
	a.pinned.AddFlag(command)
	a.witnesses.AddTo(command, "require all that the witness at this `URL` has cosigned by now")
	spec.SafeguardFlag(command, &a.since, "witnessed-since", "require cosignatures from this `TIME` or age on")
}

// then is the body of a command that takes these flags, in whichever program can do it.
func (a *anchors) then(s *session.Session, run session.Action) session.Action {
	return func(args []string) error {
		switch asks := len(a.witnesses.URLs) > 0; {
		case len(a.witnesses.Keys) == 0 && (asks || a.since != ""):
			return exit.Usagef("--witness and --witnessed-since need --witness-key: get that from the witness's operator")
		case asks && len(args) > 0 && len(a.pinned) == 0:
			return exit.Usagef("to ask a witness about a FILE, say which store you expect: give any checkpoint of it with --checkpoint")
		case asks && a.transport == nil:
			return handover.Give(s)
		}
		return run(args)
	}
}

// anchored is what anchors came to.
type anchored struct {
	// notes are those whose checkpoints the log must contain.
	notes   witness.Notes
	vouches []witness.Vouch
	// fresh is set if the cosignatures were held to a time, or made just now.
	fresh bool
	// unconfirmed is why a witness that was asked vouched for nothing, if it only named a size.
	unconfirmed error
}

// gather reads the notes, and asks the witnesses. That comes before the replay, during which a log only grows.
func (a anchors) gather(s *session.Session, ofStore bool) (found anchored, err error) {
	found.notes, err = a.pinned.read()
	if err != nil || len(a.witnesses.Keys) == 0 {
		return found, err
	}
	keys, witnesses, err := a.witnesses.Read(a.transport)
	if err != nil {
		return found, err
	}
	calendar, err := input.Calendar(time.Now().UTC(), a.zone)
	if err != nil {
		return found, err
	}
	since, _, err := calendar.Span(a.since)
	if err != nil {
		return found, err
	}
	var store statement.Digest
	if ofStore {
		var kept witness.Notes
		store, kept, err = keptWithStore(s, keys)
		if err != nil {
			return found, err
		}
		found.notes = append(found.notes, kept...)
	} else if len(found.notes) > 0 {
		store = found.notes[0].Store
	}
	var asked witness.Notes
	for _, w := range witnesses {
		latest, err := w.Latest(s.Ctx, store, found.notes)
		if _, onlySize := errors.AsType[*witness.SizeError](err); onlySize {
			found.unconfirmed = err // the replay tells whether the log is shorter than that
			return found, nil
		}
		if err != nil {
			return found, err
		}
		asked = append(asked, latest...)
	}
	// An answer may hold an old cosignature of another witness, which was not asked.
	_, notAllAsked := keys.Require(asked, calendar.Now.Add(-statement.ClockSkew))
	found.notes, found.fresh = append(found.notes, asked...), a.since != "" || notAllAsked == nil
	found.vouches, err = keys.Require(found.notes, since)
	return found, err
}

// keptWithStore takes only the notes that a trusted witness cosigned: the rest are the store's own word.
func keptWithStore(s *session.Session, keys witness.Keys) (statement.Digest, witness.Notes, error) {
	k, err := s.Kernel()
	if err != nil {
		return "", nil, err
	}
	checkpoint, err := k.Checkpoint(s.Ctx)
	if err != nil {
		return "", nil, err
	}
	kept, err := witness.Log{Kernel: k}.Kept(s.Ctx)
	if err != nil {
		return "", nil, err
	}
	kept, err = keys.Cosigned(kept)
	return checkpoint.Store, kept, err
}

// check returns what is still wrong, once a log of this many records has been verified.
func (a anchored) check(records uint64) error {
	if named, ok := errors.AsType[*witness.SizeError](a.unconfirmed); ok && named.Size > records {
		return fault.New(kernel.ErrTampered, "if this is not just an older copy, keep it as evidence and restore from a sound backup",
			"a witness says that it has cosigned %d records, and the log has only %d: it was cut short or rolled back", named.Size, records)
	}
	return a.unconfirmed
}

// describe says how much of a verified log the witnesses vouch for.
func (a anchored) describe(records uint64) (f present.Fields) {
	if len(a.vouches) == 0 {
		f.Add("Witnessed", present.Plain, "none of it, since no --witness-key was given")
		return f
	}
	var lines []present.Line
	for _, vouch := range a.vouches {
		share := fmt.Sprintf("the first %d of %s", vouch.Records, text.Count(records, "record"))
		if vouch.Records == records {
			share = "all " + text.Count(records, "record")
		}
		lines = append(lines, present.Line{Text: fmt.Sprintf("%s, by %s at %s", share, text.Word(vouch.Witness), present.Time(vouch.At))})
	}
	if !a.fresh {
		oldest := slices.MinFunc(a.vouches, func(a, b witness.Vouch) int { return a.At.Compare(b.At) })
		lines = append(lines, present.Line{
			Text: "what was logged after " + present.Time(oldest.At) + " could have been cut off; --witness or --witnessed-since rules out an old note", Tone: present.Warning,
		})
	}
	f.AddLines("Witnessed", lines)
	return f
}
