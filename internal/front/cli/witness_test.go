//go:build unix

package cli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func TestLitewitnessShowsACutAndAFork(t *testing.T) {
	t.Parallel()
	lite, enrol := startLitewitness(t)
	w := newWitnessed(t)
	assert.Contains(t, w.cosign(1, lite).Stderr, "its operator adds the origin kgov/")
	enrol(w)
	w.grow(2)
	oldNote := w.save("old.note", w.cosign(0, lite).Stdout)
	oldExport, oldBackup := w.copyOf("old.jsonl", "audit", "export"), w.copyOf("old.db", "db", "backup")

	// With no kept note, it learns the witness's size from a 409.
	w.grow(4)
	require.NoError(t, os.RemoveAll(workspace.HostFolder(w.DB)))
	printed := w.cosign(0, lite).Stdout
	assert.Equal(t, printed, w.Kgov(0, "", "audit", "checkpoint", "--cosigned").Stdout)
	newNote := w.save("new.note", "\ufeff"+strings.ReplaceAll(printed, "\n", "\r\n")+"\r\n")
	w.grow(1)
	const vouched = "the first 7 of 8 records, by lite.example at "
	assert.Contains(t, w.Kgov(0, "", "audit", "verify").Stdout, "none of it")
	live := w.Kgov(0, "", append([]string{"audit", "verify"}, lite.flags()...)...).Stdout
	assert.Contains(t, live, vouched)
	assert.NotContains(t, live, "could have been cut off")
	keyFile := w.save("witness.vkey", "# from its operator\r\n"+lite.key+"\r\n")
	for _, file := range []string{w.copyOf("new.jsonl", "audit", "export"), w.copyOf("new.db", "db", "backup")} {
		assert.Contains(t, w.auditor(0, "verify", file, "--checkpoint", newNote, "--witness-key", keyFile).Stdout, vouched)
		assert.Contains(t, w.auditor(0, append([]string{"report", file, "-f", "html", "--checkpoint", newNote}, lite.flags()...)...).Stdout, vouched)
		assert.Contains(t, w.auditor(1, append([]string{"verify", file, "--checkpoint", oldNote}, lite.flags()...)...).Stderr, "no note at hand is its last")
	}

	// Whoever cut the log hands over the old note. Only the witness, or the new note, gives that away.
	for _, cut := range []string{oldExport, oldBackup} {
		assert.Contains(t, w.auditor(0, "verify", cut, "--checkpoint", oldNote, "--witness-key", lite.key).Stdout, "could have been cut off")
		assert.Contains(t, w.auditor(1, "verify", cut, "--checkpoint", newNote, "--witness-key", lite.key).Stderr, "cut short")
		assert.Contains(t, w.auditor(1, append([]string{"verify", cut, "--checkpoint", oldNote}, lite.flags()...)...).Stderr, "cut short")
	}
	forked := w.rolledBack(oldBackup)
	assert.Contains(t, forked.cosign(1, lite).Stderr, "it has cosigned 7 records, and the log has only 3")
	for _, more := range []int{4, 1} { // to the witness's size, and past it
		forked.grow(more)
		assert.Contains(t, forked.cosign(1, lite).Stderr, "history was rewritten")
		assert.Contains(t, forked.Kgov(1, "", "audit", "verify", "--checkpoint", newNote, "--witness-key", lite.key).Stderr, "history was rewritten")
		forked.Kgov(1, "", append([]string{"audit", "verify", "--checkpoint", oldNote}, lite.flags()...)...)
	}
	w.cosign(0, lite)
}

