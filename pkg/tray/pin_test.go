//go:build unix

package tray_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestEverySpellingOfAWorkspaceFileIsPinned(t *testing.T) {
	w := newWorld(t)
	absolute := w.Write("job.sh", "")
	w.Write("sub/inner.sh", "")
	w.Write("my job, v2.sh", "")
	require.NoError(t, os.Symlink(w.Root, filepath.Join(w.Home, "alias")))
	t.Setenv("HOME", w.Home)

	for _, arg := range []string{
		"job.sh", "./job.sh", "sub/../job.sh", "../work space/job.sh", absolute, filepath.Join(w.Home, "alias", "job.sh"),
		"--file=job.sh", "--file=" + absolute, "-fjob.sh", "-xzfjob.sh", "-f=job.sh", "@job.sh", "data=@job.sh", "if=job.sh",
		"job.sh:/mount", "other,job.sh", "job.sh::test_one", "type=bind,src=job.sh,ro", "file://" + absolute,
		(&url.URL{Scheme: "file", Path: absolute}).String(), "/proc/self/cwd/job.sh", "~/work space/job.sh",
		"true && ./job.sh prod", "sh <job.sh", `. "$PWD/job.sh"`, "x=$(cat job.sh)", "exec(open('job.sh').read())",
		`sh "${PWD}"/job.sh`, `sh j\ob.sh`, `sh "jo"b.sh`, "echo x >> job.sh; sh job.sh",
	} {
		assert.Equal(t, []string{"job.sh"}, w.pinned(command("tool", arg)), arg)
	}
	for _, arg := range []string{"my job, v2.sh", "--file=my job, v2.sh", `sh "my job, v2.sh" now`} {
		assert.Equal(t, []string{"my job, v2.sh"}, w.pinned(command("tool", arg)), arg)
	}
	for _, entry := range []statement.Entry{
		command("make", "-C", "sub", "-f", "inner.sh"), command("sh", "-c", "cd sub && sh inner.sh"), command("sub/inner.sh"),
		{Program: "sh", Argv: []string{"inner.sh"}, Dir: "sub"}, {Program: "./inner.sh", Dir: "sub"},
		command("make", "-Csub", "-f", "inner.sh"), command("sh", "-c", "cd -- sub; sh inner.sh"),
		{Program: "sh", Argv: []string{"-c", "$D/inner.sh"}, Env: map[string]string{"D": "sub"}},
		{Program: "bash", Env: map[string]string{"BASH_ENV": "sub/inner.sh"}},
	} {
		assert.Equal(t, []string{"sub/inner.sh"}, w.pinned(entry), "%+v", entry)
	}
	assert.Empty(t, w.pinned(command("tool", ".", "./...", "sub", "absent.sh", "/etc/passwd", "-", "", "main..topic", "/dev/stderr")))
	assert.Empty(t, w.pinned(command("echo", "job.sh")), "echo is known not to read it")
	assert.Empty(t, w.pinned(command("sh", "-c", "echo ran >> job.sh 2>'sub/inner.sh'")), "what is only written to is meant to change")
}

func TestFoldersAndGlobs(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"app/a.sh", "app/.hidden", "app/deep/b.sh", "lib/c.sh", "top.sh", "odd[1].sh", tray.ManifestPath} {
		w.Write(name, "")
	}
	w.Write("decoy/real.sh", "")
	w.Write("decoy/*.sh", "")
	w.link("app/lib", "../lib")
	w.link("app/loop", ".")
	for pattern, expected := range map[string][]string{
		"app":          {"app/.hidden", "app/a.sh", "app/deep/b.sh", "app/lib", "app/lib/c.sh", "app/loop"},
		"app/**/*.sh":  {"app/a.sh", "app/deep/b.sh", "app/lib", "app/lib/c.sh", "app/loop"},
		"app/*.sh":     {"app/a.sh"},
		"./lib/":       {"lib/c.sh"},
		"{top,lib}*":   {"lib/c.sh", "top.sh"},
		`odd\[1\].sh`:  {"odd[1].sh"},
		"decoy/*.sh":   {"decoy/*.sh", "decoy/real.sh"},
		".zqk":         {".zqk"},
		"*/deep/[b].*": {"app/deep/b.sh", "app/lib", "app/loop"},
	} {
		assert.Equal(t, expected, w.pinned(statement.Entry{Program: "true", Files: []string{pattern}}), pattern)
	}
}

