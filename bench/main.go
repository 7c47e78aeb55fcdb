// Bench runs kgov and its peers in turn on the same work, checks every answer,
// and prints a Markdown table. Run it with `make bench`; flags go in BENCHFLAGS.
//
// It exits 1 if an answer is wrong or a command fails. A missed target is only
// reported, since that depends on the machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// A row is one measurement that -only can name.
type row struct {
	name    string
	measure func(*bench) error
}

const surveyRow = "survey"

func allRows() []row {
	return []row{
		{"start", (*bench).start},
		{"check", (*bench).checkInProcess},
		{"check-cli", (*bench).checkProcess},
		{"check-large", (*bench).checkLargeStore},
		{"verify", (*bench).trayVerify},
		{"run", (*bench).trayRun},
		{"hook", (*bench).hook},
		{"hook-inside", (*bench).hookInside},
		{"tree", (*bench).bindTree},
		{"sandbox-start", (*bench).sandboxStart},
		{"sandbox-build", (*bench).sandboxBuild},
		{"writes", (*bench).signedWrites},
		{"contention", (*bench).writeUnderLoad},
		{"serve-check", (*bench).servedDecisions},
		{"serve-writes", (*bench).servedWrites},
		{"serve-wait", (*bench).servedWaiters},
		{"postgres-writes", (*bench).sharedWrites},
		{"postgres-join", (*bench).sharedJoin},
		{"apply", (*bench).apply},
		{"audit", (*bench).auditVerify},
		{"audit-apply", (*bench).auditApply},
		{"export", (*bench).auditExport},
		{surveyRow, (*bench).survey},
	}
}

// A bench is one run.
type bench struct {
	ctx context.Context
	scale
	kgov string
	// probes chooses among the survey's probes, by name.
	probes *regexp.Regexp
	// kept holds what later runs reuse. Scratch is inside it, so that both are on
	// the disk that the user chose.
	kept, scratch string
	report
}

type options struct {
	kgov, only, probes, dir, profile string
	quick, prepare                   bool
}

func main() {
	var o options
	flag.StringVar(&o.kgov, "kgov", "../bin/kgov", "the kgov `binary` to measure")
	flag.StringVar(&o.only, "only", "", "comma-separated `rows` (default: all but the survey): "+rowNames())
	flag.StringVar(&o.probes, "probes", "", "survey only the commands and calls that match this `regexp`")
	flag.StringVar(&o.dir, "dir", "", "keep generated stores in this `folder`, and reuse them")
	flag.StringVar(&o.profile, "cpuprofile", "", "profile in-process work into this `file`; pprof -tagfocus=side=kgov leaves out peers and set-up")
	flag.BoolVar(&o.quick, "quick", false, "use small sizes, to try the harness")
	flag.BoolVar(&o.prepare, "prepare", false, "only fill -dir with the stores and the opa binary")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (err error) {
	rows, err := chooseRows(o.only)
	if err != nil {
		return err
	}
	if o.prepare && o.dir == "" {
		return errors.New("-prepare needs -dir")
	}
	b := &bench{ctx: ctx, scale: fullScale()}
	if o.quick {
		b.scale = quickScale()
	}
	if b.probes, err = regexp.Compile(o.probes); err != nil {
		return fmt.Errorf("-probes: %w", err)
	}
	if b.kgov, err = filepath.Abs(o.kgov); err != nil {
		return err
	}
	if err := b.makeFolders(o.dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	if o.prepare {
		return b.prepare()
	}
	machine, err := b.describeMachine()
	if err != nil {
		return err
	}
	if o.profile != "" {
		file, failure := os.Create(o.profile)
		if failure != nil {
			return failure
		}
		defer func() { pprof.StopCPUProfile(); err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
	}
	err = b.measure(rows)
	if o.quick {
		fmt.Print("**Quick sizes: these figures are not results.**\n\n")
	}
	b.print(os.Stdout)
	fmt.Print(machine)
	return err
}

// measure goes on after a failure, so that one broken row does not cost the rest.
func (b *bench) measure(rows []row) (failures error) {
	for _, r := range rows {
		if b.ctx.Err() != nil {
			return errors.Join(failures, b.ctx.Err())
		}
		debug.FreeOSMemory()
		start := time.Now()
		if err := r.measure(b); err != nil {
			b.add(line{what: r.name, kgov: "**failed**"})
			failures = errors.Join(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		progress("%s took %s", r.name, duration(time.Since(start)))
	}
	return failures
}

func (b *bench) makeFolders(dir string) (err error) {
	if dir != "" {
		if b.kept, err = filepath.Abs(dir); err != nil {
			return err
		}
		if err := os.MkdirAll(b.kept, 0o711); err != nil { // root runs the sandbox as another user
			return err
		}
	}
	if b.scratch, err = os.MkdirTemp(b.kept, "kgov-bench-"); err != nil {
		return err
	}
	if dir == "" {
		b.kept = b.scratch
	}
	// The benchmark's workspaces must never be registered among the user's own.
	return os.Setenv("XDG_STATE_HOME", filepath.Join(b.scratch, "state"))
}

func (b *bench) prepare() error {
	for _, s := range b.shapes() {
		if _, err := b.keptStore(s); err != nil {
			return err
		}
	}
	_, err := b.opaBinary()
	return err
}

func chooseRows(only string) (chosen []row, err error) {
	rows := allRows()
	if only == "" {
		return slices.DeleteFunc(rows, func(r row) bool { return r.name == surveyRow }), nil
	}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; the rows are %s", name, rowNames())
		}
		chosen = append(chosen, rows[i])
	}
	return chosen, nil
}

func rowNames() string {
	var names []string
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	return strings.Join(names, ", ")
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