func TestAnAuditTrustsOnlyTheKeysThatItIsGiven(t *testing.T) {
	t.Parallel()
	w, honest, other, namesake := newWitnessed(t), startMock(t, "w.example"), startMock(t, "other.example"), startMock(t, "w.example")
	w.grow(1)
	honest.with(func() { honest.clock = -2 * time.Hour })
	both := w.cosign(0, honest.peer, other.peer).Stdout
	assert.Equal(t, 1, strings.Count(both, "\n\n"), "one note has both cosignatures")
	early, plain := w.copyOf("early.jsonl", "audit", "export"), w.save("plain.txt", w.Kgov(0, "", "audit", "checkpoint").Stdout)
	verify := func(code int, printed string, flags ...string) kgovtest.Output {
		return w.auditor(code, append([]string{"verify", early, "--checkpoint", w.save("note", printed)}, flags...)...)
	}

	assert.Contains(t, verify(0, both, "--witness-key", honest.key, "--witness-key", other.key, "-f", "json").Stdout, `"witness": "other.example"`)
	assert.Contains(t, verify(1, both, "--witness-key", other.key, "--witness-key", namesake.key).Stderr, "no note at hand is cosigned")
	assert.Contains(t, verify(1, strings.Replace(both, "\n2\n", "\n1\n", 1), "--witness-key", honest.key).Stderr, "invalid signature")
	assert.Contains(t, verify(1, both, "--witness-key", honest.key, "--witnessed-since", "1h").Stderr, "too long ago")
	verify(0, both, "--witness-key", honest.key, "--witnessed-since", "3h")
	verify(0, w.Kgov(0, "", "audit", "checkpoint", "--cosigned", "-f", "json").Stdout, "--witness-key", honest.key)
	assert.Contains(t, verify(1, both, "--witness-key", "w.example+0+AAAA").Stderr, "is not a witness's key")
	verify(2, both, "--witness", honest.url)

	checkpoint, _, _ := strings.Cut(both, "\n\n")
	assert.Contains(t, verify(1, checkpoint+"\n\n"+honest.cosignature(checkpoint+"\n", time.Now().Add(time.Hour)), "--witness-key", honest.key).Stderr, "in the future")
	private, public, err := cosignature.GenerateMLDSAKey("pq.example")
	require.NoError(t, err)
	signer, err := cosignature.NewSignerForCosignatureV1(private)
	require.NoError(t, err)
	postQuantum, err := note.Sign(&note.Note{Text: checkpoint + "\n"}, signer)
	require.NoError(t, err)
	assert.Contains(t, verify(0, string(postQuantum), "--witness-key", public).Stdout, "all 2 records, by pq.example")

	// A witness that publishes its checkpoints needs nothing from the store but its id.
	asking := append([]string{"verify", early, "--checkpoint", plain}, other.flags()...)
	w.auditor(0, asking...)
	w.grow(1)
	w.cosign(0, other.peer)
	assert.Contains(t, w.auditor(1, asking...).Stderr, "cut short")
	w.auditor(1, "verify", early, "--checkpoint", plain, "--witness", honest.url, "--witness-key", namesake.key)
}

func TestAWitnessIsAskedAndNotJustRead(t *testing.T) {
	t.Parallel()
	w, m := newWitnessed(t), startMock(t, "w.example")
	w.grow(1)
	oldNote, cut := w.cosign(0, m.peer).Stdout, w.copyOf("cut.jsonl", "audit", "export")
	w.grow(2)
	w.cosign(0, m.peer)
	m.with(func() { m.last = oldNote }) // what a witness publishes may lag by an hour
	assert.Contains(t, w.auditor(1, append([]string{"verify", cut, "--checkpoint", w.save("old.note", oldNote)}, m.flags()...)...).Stderr, "cut short")
	assert.Contains(t, w.Kgov(0, "", append([]string{"audit", "verify"}, m.flags()...)...).Stdout, "all 4 records")
}

func TestOneWitnessCannotSayThatAnothersNoteIsItsLast(t *testing.T) {
	t.Parallel()
	w, asked, other := newWitnessed(t), startMock(t, "asked.example"), startMock(t, "other.example")
	checkpoint := w.Kgov(0, "", "audit", "checkpoint").Stdout
	w.cosign(0, asked.peer)
	answer := asked.cosignature(checkpoint, time.Now()) + other.cosignature(checkpoint, time.Now().Add(-time.Hour))
	asked.with(func() {
		asked.instead = func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, answer)
		}
	})
	assert.Contains(t, w.Kgov(0, "", append([]string{"audit", "verify", "--witness-key", other.key}, asked.flags()...)...).Stdout, "could have been cut off")
}

func TestWitnessedSinceTakesItsDayFromTheZone(t *testing.T) {
	t.Parallel()
	w, m := newWitnessed(t), startMock(t, "w.example")
	checkpoint := w.Kgov(0, "", "audit", "checkpoint").Stdout
	// In New York it was still March.
	signed := w.save("note", checkpoint+"\n"+m.cosignature(checkpoint, time.Date(2020, time.April, 1, 1, 0, 0, 0, time.UTC)))
	for _, command := range []string{"report", "access"} {
		args := []string{"audit", command, "--checkpoint", signed, "--witness-key", m.key, "--witnessed-since", "2020-04-01"}
		w.Kgov(0, "", args...)
		assert.Contains(t, w.Kgov(1, "", append(args, "--zone", "America/New_York")...).Stderr, "too long ago")
	}
}