func TestAPinnedFolderCoversEveryChange(t *testing.T) {
	for name, alter := range map[string]func(world){
		"edit":   func(w world) { w.Write("data/7", "other") },
		"add":    func(w world) { w.Write("data/new/file", "") },
		"remove": func(w world) { require.NoError(t, os.Remove(filepath.Join(w.Root, "data/7"))) },
		"rename": func(w world) {
			require.NoError(t, os.Rename(filepath.Join(w.Root, "data/7"), filepath.Join(w.Root, "data/7x")))
		},
		"link": func(w world) { w.link("data/7", "8") },
	} {
		for _, files := range []int{10, 150} {
			t.Run(fmt.Sprint(name, files), func(t *testing.T) {
				w := newWorld(t)
				for i := range files {
					w.Write(fmt.Sprint("data/", i), "same")
				}
				entry := statement.Entry{Program: "true", Files: []string{"data"}}
				assert.Equal(t, files > 100, len(w.pinned(entry)) == 1, "a large folder is one pin")
				w.trust("job", entry)
				result, _ := w.run("job")
				require.True(t, result.Started)
				alter(w)
				result, _ = w.run("job")
				assert.Equal(t, statement.CauseSignature, result.Decision.Cause)
			})
		}
	}
}

func TestNothingLeavesTheWorkspaceUnseen(t *testing.T) {
	w := newWorld(t)
	outside := filepath.Join(w.Home, "outside")
	require.NoError(t, os.MkdirAll(filepath.Join(outside, "deep"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "x.sh"), nil, 0o700))
	w.Write("x.sh", "")
	w.link("out", outside)
	w.link("deep", filepath.Join(outside, "deep"))
	w.link("held/file", filepath.Join(outside, "x.sh"))
	w.link("held/dir", outside)
	w.link("dangling", filepath.Join(outside, "to-be-made"))
	w.link("twice", "dangling")
	w.link("sub/own.sh", "/proc/self/cwd/x.sh")

	for _, entry := range []statement.Entry{
		{Program: "true", Dir: ".."}, {Program: "true", Dir: outside}, {Program: "true", Dir: "out"},
		{Program: "true", Files: []string{"../outside/x.sh"}}, {Program: "true", Files: []string{outside}},
		{Program: "true", Files: []string{"out"}}, {Program: "true", Files: []string{"out/*.sh"}},
		command("sh", "deep/../x.sh"), command("deep/../x.sh"),
		{Program: "sh", Argv: []string{"own.sh"}, Dir: "sub"}, command("/proc/self/cwd/x.sh"),
		{Program: "true", Files: []string{strings.Repeat("{,}", 40) + "z"}},
	} {
		_, err := w.tray.Request(entry, nil, "")
		assert.ErrorIs(t, err, statement.ErrMalformed, "%+v", entry)
	}
	for _, entry := range []statement.Entry{
		command("rm", "-r", "out/"), command("touch", "out/new"), command("cp", "a", "dangling"), command("sh", "-c", "echo x > twice"), command("held/file"), command("sh", "out/x.sh"),
		{Program: "true", Files: []string{"held"}},
	} {
		request, err := w.tray.Request(entry, nil, "")
		require.NoError(t, err)
		require.NotEmpty(t, request.Command.AllPins(), "%+v", entry)
		for _, pin := range request.Command.AllPins() {
			assert.True(t, tray.Escapes(pin), "%+v", pin)
			assert.Contains(t, pin.Link, outside)
		}
	}
}

