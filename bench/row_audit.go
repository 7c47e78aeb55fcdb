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
	b.add(shareOf(75, 120, what, took/time.Duration(b.records), verification).noting(duration(took)).noting(peak.String()))
	return nil
}

// auditApply checks that one huge record costs no more for each account than a smaller one.
func (b *bench) auditApply() error {
	const most = 1.25
	sizes := []int{b.enrolled / 10, b.enrolled}
	peaks := make([]megabytes, len(sizes))
	var sides []side
	for i, accounts := range sizes {
		s, err := b.appliedSite(accounts)
		if err != nil {
			return err
		}
		sides = append(sides, side{count(accounts), func(int) (time.Duration, error) {
			took, peak, err := b.runWithPeak(s.command(admin, `"graph_compared": true`, "audit", "verify", "--format=json"))
			peaks[i] = max(peaks[i], peak)
			return took / time.Duration(accounts), err
		}})
	}
	results, err := b.race(b.longRuns, sides...)
	if err != nil {
		return err
	}
	small, large := results[0].median(), results[1].median()
	b.add(line{
		what: "`audit verify` after one `apply` of " + count(sizes[1]) + " accounts, for each", kgov: duration(large),
		beside: fmt.Sprintf("itself at %s: %s, %s", count(sizes[0]), duration(small), peaks[0]), result: times(ratio(large, small)) + " the time",
		must: verdict(fmt.Sprintf("at most %g×", most), ratio(large, small) <= most),
	}.noting(peaks[1].String()))
	return nil
}

// appliedSite has a store whose accounts were all enrolled by one apply. They have no
// roles, so that half a million fit in a change set.
func (b *bench) appliedSite(accounts int) (*site, error) {
	s, err := b.writableSite(shape{keys: 1})
	if err != nil {
		return nil, err
	}
	content := []byte("accounts:\n")
	for i := range accounts {
		content = fmt.Appendf(content, "  - {id: %s, kind: agent}\n", accountID(i))
	}
	file := s.file("governance.yaml")
	if err := writeFile(file, string(content)); err != nil {
		return nil, err
	}
	_, _, err = b.runWithPeak(s.command(admin, "", "apply", "--yes", file))
	return s, err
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
