//go:build unix

package tray_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

const heading = "version: 1\nentries:\n  - name: job\n"

func (w world) manifest() string {
	content, err := os.ReadFile(filepath.Join(w.Root, tray.ManifestPath))
	require.NoError(w.T, err)
	return string(content)
}

func TestBadManifestsNameTheLineAndCause(t *testing.T) {
	w := newWorld(t)
	for manifest, cause := range map[string]string{
		heading + "    argv: [a]\n    aprovals: 2\n":            `:5: unknown key "aprovals"`,
		heading + "    argv: [a]\n    approvals: 1.9\n":         `:5: "1.9" is not a whole number`,
		heading + "    argv: [a]\n    approvals: 010\n":         `:5: "010" is not a whole number`,
		heading + "    argv: [a]\n    approvals:\n":             `:5: "" is not a whole number`,
		heading + "    argv: [a]\n    approvals: -1\n":          `:3: entry job: approvals must be`,
		heading + "    argv: [a]\n    argv: [b]\n":              `:5: the key "argv" is repeated`,
		heading + "    argv: [a]\n    env: {A: x, A: y}\n":      `:5: the key "A" is repeated`,
		heading + "    argv: go test\n":                         `:4: expected a list`,
		heading + "    argv:\n      - a: b\n":                   `:5: expected a single value`,
		heading + "    argv:\n      - a\n      -\n":             `:6: the list has an empty item`,
		heading + "    argv: [!!binary aGk=]\n":                 `:4: YAML tags`,
		heading + "    argv: [a]\n    timeout: 10\n":            `timeout "10" is not a length of time`,
		heading + "    argv: [a]\n    pass_env: [PATH]\n":       `PATH cannot be passed`,
		heading + "    argv: [a]\n  - name: job\n    argv: [b]": `:5: the name job is used on line 3 too`,
		heading + "\targv: [a]\n":                               `not valid YAML`,
		heading + "    argv: [\"caf\xe9\"]\n":                   `not valid YAML`,
		heading + "    argv: [a]\n---\nversion: 1\n":            `:5: the file holds a second document`,
		heading:       `the entry runs nothing`,
		"entries: []": `:1: version is missing`,
		"version: 1\nentries:\n- name: Job\n  argv: [a]": `:3: "Job" is not an entry name`,
	} {
		w.Write(tray.ManifestPath, manifest)
		_, err := w.tray.Load()
		require.ErrorIs(t, err, kernel.ErrMalformed, manifest)
		assert.ErrorContains(t, err, tray.ManifestPath)
		assert.ErrorContains(t, err, cause)
		assert.Error(t, w.tray.Add(tray.Entry{Entry: statement.Entry{Name: "other", Program: "true"}}))
		assert.Equal(t, manifest, w.manifest(), "a bad file is left as it is")
	}
}

func TestScalarsStayAsTyped(t *testing.T) {
	w := newWorld(t)
	words := []string{"sleep", "010", "no", "1e3", "0x10", "null", "~", "true", "2001-01-01", "1_000", ".5"}
	w.Write(tray.ManifestPath, heading+"    argv: ["+strings.Join(words, ", ")+"]\n    env: {N: 007}\n")
	entry, err := w.tray.Entry("job")
	require.NoError(t, err)
	assert.Equal(t, words, entry.Argv)
	assert.Equal(t, "007", entry.Env["N"])

	words = append(words, "", " padded ", "a: b", "#x", "- y", "[z]", "two\nlines\n\n", "\x1b[31m", "\u202e", "é", "'\"", "*a", "&b", "!c", "<<")
	require.NoError(t, w.tray.Add(tray.Entry{Entry: statement.Entry{Name: "odd", Argv: words}}))
	entry, err = w.tray.Entry("odd")
	require.NoError(t, err)
	assert.Equal(t, words, entry.Argv)
}

