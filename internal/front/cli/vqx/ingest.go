package vqx

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

type ingestOptions struct {
	framing
	statement.Ingest
	entry string
	lines bool
}

// IngestCommand builds "kgov ingest".
func IngestCommand(s *session.Session) *cobra.Command {
	var o ingestOptions
	var command *cobra.Command
	command = spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "ingest [FILE...]", Short: "Store signed frames as intents; nothing in them runs",
		Long: `Each FILE is one frame, and together they are one batch, stored whole or not at
all. With --entry, a plain request to execute is decided as your request to run
that entry, and may open the ticket that "kgov tray run" later spends.`,
		Example: `kgov vqx encode REQUEST PEER EXECUTE | kgov ingest --codec vqx --entry deploy
echo '["INFORM","COMPLETED"]' | kgov ingest --codec json --session chat --seq 2`,
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			if len(args) == 0 {
				args = []string{"-"}
			}
			if o.Seq == 0 && command.Flags().Changed("seq") {
				return exit.Usagef("--seq counts from 1")
			}
			return ingest(s, k, o, args)
		}),
	}))
	o.add(command, "from", string(vqx.FormBinary))
	command.Flags().StringVar(&o.Codec, "codec", "vqx", "vqx, or json for the same tokens by name")
	command.Flags().StringVar(&o.Session, "session", "", "the `NAME` of the session that keeps macros and sequence numbers")
	command.Flags().Uint64Var(&o.Seq, "seq", 0, "the batch's number `N` in its session, which makes a retry harmless (default: the next)")
	command.Flags().StringVar(&o.entry, "entry", "", "the tray entry `NAME` that the frames are about")
	command.Flags().BoolVar(&o.lines, "lines", false, "read a frame from each line of hex, PUA or JSON text")
	return command
}

func ingest(s *session.Session, k *kernel.Client, o ingestOptions, files []string) error {
	_, form, err := o.parse()
	switch {
	case err != nil:
		return err
	case o.Codec != "vqx" && o.Codec != "json":
		return exit.Usagef("--codec must be vqx or json, not %q", o.Codec)
	case o.lines && o.Codec == "vqx" && form == vqx.FormBinary:
		return exit.Usagef("--lines needs --from hex or --from pua")
	}
	o.Mode = o.mode
	for _, name := range files {
		frames, err := o.read(name, form)
		if err != nil {
			return ReportIngest(s.Output, o.Mode, kernel.Ingested{}, err)
		}
		o.Frames = append(o.Frames, frames...)
	}
	if len(o.Frames) == 0 {
		return exit.Usagef("the input has no frame")
	}
	if o.entry != "" {
		request, err := run.Describe(s, k, boundary.Words{Entry: o.entry, Reason: s.Reason, NotSecret: s.NotSecret})
		if err != nil {
			return err
		}
		if request, err = bindFor(s, k, request); err != nil {
			return err
		}
		o.About = &request
	}
	if s.Prepare {
		return propose.PrintPrepared(s, k, statement.Body{Ingest: &o.Ingest})
	}
	signer, err := s.Requester(k)
	if err != nil {
		return err
	}
	ingested, err := k.Ingest(s.Ctx, signer, o.Ingest)
	if ingested.Decision.Status.Open() {
		ingested.Decision.Next = afterFrames(ingested.Decision, o.entry)
	}
	if _, refused := errors.AsType[*vqx.Error](err); refused && o.Codec == "vqx" && form == vqx.FormBinary && utf8.Valid(o.Frames[0]) {
		err = fault.WithHint(err, "the input is text: add --from hex or --from pua, or --codec json for tokens by name")
	}
	return ReportIngest(s.Output, o.Mode, ingested, err)
}

// afterFrames gives the next step for a ticket. Frames run nothing, so to send them again would not spend it.
func afterFrames(decision kernel.Decision, entry string) string {
	next := "`kgov tray run " + entry + "` spends it"
	if decision.Status == statement.Approved {
		return "the ticket is approved: " + next
	}
	return "an approver runs `kgov ticket approve " + decision.Ticket.Short() + "`; then " + next
}

// bindFor completes the request that frames are about, in case they open its ticket.
func bindFor(s *session.Session, k *kernel.Client, request kernel.Request) (kernel.Request, error) {
	as, err := s.Asker(k)
	if err != nil || s.Inside() { // a broker binds it itself
		return request, err
	}
	if s.Prepare {
		return tray.Open(k).Bind(s.Ctx, as, request)
	}
	return tray.Open(k).BindAndStore(s.Ctx, as, request)
}

func (o ingestOptions) read(name string, form vqx.Form) (frames [][]byte, err error) {
	if o.Codec == "vqx" && !o.lines {
		frame, err := readFrame(name, form)
		return [][]byte{frame}, err
	}
	content, err := input.ReadText(name, statement.MaxRequestBytes)
	if err != nil || !o.lines {
		return [][]byte{bytes.TrimSpace(content)}, err
	}
	for i, line := range bytes.Split(content, []byte("\n")) {
		frame := bytes.TrimSpace(line)
		if len(frame) == 0 {
			continue
		}
		if o.Codec == "vqx" {
			frame, err = vqx.Read(bytes.NewReader(line), form)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", input.ShownName(name), i+1, err)
			}
		}
		frames = append(frames, frame)
	}
	return frames, nil
}

type replyView struct {
	Reply      string   `json:"reply"`
	ReplyNames []string `json:"reply_names"`
}

func newReplyView(reply kernel.Reply) replyView {
	return replyView{compactHex(reply.Frame), vqx.Names(reply.Tokens)}
}

func (v replyView) String() string { return strings.Join(v.ReplyNames, " ") + " (" + v.Reply + ")" }

// ReportIngest prints the intents that a batch stored, or the reply that refuses it.
func ReportIngest(o *output.Output, mode string, ingested kernel.Ingested, err error) error {
	if err != nil {
		reply := newReplyView(kernel.Refusal(mode, err))
		return refuseFrame(o, err, &reply)
	}
	if err := intentListing(nil).Print(o, output.MapEach(output.Each(ingested.Intents), newIntentView)); err != nil {
		return err
	}
	if d := ingested.Decision; ingested.Retry {
		o.Err.Sayf("this batch is record %d already, so nothing new was stored", d.Record)
	} else if d.Next != "" {
		o.Err.Sayf("%s", d.Reason)
		o.Err.Sayf("  next: %s", d.Next)
	}
	return nil
}
