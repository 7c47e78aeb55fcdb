package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
)

func (b *bench) apply() error {
	workloads := []workload{b.medium, b.large}
	peaks := make([]megabytes, len(workloads))
	var sides []side
	for i, w := range workloads {
		sides = append(sides, side{w.String(), func(int) (time.Duration, error) {
			took, peak, err := b.applyOnce(w)
			peaks[i] = max(peaks[i], peak)
			return took, err
		}})
	}
	results, err := b.race(b.longRuns, sides...)
	if err != nil {
		return err
	}
	medium, large := results[0].median(), results[1].median()
	b.add(line{what: "`apply`, " + b.medium.String(), kgov: duration(medium)}.noting(peaks[0].String()))
	b.add(line{
		what: "`apply`, " + b.large.String(), kgov: duration(large), beside: "itself at " + b.medium.String(),
		result: fmt.Sprintf("%s the time for %d× the size", times(ratio(large, medium)), b.large.accounts/b.medium.accounts),
	}.noting(peaks[1].String()))
	return nil
}

// applyOnce applies a workload to a store that has only its admin.
func (b *bench) applyOnce(w workload) (time.Duration, megabytes, error) {
	s, err := b.writableSite(shape{keys: 1})
	if err != nil {
		return 0, 0, err
	}
	file := s.file("governance.yaml")
	if err := writeFile(file, w.governanceFile()); err != nil {
		return 0, 0, err
	}
	took, peak, err := b.runWithPeak(s.command(admin, "", "apply", "--yes", file))
	if err != nil {
		return 0, 0, err
	}
	questions := w.questions(b.batch, w.accounts)
	err = s.withKernel(func(k *kernel.Kernel) error {
		_, err := kgovEngine(b.ctx, k, questions).answer(questions, 0, func(n int) bool { return n >= len(questions) })
		return err
	})
	return took, peak, errors.Join(err, os.RemoveAll(s.home))
}

func (w workload) governanceFile() string {
	var file strings.Builder
	file.WriteString("accounts:\n")
	for i := range w.accounts {
		fmt.Fprintf(&file, "  - id: %s\n    kind: agent\n    roles: [%s]\n", accountID(i), roleName(w.roleOf(i)))
	}
	file.WriteString("policies:\n")
	for role := range w.policies {
		fmt.Fprintf(&file, "  - id: %s\n    cedar: %s\n", policyID(role), policyText(role))
	}
	return file.String()
}