func TestASignatureSurvivesHowTheFileIsSaved(t *testing.T) {
	w := newWorld(t)
	w.Write("déploy now.sh", "true")
	w.trust("job", command("sh", "déploy now.sh"))
	clean := w.manifest()
	for _, saved := range []string{strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, "---\n# ours\n" + clean + "\n\n  \n", clean + "---\n", strings.TrimSpace(clean)} {
		w.Write(tray.ManifestPath, saved)
		trust, err := w.tray.Verify(t.Context(), "job")
		require.NoError(t, err)
		assert.True(t, trust.Trusted(), saved)
	}
}

func TestEditingKeepsCommentsAndLineEnds(t *testing.T) {
	const manifest = `# The team's commands.
$schema: tray.json
version: 1 # not 2
entries:
  # Before the first.
  - name: job
    program: cat # no bash here
    argv:
      - job.sh # the script
    files:
      # Why this is pinned.
      - lib.sh # shared
    signature: old # renew yearly
    # After the first.

  # Before the other.
  - name:   other
    argv:   [a,b]
# The end.
`
	for _, ending := range []string{"\n", "\r\n"} {
		w := newWorld(t)
		w.Write("job.sh", "")
		w.Write("lib.sh", "")
		path := w.Write(tray.ManifestPath, strings.ReplaceAll(manifest, "\n", ending))
		require.NoError(t, os.Chmod(path, 0o640))
		entry, err := w.tray.Entry("job")
		require.NoError(t, err)
		covered, err := w.tray.Cover(entry.Entry)
		require.NoError(t, err)
		_, _, err = w.tray.Sign(t.Context(), kgovtest.Key("ana"), covered, tray.FormatKgov)
		require.NoError(t, err)
		w.trust("second", command("true"))

		edited := w.manifest()
		for line := range strings.Lines(manifest) {
			if _, comment, ok := strings.Cut(line, "#"); ok {
				assert.Contains(t, edited, "#"+strings.TrimSuffix(comment, "\n")+ending)
			}
		}
		assert.Equal(t, strings.Count(manifest, "#"), strings.Count(edited, "#"), edited)
		assert.Contains(t, edited, strings.ReplaceAll("first.\n\n  # Before the other.\n  - name:   other\n    argv:   [a,b]\n", "\n", ending))
		assert.Equal(t, strings.Count(edited, "\n"), strings.Count(edited, ending))
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, 0o640, info.Mode().Perm())
		result, _ := w.run("job")
		assert.True(t, result.Started)
	}
}

func TestAddingToAFileOfCommentsKeepsThem(t *testing.T) {
	w := newWorld(t)
	w.Write(tray.ManifestPath, "# nothing yet")
	w.trust("job", command("true"))
	assert.True(t, strings.HasPrefix(w.manifest(), "# nothing yet\nversion: 1\n"), w.manifest())
}

func TestWhatIsSignedIsWhatWasShown(t *testing.T) {
	w := newWorld(t)
	w.Write(tray.ManifestPath, heading+"    argv: [status]\n")
	shown, err := w.tray.Entry("job")
	require.NoError(t, err)
	w.Write(tray.ManifestPath, heading+"    argv: [purge]\n")
	_, _, err = w.tray.Sign(t.Context(), kgovtest.Key("ana"), shown.Entry, tray.FormatKgov)
	assert.ErrorContains(t, err, "changed while it was being reviewed")
	_, _, err = w.tray.Sign(t.Context(), kgovtest.Key("bot"), shown.Entry, tray.FormatKgov)
	assert.ErrorIs(t, err, kernel.ErrRefused)
	assert.NotContains(t, w.manifest(), "signature")
}

func TestAnEditNeverChangesAnotherEntry(t *testing.T) {
	w := newWorld(t)
	w.Write("a", "")
	w.Write("b", "")
	manifest := heading + "    argv: [b]\n    files: &shared [a]\n  - name: other\n    argv: [x]\n    files: *shared\n"
	w.Write(tray.ManifestPath, manifest)
	entry, err := w.tray.Entry("job")
	require.NoError(t, err)
	covered, err := w.tray.Cover(entry.Entry)
	require.NoError(t, err)
	assert.ErrorContains(t, w.tray.Save(covered), "was left alone")
	assert.Equal(t, manifest, w.manifest())
}

