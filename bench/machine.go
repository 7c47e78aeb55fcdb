package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

// describeMachine lists what a reader needs in order to weigh the figures.
func (b *bench) describeMachine() (string, error) {
	_, version, err := b.run(command{program: b.kgov, args: []string{"--version"}})
	if err != nil {
		return "", fmt.Errorf("%w; build kgov with `make build`, or name it with -kgov", err)
	}
	sync, err := b.syncTime()
	if err != nil {
		return "", err
	}
	user := "an ordinary user"
	if os.Geteuid() == 0 {
		user = "root"
	}
	return fmt.Sprintf(`- Machine: %s, %d cores, %s/%s, run as %s. Syncing a 4 KiB write takes %s.
- Versions: %s, %s, OPA %s, Casbin %s, cedar-go %s, %s, %s.
- Sizes are accounts / policies. Times are medians of interleaved rounds unless marked.
- Syncs are bbolt's count of commits, at %d a commit; the one more when the file grows is left out.
- Peak RSS is GNU time's, and includes mapped pages of the store.
`,
		processor(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, user, duration(sync),
		strings.TrimSpace(version), runtime.Version(), moduleVersion(opaModule), moduleVersion("github.com/casbin/casbin/v2"),
		moduleVersion("github.com/cedar-policy/cedar-go"), b.programVersion("ssh"), b.programVersion("sudo"), syncsPerCommit), nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return "unknown processor"
}

func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return "unknown"
}

func (b *bench) programVersion(program string) string {
	_, printed, err := b.run(command{program: program, args: []string{"-V"}})
	if err != nil {
		return "no " + program
	}
	first, _, _ := strings.Cut(printed, "\n")
	return strings.TrimSpace(first)
}

func (b *bench) syncTime() (time.Duration, error) {
	file, err := os.Create(filepath.Join(b.scratch, "sync"))
	if err != nil {
		return 0, err
	}
	page := make([]byte, 4096)
	results, err := b.race(b.processes, side{"sync", func(int) (time.Duration, error) {
		if _, err := file.WriteAt(page, 0); err != nil {
			return 0, err
		}
		return timed("sync", file.Sync)
	}})
	if err = errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	return results[0].median(), nil
}
