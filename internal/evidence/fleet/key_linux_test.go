package fleet

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// refusal returns what a server says when it does not start.
func (s *server) refusal(more ...string) string {
	s.T.Helper()
	said := len(s.log.String())
	s.startWith(append([]string{"--log", s.address()}, more...)...)
	require.Equal(s.T, 1, s.awaitExit())
	return s.log.String()[said:]
}

// dump returns every row of some tables, with bytes in hex.
func (f *fleet) dump(tables ...string) string {
	var queries []string
	for _, table := range tables {
		queries = append(queries, "TABLE "+table)
	}
	return f.sql(queries...)
}

func hexOf(text string) string { return hex.EncodeToString([]byte(text)) }

func TestOnlyAServerWithTheKeyJoins(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	first, other := f.servers[0], f.servers[1]
	first.start()
	first.awaitHealth()
	info, err := os.Stat(first.keyFile())
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())
	assert.Contains(t, first.log.String(), `"key_file":"`+first.keyFile()+`","next":"give every other server a copy`)
	secret := first.key()

	assert.Regexp(t, `(?s)there is none at .*store.db.log-key.*copy the key from the server that filled`, other.refusal())
	assert.NoFileExists(t, other.keyFile())
	assert.Contains(t, other.refusal("--log-key", f.schema.Key), "was filled with another key")
	assert.Contains(t, other.refusal("--log-key", secret), "the file of --log-key cannot be opened")
	saved := func(folder, content string, mode os.FileMode) string {
		path := filepath.Join(folder, "key")
		require.NoError(t, os.WriteFile(path, []byte(content), mode))
		require.NoError(t, os.Chmod(path, mode))
		return path
	}
	for _, content := range []string{"", secret[:40], "key: " + secret, strings.Repeat(secret, 100)} {
		assert.Contains(t, other.refusal("--log-key", saved(t.TempDir(), content, 0o600)), "is not 32 or more bytes in base64")
	}
	assert.Contains(t, other.refusal("--log-key", saved(t.TempDir(), secret, 0o644)), "is open to other users")
	assert.Contains(t, f.Kgov(1, "", "db", "purge", "--log", first.address(), "--log-key", saved(f.Root, secret, 0o600)).Stderr, "in the workspace")
	assert.NoFileExists(t, other.db)
	require.True(t, first.healthy(), "a server that is refused stops no other")

	for _, content := range []string{secret, secret + "\r\n", "\ufeff" + secret + "\n\n"} {
		mounted := filepath.Join(t.TempDir(), "mounted")
		require.NoError(t, os.Symlink(saved(t.TempDir(), content, 0o440), mounted))
		other.startWith("--log", other.address(), "--log-key", mounted)
		other.awaitHealth()
		title, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", other.process.Process.Pid))
		require.NoError(t, err)
		assert.NotContains(t, string(title), secret)
		other.kill()
	}
	raw, err := base64.StdEncoding.DecodeString(secret)
	require.NoError(t, err)
	seen := first.log.String() + other.log.String() + f.dump("kgov_head", "kgov_records", "kgov_agreed")
	for _, form := range []string{secret[:40], hexOf(secret), hex.EncodeToString(raw)} {
		assert.NotContains(t, seen, form)
	}

	// A key that has leaked is replaced by moving out, and in again.
	f.Kgov(0, "", "db", "detach", "--yes", "--log", first.address())
	first.awaitExit()
	require.NoError(t, os.Remove(first.keyFile()))
	f.schema = kgovtest.Database(t)
	f.startAll()
	assert.NotEqual(t, secret, first.key())
}

func TestNoConfinedCommandReadsTheKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 1)
	f.withRunner()
	only, shown := f.servers[0], t.TempDir()
	secret, err := os.ReadFile(f.schema.Key)
	require.NoError(t, err)
	for name, content := range map[string][]byte{"old-key": secret, "beside": []byte("this shows")} {
		require.NoError(t, os.WriteFile(filepath.Join(shown, name), content, 0o600))
	}
	look := fmt.Sprintf("cat %[1]s/beside %[1]s/key; true", shown)
	f.trust("deploy", look)
	f.env = []string{"PATH=" + shown + ":" + os.Getenv("PATH")} // the runner shows what is on it
	only.startWith("--log", only.address(), "--log-key", filepath.Join(shown, "old-key"))
	only.awaitHealth()
	only.kill()
	require.NoError(t, os.Rename(filepath.Join(shown, "old-key"), filepath.Join(shown, "key"))) // a place that is gone does no harm
	only.startWith("--log", only.address(), "--log-key", filepath.Join(shown, "key"))
	only.awaitHealth()

	var printed buffer
	require.NoError(t, second(tray.Open(f.client("bot")).Run(t.Context(), key("bot"), "deploy", tray.RunOptions{Stdout: &printed})))
	assert.Contains(t, printed.String(), "this shows")
	assert.NotContains(t, printed.String(), string(secret))

	f.Kgov(0, "", "db", "detach", "--yes", "--log", only.address(), "--log-key", f.schema.Key)
	inside := f.Kgov(0, "bot", "sandbox", "--read", shown, "--", "sh", "-c", look).Stdout
	assert.Contains(t, inside, "this shows")
	assert.NotContains(t, inside, string(secret))
}
