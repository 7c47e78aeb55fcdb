package audit

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/collector"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/front/report"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// Checkpoints holds the files named by --checkpoint.
type Checkpoints []string

// AddFlag gives a command --checkpoint.
func (c *Checkpoints) AddFlag(command *cobra.Command) {
	command.Flags().StringArrayVar((*[]string)(c), "checkpoint", nil, "require the history that this `FILE` pins; may be repeated")
}

func (c Checkpoints) read() (all witness.Notes, err error) {
	for _, name := range c {
		content, err := input.ReadText(name, 8*witness.MaxNoteBytes)
		if err != nil {
			return nil, err
		}
		notes, err := witness.Parse(string(content))
		if err != nil {
			return nil, fault.Wrap(err, input.ShownName(name))
		}
		all = append(all, notes...)
	}
	return all, nil
}

// Replay runs a replay with the checkpoints, progress, and cleaning up on Ctrl-C.
func (c Checkpoints) Replay(s *session.Session, task string, run func(kernel.AuditOptions) error) error {
	notes, err := c.read()
	if err != nil {
		return err
	}
	return replay(s, task, notes, run)
}

func replay(s *session.Session, task string, notes witness.Notes, run func(kernel.AuditOptions) error) error {
	var options kernel.AuditOptions
	for _, n := range notes {
		options.Checkpoints = append(options.Checkpoints, n.Checkpoint)
	}
	defer s.CatchInterrupt()()
	collector.Keep(s.Ctx, replayPace) // which ends with the catch above
	var stop func()
	options.Progress, stop = s.Progress(task)
	defer stop()
	return run(options)
}

func verifyCommand(s *session.Session, transport witness.Transport) *cobra.Command {
	brought := anchors{transport: transport}
	command := spec.New(s, spec.Spec{
		Use: "verify [FILE]", Short: "Verify every signature and derive every decision again",
		Long: `With no FILE it replays the store's log and compares the stored graph. FILE is an
export or a backup, and needs no store. Every witness whose key is given must have
cosigned a checkpoint of the log. Exits 1 if anything is wrong.`,
		Example: "kgov audit verify\nkgov audit verify log.jsonl --checkpoint checkpoint.txt\nkgov audit verify --witness-key witness.vkey --witnessed-since 1h",
		Run: brought.then(s, func(args []string) error {
			found, failure := verify(s, args, brought, nil)
			if failure != nil && !errors.Is(failure, kernel.ErrTampered) {
				return failure
			}
			return fault.Combine(failure, reportAudit(s.Output, found, failure))
		}),
	})
	brought.addFlags(command)
	return command
}

// verify audits the file that args name, or else the store. Survey may be nil.
func verify(s *session.Session, args []string, brought anchors, survey kernel.Survey) (report.Source, error) {
	held, err := brought.gather(s, len(args) == 0)
	if err != nil {
		return report.Source{}, err
	}
	var log kernel.Report
	err = replay(s, "verifying", held.notes, func(options kernel.AuditOptions) (err error) {
		options.Survey = survey
		switch {
		case len(args) == 0:
			var k *kernel.Kernel
			k, err = s.Kernel()
			if err == nil {
				log, err = k.Audit(s.Ctx, options)
			}
		case args[0] == "-":
			log, err = kernel.VerifyExport(s.Ctx, os.Stdin, options)
		default:
			log, err = kernel.VerifyFile(s.Ctx, args[0], options)
		}
		return err
	})
	if err == nil {
		err = held.check(log.Records)
	}
	found := report.Source{Log: report.Log{Report: log}, Fields: ReportFields(log)}
	if err == nil {
		found.Log.Witnessed, found.Fields = held.vouches, append(found.Fields, held.describe(log.Records)...)
	}
	return found, err
}

func reportAudit(o *output.Output, found report.Source, failure error) error {
	result := struct {
		OK bool `json:"ok"`
		report.Log
		Error     string  `json:"error,omitempty"`
		BadRecord *uint64 `json:"bad_record,omitzero"`
	}{OK: failure == nil, Log: found.Log}
	var bad *kernel.RecordError
	if failure != nil {
		result.Error = failure.Error()
		if errors.As(failure, &bad) {
			result.BadRecord = &bad.Record
		}
	}
	return o.Emit(result, func() {
		f := found.Fields
		if failure == nil {
			f.Add("Result", present.Added, "verified")
		} else {
			f.Add("Result", present.Removed, "FAILED")
		}
		o.Out.Fields(f)
	})
}

// ReportFields describes what a replay found.
func ReportFields(r kernel.Report) (f present.Fields) {
	f.Add("Store id", present.Plain, string(r.Store))
	f.Add("Project", present.Plain, text.Line(r.Project))
	var founders, restores []string
	for _, founder := range r.FirstAdmins {
		founders = append(founders, string(founder.Account)+"  "+text.Join(founder.Keys))
	}
	f.Add("First admins", present.Plain, founders...)
	f.Add("Replayed", present.Plain, text.Count(r.Records, "record")+", "+text.Count(r.Signatures, "signature"))
	if r.Records > 0 {
		f.Add("Times", present.Plain, present.Time(r.Began)+" to "+present.Time(r.Ended))
	}
	f.Add("Root", present.Plain, string(r.Root))
	for _, position := range r.Restores {
		restores = append(restores, fmt.Sprintf("at record %d: later records of the old store may be lost", position))
	}
	f.Add("Restored", present.Warning, restores...)
	if len(r.ClockSetBack) > 0 {
		f.Add("Clock", present.Warning, fmt.Sprint("was set back before records ", r.ClockSetBack))
	}
	if r.GraphCompared {
		f.Add("Graph", present.Plain, "matches the log")
	}
	if r.Unpinned == 0 {
		f.Add("Unpinned", present.Plain, "none")
	} else {
		f.Add("Unpinned", present.Plain, "the last "+text.Count(r.Unpinned, "record")+", which no later signature or checkpoint covers")
	}
	return f
}