func TestASignatureDoesNotOutlastASwapForALink(t *testing.T) {
	w := newWorld(t)
	w.Write("build/x", "")
	w.Write("one/Makefile", "")
	w.Write("two/Makefile", "")
	w.trust("clean", command("ls", "build/"))
	w.trust("make", statement.Entry{Program: "ls", Dir: "one"})
	w.link("build", w.Home)
	w.link("one", "two")
	for _, name := range []string{"clean", "make"} {
		result, _ := w.run(name)
		assert.Equal(t, statement.CauseSignature, result.Decision.Cause, name)
	}
}

func TestPipesDevicesAndLoopsDoNotHang(t *testing.T) {
	w := newWorld(t)
	w.Write("held/file", "")
	require.NoError(t, syscall.Mkfifo(filepath.Join(w.Root, "held/pipe"), 0o600))
	w.link("zero", "/dev/zero")
	w.link("ping", "pong")
	w.link("pong", "ping")
	for _, entry := range []statement.Entry{
		command("sh", "held/pipe"), command("cat", "zero"), command("./held/pipe"), command("./ping"), command("cat", "ping"),
		{Program: "true", Files: []string{"held"}}, {Program: "true", Files: []string{"zero"}}, {Program: "true", Dir: "ping"},
	} {
		_, err := w.tray.Request(entry, nil, "")
		assert.ErrorIs(t, err, statement.ErrMalformed, "%+v", entry)
	}

	require.NoError(t, os.Mkdir(filepath.Join(w.Root, ".zqk"), 0o700))
	require.NoError(t, syscall.Mkfifo(filepath.Join(w.Root, tray.ManifestPath), 0o600))
	_, err := w.tray.Load()
	assert.ErrorContains(t, err, "not a plain file")
}

func TestTooMuchToPinIsRefusedWithoutReadingIt(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.Truncate(w.Write("sparse", ""), 8<<30+1))
	_, err := w.tray.Request(command("cat", "sparse"), nil, "")
	assert.ErrorContains(t, err, "8 GiB")
}

func TestASignatureCannotBeHadWithoutTheScript(t *testing.T) {
	t.Run("absent while it is signed", func(t *testing.T) {
		for _, entry := range []statement.Entry{
			command("sh", "-e", "job.sh"), command("sh", "-c", "./job.sh now"), command("sh", "-c", "bash job.sh"),
			command("sh", "-eo", "nounset", "job.sh"), command("sh", "+o", "xtrace", "job.sh"), command("sh", "-ec", "./job.sh now"),
			command("sh", "-o", "nounset", "-c", "/bin/sh job.sh"), command("python3", "-W", "ignore", "job.sh"),
		} {
			w := newWorld(t)
			w.trust("job", entry)
			w.Write("job.sh", "true")
			trust, err := w.tray.Verify(t.Context(), "job")
			require.NoError(t, err)
			assert.Equal(t, validation.TrustInvalid, trust.State, "%q", entry.Argv)
		}
	})
	t.Run("but what the script writes is not its code", func(t *testing.T) {
		w := newWorld(t)
		w.Write("job.sh", `echo x >> "$1"`)
		w.trust("job", command("sh", "-eu", "job.sh", "out"))
		for range 2 {
			result, _ := w.run("job")
			assert.True(t, result.Started)
		}
	})
	t.Run("reached through a link from outside", func(t *testing.T) {
		w := newWorld(t)
		w.Write("good", "")
		w.Write("bad", "")
		w.link("job", "good")
		require.NoError(t, os.Symlink(w.Root, filepath.Join(w.Home, "alias")))
		w.trust("job", command("cat", filepath.Join(w.Home, "alias", "job")))
		w.link("job", "bad")
		result, _ := w.run("job")
		assert.Equal(t, statement.CauseSignature, result.Decision.Cause)
	})
	t.Run("removed afterwards, which is a logged denial", func(t *testing.T) {
		for _, entry := range []statement.Entry{command("cat", "job[1]"), command("./job[1]")} {
			w := newWorld(t)
			path := w.Write("job[1]", "#!/bin/sh\n")
			w.trust("job", entry)
			result, _ := w.run("job")
			require.True(t, result.Started)
			require.NoError(t, os.Remove(path))
			result, _ = w.run("job")
			assert.Equal(t, statement.CauseSignature, result.Decision.Cause)
			assert.Contains(t, result.Decision.Reason, "job")
			assert.NotZero(t, result.Decision.Record)
		}
	})
}

