package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// start measures what every command pays before it does any work.
func (b *bench) start() error {
	const what, peer, most = "`kgov version`, whole process", "an empty Go program", 2.0
	empty, err := b.emptyProgram()
	if err != nil {
		return err
	}
	// Both files are run as the linker wrote them. How a file came into the page
	// cache changes the cost of mapping it, so a copy of one is not a fair match.
	results, err := b.race(b.starts,
		b.processSide("kgov", always(command{program: b.kgov, args: []string{"version"}, want: "store format"})),
		b.processSide("empty", always(command{program: empty})))
	if err != nil {
		return err
	}
	b.add(within(most, what, results[0], peer, results[1]))
	return nil
}

// emptyProgram builds a program that does nothing, as the Makefile builds kgov.
func (b *bench) emptyProgram() (string, error) {
	folder := filepath.Join(b.scratch, "empty")
	source := filepath.Join(folder, "empty.go")
	if err := errors.Join(os.MkdirAll(folder, 0o700), writeFile(source, "package main\n\nfunc main() {}\n")); err != nil {
		return "", err
	}
	// It is built from this module's folder, so that the toolchain is kgov's.
	build := exec.CommandContext(b.ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", folder+string(filepath.Separator), source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building an empty program: %w: %s", err, output)
	}
	return exec.LookPath(filepath.Join(folder, "empty"))
}
