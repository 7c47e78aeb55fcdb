//go:build unix

package cli_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// A peer is a witness as its users know it.
type peer struct{ url, key string }

func (p peer) flags() []string { return []string{"--witness", p.url, "--witness-key", p.key} }

// A witnessed is a world whose log has a key.
type witnessed struct {
	*kgovtest.World
	asked int
}

func newWitnessed(t *testing.T) *witnessed {
	kgovtest.Binary(t)
	return &witnessed{World: kgovtest.New(t, kgovtest.Policy("POL-all", `permit (principal, action == Action::"read", resource);`))}
}

func (w *witnessed) grow(records int) {
	for range records {
		w.asked++
		w.Ask("bot", kernel.Request{Action: "read", Resource: strconv.Itoa(w.asked)})
	}
}

func (w *witnessed) cosign(code int, peers ...peer) kgovtest.Output {
	args := []string{"audit", "checkpoint", "--sign", w.KeyFile("log")}
	for _, p := range peers {
		args = append(args, p.flags()...)
	}
	return w.Kgov(code, "", args...)
}

func (w *witnessed) save(name, content string) string {
	path := filepath.Join(w.Home, name)
	require.NoError(w.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *witnessed) copyOf(name string, command ...string) string {
	path := filepath.Join(w.Home, name)
	w.Kgov(0, "", append(command, path)...)
	return path
}

// rolledBack returns the store as it would be if an earlier backup had taken its place.
func (w *witnessed) rolledBack(backup string) *witnessed {
	k, err := kernel.Open(backup)
	require.NoError(w.T, err)
	w.T.Cleanup(func() { require.NoError(w.T, k.Close()) })
	return &witnessed{World: &kgovtest.World{Kernel: k, T: w.T, Home: w.Home, Root: w.Root, DB: backup}, asked: 1000}
}

// auditor runs kgov where there is no store.
func (w *witnessed) auditor(code int, args ...string) kgovtest.Output {
	w.T.Helper()
	command := exec.CommandContext(w.T.Context(), kgovtest.Binary(w.T), append([]string{"audit"}, args...)...)
	command.Dir = w.T.TempDir()
	command.Env = []string{"HOME=" + command.Dir}
	output := kgovtest.Capture(w.T, command)
	require.Equal(w.T, code, output.Code, "%q\n%s%s", args, output.Stdout, output.Stderr)
	return output
}

// startLitewitness runs the real one on loopback. Enrol tells it of a log.
func startLitewitness(t *testing.T) (p peer, enrol func(*witnessed)) {
	program, control, folder := kgovtest.Need(t, "litewitness"), kgovtest.Need(t, "witnessctl"), t.TempDir()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	sshKey, err := ssh.NewPublicKey(public)
	require.NoError(t, err)
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	socket := kgovtest.Serve(t, func(ctx context.Context, listener net.Listener) {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		if connection, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keyring, connection)
		}
	})
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, db := free.Addr().String(), filepath.Join(folder, "witness.db")
	require.NoError(t, free.Close())

	process := exec.CommandContext(t.Context(), program, "-name", "lite.example", "-db", db, "-listen", address, "-ssh-agent", socket, "-key", ssh.FingerprintSHA256(sshKey))
	process.Env = []string{"HOME=" + folder}
	pipe, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	p.url = "http://" + address
	for log := bufio.NewScanner(pipe); p.key == ""; {
		require.True(t, log.Scan(), "litewitness ended")
		p.key = regexp.MustCompile(`lite\.example\+[\w+/=]+`).FindString(log.Text())
	}
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 10*time.Millisecond)

	return p, func(w *witnessed) {
		var signed struct {
			Origin string `json:"origin"`
			Key    string `json:"log_key"`
		}
		require.NoError(t, json.Unmarshal([]byte(w.Kgov(0, "", "audit", "checkpoint", "--sign", w.KeyFile("log"), "-f", "json").Stdout), &signed))
		for _, args := range [][]string{{"add-log"}, {"add-key", "-key", signed.Key}} {
			output, err := exec.CommandContext(t.Context(), control, append(args, "-db", db, "-origin", signed.Origin)...).CombinedOutput()
			require.NoError(t, err, string(output))
		}
	}
}

// A mockWitness follows the specification, with its monitoring call, until it is told to misbehave.
type mockWitness struct {
	peer
	name    string
	private ed25519.PrivateKey

	mutex sync.Mutex
	size  int64
	root  tlog.Hash
	// last is the note that it publishes.
	last string
	// clock is added to the time of its cosignatures.
	clock time.Duration
	// instead, if set, answers in its place.
	instead http.HandlerFunc
}

func startMock(t *testing.T, name string) *mockWitness {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	m := &mockWitness{name: name, private: private}
	m.key = fmt.Sprintf("%s+%x+%s", name, m.keyID(), base64.StdEncoding.EncodeToString(append([]byte{4}, public...)))
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mockWitness) with(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
}

func (m *mockWitness) keyID() []byte {
	sum := sha256.Sum256(append([]byte(m.name+"\n\x04"), m.private[ed25519.SeedSize:]...))
	return sum[:4]
}

func (m *mockWitness) cosignature(checkpoint string, at time.Time) string {
	signature := ed25519.Sign(m.private, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", at.Unix(), checkpoint))
	return "— " + m.name + " " + base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint64(m.keyID(), uint64(at.Unix())), signature...)) + "\n"
}

func (m *mockWitness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var instead http.HandlerFunc
	m.with(func() { instead = m.instead })
	if instead != nil {
		instead(w, r)
		return
	}
	m.with(func() {
		status, answer := m.answer(r, string(body))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	})
}

func (m *mockWitness) answer(r *http.Request, body string) (status int, answer string) {
	origin, _, _ := strings.Cut(m.last, "\n")
	if r.Method == http.MethodGet && r.URL.Path == fmt.Sprintf("/%x/checkpoint", sha256.Sum256([]byte(origin))) {
		return http.StatusOK, m.last
	}
	parts := strings.Split(body, "\n\n")
	if r.URL.Path != "/add-checkpoint" || len(parts) != 3 {
		return http.StatusNotFound, ""
	}
	head, checkpoint := strings.Split(parts[0], "\n"), strings.Split(parts[1], "\n")
	if head[0] != fmt.Sprint("old ", m.size) {
		return http.StatusConflict, fmt.Sprintln(m.size)
	}
	var proof tlog.TreeProof
	for _, line := range head[1:] {
		hash, _ := tlog.ParseHash(line)
		proof = append(proof, hash)
	}
	size, _ := strconv.ParseInt(checkpoint[1], 10, 64)
	root, _ := tlog.ParseHash(checkpoint[2])
	switch {
	case size == m.size && root != m.root:
		return http.StatusConflict, fmt.Sprintln(m.size)
	case m.size > 0 && tlog.CheckTree(proof, size, root, m.size, m.root) != nil:
		return http.StatusUnprocessableEntity, ""
	}
	answer = m.cosignature(parts[1]+"\n", time.Now().Add(m.clock))
	m.size, m.root, m.last = size, root, parts[1]+"\n\n"+parts[2]+answer
	return http.StatusOK, answer
}