func TestConcurrentEditsAllLand(t *testing.T) {
	w := newWorld(t)
	var editors sync.WaitGroup
	for i := range 10 {
		editors.Go(func() {
			assert.NoError(t, w.tray.Add(tray.Entry{Entry: statement.Entry{Name: fmt.Sprint("job", i), Program: "true"}}))
		})
	}
	editors.Wait()
	manifest, err := w.tray.Load()
	require.NoError(t, err)
	assert.Len(t, manifest.Entries, 10)
}

func TestAManifestLinkedOutOfTheWorkspaceIsNeitherReadNorWritten(t *testing.T) {
	w := newWorld(t)
	w.link(".zqk", w.Home)
	assert.ErrorContains(t, w.tray.Add(tray.Entry{Entry: statement.Entry{Name: "job", Program: "true"}}), "leads out of the workspace")
	assert.NoFileExists(t, filepath.Join(w.Home, "tray.yaml"))
}

func FuzzManifest(f *testing.F) {
	f.Add(heading + "    argv: [a, 010] # c\n    env: {A: b}\n    files: &f [x]\n  - {name: b, program: c, pass_env: *f}\n")
	f.Add("# only a comment")
	f.Add("version: 1\nentries:\n")
	w := newWorld(f)
	f.Fuzz(func(t *testing.T, manifest string) {
		w := world{&kgovtest.World{T: t, Root: w.Root}, w.tray}
		w.Write(tray.ManifestPath, manifest)
		before, err := w.tray.Load()
		if w.tray.Add(tray.Entry{Entry: statement.Entry{Name: "added", Program: "true"}}) != nil {
			require.Equal(t, manifest, w.manifest())
			return
		}
		require.NoError(t, err)
		after, err := w.tray.Load()
		require.NoError(t, err)
		require.Len(t, after.Entries, len(before.Entries)+1)
	})
}

func TestEditsOfEveryLayout(t *testing.T) {
	for manifest, expected := range map[string]string{
		"entries:\n- name: job\n  argv: [a] # why\n  files: # none yet\n  signed_by: ACC-old\n  signature: old\n\nversion: 1": "entries:\n- name: job\n  argv: [a] # why\n  files: [a] # none yet\n\nversion: 1",
		"version: 1\nentries:\n    - name: job\n      argv: [a]\n      signed_by: null":                                       "version: 1\nentries:\n    - name: job\n      argv: [a]\n      signed_by: null\n      files: [a]\n",
		"{version: 1, entries: [{name: job, argv: [a]}]}":                                                                     "{version: 1, entries: [{name: job, argv: [a], files: [a]}]}\n",
	} {
		w := newWorld(t)
		w.Write(tray.ManifestPath, manifest)
		require.NoError(t, w.tray.Save(statement.Entry{Name: "job", Argv: []string{"a"}, Files: []string{"a"}}))
		assert.Equal(t, expected, w.manifest())

		require.NoError(t, w.tray.Remove("job"))
		assert.NotContains(t, w.manifest(), "job")
		assert.ErrorIs(t, w.tray.Remove("job"), kernel.ErrNotFound)
		w.trust("again", command("true"))
	}
}

func TestSignKeepsACredentialOutOfTheLog(t *testing.T) {
	w := newWorld(t)
	entry := statement.Entry{Name: "login", Program: "true", Env: map[string]string{"DB_PASSWORD": "hunter2-Xq"}}
	require.NoError(t, w.tray.Add(tray.Entry{Entry: entry}))

	_, _, err := w.tray.Sign(t.Context(), kgovtest.Key("ana"), entry, tray.FormatKgov)
	require.ErrorIs(t, err, statement.ErrMalformed)
	assert.ErrorContains(t, err, "looks like a password")
	known, err := w.EntryNamed(t.Context(), "login")
	require.NoError(t, err)
	assert.Empty(t, known.Versions)

	_, trust, err := w.tray.NotSecret().Sign(t.Context(), kgovtest.Key("ana"), entry, tray.FormatKgov)
	require.NoError(t, err)
	assert.True(t, trust.Trusted())
}