func TestTheRunnersCommandsCannotReadTheLogsKey(t *testing.T) {
	if !hasNamespaces() {
		t.Skip("skipped: the runner needs Linux's namespaces")
	}
	t.Parallel()
	w, m := newWitnessed(t), startMock(t, "w.example")
	key, err := os.ReadFile(w.KeyFile("log"))
	require.NoError(t, err)
	seen := filepath.Join(w.Home, ".local", "bin") // commands see the server's toolchains
	require.NoError(t, os.MkdirAll(seen, 0o700))
	keyFile, beside := w.save(".local/bin/log.key", string(key)), w.save(".local/bin/beside", "in view")
	w.Kgov(0, "ana", "tray", "add", "peek", "--runner", "--", "sh", "-c", `for name in beside log.key; do cat "$0/$name"; done; true`, filepath.Dir(beside))
	w.Kgov(0, "ana", "tray", "sign", "peek", "--yes")

	process := w.Command("", append([]string{"serve", "--listen", "127.0.0.1:0", "--runner", "--secrets", w.save("secrets.yaml", "{}"), "--sign", keyFile}, m.flags()...)...)
	process.Env = append(process.Env, "HOME="+w.Home, "PATH="+seen+":"+os.Getenv("PATH"))
	pipe, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	var serving struct{ URL string }
	for log := json.NewDecoder(pipe); serving.URL == ""; {
		require.NoError(t, log.Decode(&serving))
	}
	assert.Equal(t, "in view", w.Kgov(0, "bot", "tray", "run", "peek", "--db", serving.URL).Stdout)
}

func TestAWitnessThatLiesOrFailsChangesNothing(t *testing.T) {
	t.Parallel()
	w, m, honest, impostor := newWitnessed(t), startMock(t, "w.example"), startMock(t, "honest.example"), startMock(t, "w.example")
	w.grow(1)
	kept := w.cosign(0, m.peer).Stdout
	w.grow(3)
	now := w.Kgov(0, "", "audit", "checkpoint").Stdout
	says := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", honest.url+"/add-checkpoint")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	var tries atomic.Int64
	for want, answer := range map[string]http.HandlerFunc{
		`answered 500, "\x1b[2J"`:        says(500, "\x1b[2J"),
		"answered 307":                   says(307, ""),
		"answered 409":                   says(409, "many"),
		"which is no cosignature":        says(200, "<html>"),
		`200, "", which is no`:           says(200, ""),
		"longer than the limit":          says(200, strings.Repeat("— a AAAAAAAA\n", 1<<15)),
		"not cosigned by any key":        says(200, impostor.cosignature(now, time.Now())),
		"invalid signature":              says(200, kept[strings.LastIndex(kept, "—"):]),
		"dated in the future":            says(200, m.cosignature(now, time.Now().Add(time.Hour))),
		"has cosigned 99 records":        says(409, "99\n"),
		"headers exceeded":               func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Long", strings.Repeat("a", 1<<20)) },
		"names another size":             func(w http.ResponseWriter, r *http.Request) { says(409, fmt.Sprintln(3+tries.Add(1)%2))(w, r) },
		"the witness " + m.url + ": EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		m.with(func() { m.instead = answer })
		output := w.cosign(1, m.peer)
		assert.Contains(t, output.Stderr, want)
		assert.Empty(t, output.Stdout, want)
	}
	assert.Equal(t, kept, w.Kgov(0, "", "audit", "checkpoint", "--cosigned").Stdout)
	assert.Contains(t, w.cosign(1, m.peer, honest.peer).Stdout, "— honest.example ")

	m.with(func() { m.instead = nil })
	assert.Contains(t, w.Kgov(0, "", "audit", "checkpoint", "--sign", w.KeyFile("log"), "--witness", m.url+"/").Stderr, "was not checked")
	assert.Contains(t, w.cosign(1, peer{"http://witness.invalid", m.key}).Stderr, "plain HTTP is only for this machine")
	key, err := os.ReadFile(w.KeyFile("log"))
	require.NoError(t, err)
	assert.Contains(t, w.Kgov(77, "", "audit", "checkpoint", "--sign", w.Write("log.key", string(key))).Stderr, "inside the workspace")
}

