package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// streamingLimit bounds the commands that go through a whole log.
const streamingLimit megabytes = 256

func (b *bench) auditVerify() error {
	s, err := b.readOnlySite(b.longLog())
	if err != nil {
		return err
	}
	took, verification, peak, err := s.verifyLog()
	if err != nil {
		return err
	}
	what := "`audit verify`, " + count(b.records) + " signed records, one run"
	b.add(shareOf(60, 85, what, took/time.Duration(b.records), verification).noting(duration(took)).noting(peak.String()))
	return nil
}

func (b *bench) auditExport() error {
	s, err := b.readOnlySite(b.longLog())
	if err != nil {
		return err
	}
	export := s.file("log.jsonl")
	took, peak, err := b.runWithPeak(s.command(admin, "", "audit", "export", export))
	if err != nil {
		return err
	}
	b.add(line{what: "`audit export`, " + count(b.records) + " signed records, one run", kgov: duration(took)}.under(streamingLimit, peak))

	took, verification, peak, err := s.verifyLog(export)
	if err != nil {
		return err
	}
	b.add(share("`audit verify FILE` of that export, one run", took/time.Duration(b.records), verification).
		noting(duration(took)).under(streamingLimit, peak))
	return os.Remove(export)
}

// verifyLog is too slow to repeat, so bare verifications are timed before and after.
func (s *site) verifyLog(file ...string) (took, verification time.Duration, peak megabytes, err error) {
	before, err := s.race(s.longRuns, verifications(s.batch))
	if err != nil {
		return 0, 0, 0, err
	}
	want := fmt.Sprintf(`"signatures": %d,`, s.records)
	if took, peak, err = s.runWithPeak(s.command(admin, want, append([]string{"audit", "verify", "--format=json"}, file...)...)); err != nil {
		return 0, 0, 0, err
	}
	after, err := s.race(s.longRuns, verifications(s.batch))
	if err != nil {
		return 0, 0, 0, err
	}
	both := append(before[0], after[0]...)
	slices.Sort(both)
	return took, both.median(), peak, nil
}