func TestPolicySeesTheFolderThatALinkLeadsTo(t *testing.T) {
	w := newWorld(t, kgovtest.Policy("POL-p", `permit (principal, action, resource); forbid (principal, action, resource) when { context.dir == "prod" };`))
	w.Write("prod/x", "")
	w.link("docs", "prod")
	result, _ := w.exec(statement.Entry{Program: "true", Dir: "docs"})
	assert.Equal(t, statement.CauseForbid, result.Decision.Cause)
}

// swapping is a context that acts once hashing has been going for a while.
type swapping struct {
	context.Context
	looks atomic.Int32
	swap  func()
}

func (s *swapping) Err() error {
	if s.looks.Add(1) == 20 {
		s.swap()
	}
	return nil
}

func TestALargeFileGivesNoTimeToSwapAnythingElse(t *testing.T) {
	for name, c := range map[string]struct {
		entry statement.Entry
		swap  func(w world)
		named string
	}{
		"a script":           {command("sh", "job.sh"), func(w world) { w.Write("job.sh", "false") }, "job.sh"},
		"a link to a script": {command("./run"), func(w world) { w.link("run", "other/job.sh") }, "run"},
		"the folder":         {statement.Entry{Program: "cat", Dir: "here"}, func(w world) { w.link("here", "other") }, "here"},
		"a folder it names":  {command("ls", "here"), func(w world) { w.link("here", w.Home) }, "here"},
		"a file yet to come": {command("cat", "later"), func(w world) { w.Write("later", "") }, "later"},
		"a glob's matches":   {statement.Entry{Program: "cat", Files: []string{"other/*.sh"}}, func(w world) { w.Write("other/new.sh", "") }, "other"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for _, file := range []string{"job.sh", "other/job.sh", "here/x"} {
				w.Write(file, `cat "$1"`) // so that the large file is hashed
			}
			w.link("run", "job.sh")
			require.NoError(t, os.Truncate(w.Write("prod", ""), 192<<20))
			ctx := &swapping{Context: t.Context(), swap: func() { c.swap(w) }}
			_, err := w.tray.WithContext(ctx).Request(c.entry, []string{filepath.Join(w.Root, "prod")}, "")
			assert.Regexp(t, `"`+c.named+`(/.*)?": it changed`, err)
		})
	}
}

func TestAnOverlongPathIsNeverFollowed(t *testing.T) {
	w := newWorld(t)
	long := strings.Repeat("a/", 400_000)
	for _, entry := range []statement.Entry{command(long), {Program: "true", Dir: long + "a"}, {Program: "true", Files: []string{long + "a"}}} {
		_, err := w.tray.Request(entry, nil, "")
		assert.ErrorIs(t, err, statement.ErrMalformed)
	}
	assert.Empty(t, w.pinned(command("sh", "-C", long)))
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"cd sub && sh ../job.sh > out", "-Csub", "file://%2e/$PWD/..//job.sh", `"a b"\ c,@d`} {
		f.Add(seed, "sub/**/{a,b}*")
	}
	w := newWorld(f)
	w.Write("job.sh", "")
	w.Write("sub/a", "")
	w.link("sub/up", "..")
	f.Fuzz(func(t *testing.T, argument, pattern string) {
		request, err := w.tray.Request(statement.Entry{Program: "sh", Argv: []string{"-c", argument}, Files: []string{pattern}}, []string{argument}, "")
		if err == nil {
			changed, err := w.tray.ChangedFiles(request.Command)
			require.NoError(t, err)
			require.Empty(t, changed)
		}
	})
}