func TestAWitnessThatForgotIsNotShownAFork(t *testing.T) {
	t.Parallel()
	w, m := newWitnessed(t), startMock(t, "w.example")
	forked := w.rolledBack(w.copyOf("old.db", "db", "backup"))
	w.grow(2)
	forked.grow(3)
	w.cosign(0, m.peer)
	require.NoError(t, os.CopyFS(workspace.HostFolder(forked.DB), os.DirFS(workspace.HostFolder(w.DB))))
	m.with(func() { m.size = 0 })
	assert.Contains(t, forked.cosign(1, m.peer).Stderr, "history was rewritten")
	assert.Contains(t, forked.Kgov(1, "", "audit", "verify", "--witness-key", m.key).Stderr, "history was rewritten")
	w.cosign(0, m.peer)
}

func TestAServerIsWitnessedAndWaitsForNoWitness(t *testing.T) {
	t.Parallel()
	w, honest, hanging, ahead := newWitnessed(t), startMock(t, "honest.example"), startMock(t, "hanging.example"), startMock(t, "ahead.example")
	hung := make(chan struct{}, 100)
	hanging.with(func() {
		hanging.instead = func(_ http.ResponseWriter, r *http.Request) {
			hung <- struct{}{}
			<-r.Context().Done()
		}
	})
	ahead.with(func() { ahead.size = 99 })
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--sign", w.KeyFile("log"), "--witness-every", "1s"}
	w.Kgov(2, "", append(slices.Clone(serve), "--witness", honest.url)...)
	process := w.Command("", slices.Concat(serve, hanging.flags(), honest.flags(), ahead.flags())...)
	pipe, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	type line struct {
		Msg, URL, Witness string
		Records           int
	}
	log, seen := bufio.NewScanner(pipe), []line{}
	await := func(want line) {
		for !slices.Contains(seen, want) {
			require.True(t, log.Scan(), "the server ended before %v", want)
			seen = append(seen, line{})
			require.NoError(t, json.Unmarshal(log.Bytes(), &seen[len(seen)-1]), log.Text())
		}
	}
	await(line{Msg: "signing checkpoints"})
	url := seen[0].URL
	served := func(name string, args ...string) string { return w.Kgov(0, name, append(args, "--db", url)...).Stdout }

	<-hung
	served("bot", "request", "read", "q3")
	await(line{Msg: "cosigned", Witness: honest.url, Records: 2})
	await(line{Msg: "the log contradicts its witness", Witness: ahead.url})
	assert.Contains(t, served("ana", "audit", "verify", "--witness-key", honest.key, "--witnessed-since", "1h"), "all 2 records, by honest.example")

	// A client of the server can prove the log's growth to a witness of its own.
	own := startMock(t, "own.example")
	for range 2 {
		served("bot", "request", "read", "q4")
		assert.Contains(t, served("ana", append([]string{"audit", "checkpoint", "--sign", w.KeyFile("log")}, own.flags()...)...), "— own.example ")
	}
	await(line{Msg: "cosigned", Witness: honest.url, Records: 4})
	honest.with(func() { honest.instead = http.NotFound })
	await(line{Msg: "not cosigned", Witness: honest.url})

	response, err := http.Get(url + "/metrics")
	require.NoError(t, err)
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Contains(t, string(metrics), fmt.Sprintf("kgov_witness_records{witness=%q} 4\n", honest.url))
	assert.Regexp(t, fmt.Sprintf(`kgov_witness_failures_total\{witness=%q\} [1-9]`, honest.url), string(metrics))
	assert.Contains(t, string(metrics), fmt.Sprintf("kgov_witness_inconsistent{witness=%q} 0\n", honest.url))
	assert.Contains(t, string(metrics), fmt.Sprintf("kgov_witness_inconsistent{witness=%q} 1\n", ahead.url))
	assert.Contains(t, string(metrics), fmt.Sprintf("kgov_witness_timestamp_seconds{witness=%q} 0\n", hanging.url))

	require.NoError(t, process.Process.Signal(syscall.SIGTERM))
	await(line{Msg: "stopped"})
	assert.NoError(t, process.Wait())
}
