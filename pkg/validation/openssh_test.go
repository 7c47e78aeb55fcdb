package validation_test

import (
	"encoding/base64"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// run runs an outside program and returns what it printed.
func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), kgovtest.Need(t, program), args...)
	command.Stdin = strings.NewReader(stdin)
	output := kgovtest.Capture(t, command)
	require.Zero(t, output.Code, "%s %q: %s", program, args, output.Stderr)
	return output.Stdout
}

func keygen(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	run(t, "", "ssh-keygen", append([]string{"-q", "-f", path, "-N", "", "-a", "1"}, args...)...)
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// enrolled returns a world in which ACC-dev has a key, and a statement for it to sign.
func enrolled(t *testing.T, public string) (*kgovtest.World, func() string) {
	w := kgovtest.New(t, []statement.Change{
		{Op: statement.PutAccount, Account: "ACC-dev", Kind: statement.Human},
		{Op: statement.AddKey, Account: "ACC-dev", Key: strings.TrimSpace(public)},
	})
	return w, func() string {
		unsigned, err := w.Prepare(t.Context(), "ACC-dev", statement.Body{Request: &kernel.Request{Action: "a", Resource: "r"}})
		require.NoError(t, err)
		return string(unsigned)
	}
}

func opensshVerifies(t *testing.T, public, namespace, message, signature string) {
	t.Helper()
	run(t, message, "ssh-keygen", "-Y", "verify", "-f", save(t, "ACC-dev "+public), "-I", "ACC-dev", "-n", namespace, "-s", save(t, signature))
}

// signsBothWays checks our signature with kgov and with ssh-keygen.
func signsBothWays(t *testing.T, key *validation.KeyFile, public string) {
	t.Helper()
	w, prepare := enrolled(t, public)
	envelope, err := validation.Sign(key, []byte(prepare()))
	require.NoError(t, err)
	opensshVerifies(t, public, "kgov", envelope.Statement, envelope.Signature)
	_, err = w.Submit(t.Context(), envelope)
	require.NoError(t, err)
}

var keyTypes = [][]string{
	{"-t", "ed25519"}, {"-t", "ecdsa", "-b", "256"}, {"-t", "ecdsa", "-b", "384"}, {"-t", "ecdsa", "-b", "521"}, {"-t", "rsa", "-b", "2048"},
}

func TestSignaturesInteroperateWithSSHKeygen(t *testing.T) {
	for _, kind := range keyTypes {
		t.Run(strings.Join(kind, ""), func(t *testing.T) {
			path := keygen(t, kind...)
			public := read(t, path+".pub")
			key, err := validation.OpenKeyFile(path, nil)
			require.NoError(t, err)
			assert.Contains(t, run(t, "", "ssh-keygen", "-l", "-f", path), validation.Fingerprint(key.Public))
			signsBothWays(t, key, public)

			w, prepare := enrolled(t, public)
			for _, hash := range []string{"sha512", "sha256"} {
				unsigned := prepare()
				signature := run(t, unsigned, "ssh-keygen", "-Y", "sign", "-n", "kgov", "-O", "hashalg="+hash, "-f", path)
				_, err = w.Submit(t.Context(), statement.Envelope{Statement: unsigned, Signature: signature})
				require.NoError(t, err)
			}
		})
	}
}

func TestEntrySignaturesInteroperateWithSSHKeygen(t *testing.T) {
	path := keygen(t, "-t", "ed25519")
	key, err := validation.OpenKeyFile(path, nil)
	require.NoError(t, err)
	entry := statement.Entry{Name: "test", Program: "make", Env: map[string]string{"B": "<é>", "A": "1"}, SignedBy: "ACC-dev"}
	const signedBytes = `{"entry":{"env":{"A":"1","B":"<é>"},"name":"test","program":"make","signed_by":"ACC-dev"},"project":"shop"}`

	ours, err := validation.SignEntry(key, entry, "shop")
	require.NoError(t, err)
	blob, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(ours, "sshsig:"))
	require.NoError(t, err)
	opensshVerifies(t, read(t, path+".pub"), "kgov-entry", signedBytes, string(pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: blob})))

	w, _ := enrolled(t, read(t, path+".pub"))
	w.Change(statement.Change{Op: statement.GrantRole, Account: "ACC-dev", Role: "signer"})
	for _, c := range []struct {
		namespace, message string
		state              validation.TrustState
	}{
		{"kgov-entry", signedBytes, validation.TrustSigned},
		{"kgov", signedBytes, validation.TrustInvalid},
		{"kgov-entry", strings.Replace(signedBytes, "shop", "another", 1), validation.TrustInvalid},
	} {
		block, _ := pem.Decode([]byte(run(t, c.message, "ssh-keygen", "-Y", "sign", "-n", c.namespace, "-f", path)))
		entry.Signature = "sshsig:" + base64.StdEncoding.EncodeToString(block.Bytes)
		trust, err := w.Trust(t.Context(), entry)
		require.NoError(t, err)
		assert.Equal(t, c.state, trust.State)
	}
}

func TestSigningThroughSSHAgent(t *testing.T) {
	folder, err := os.MkdirTemp("", "agent") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	socket := filepath.Join(folder, "s")
	agent := exec.CommandContext(t.Context(), kgovtest.Need(t, "ssh-agent"), "-D", "-a", socket)
	require.NoError(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	t.Setenv("SSH_AUTH_SOCK", socket)
	require.Eventually(t, func() bool { _, err := os.Stat(socket); return err == nil }, time.Minute, 5*time.Millisecond)

	for _, kind := range keyTypes {
		path := keygen(t, kind...)
		key, err := validation.OpenKeyFile(path+".pub", nil)
		require.NoError(t, err)
		assert.False(t, key.Protection.NeedsPerson(), "an agent signs for anyone who asks")
		_, err = validation.Sign(key, []byte("x"))
		require.ErrorContains(t, err, "ssh-agent did not sign")
		run(t, "", "ssh-add", "-q", path)
		signsBothWays(t, key, read(t, path+".pub"))
	}

	t.Setenv("SSH_AUTH_SOCK", "")
	key, err := validation.OpenKeyFile(keygen(t)+".pub", nil)
	require.NoError(t, err)
	_, err = validation.Sign(key, []byte("x"))
	assert.ErrorContains(t, err, "no ssh-agent is running")
}

func TestPrivateKeyFiles(t *testing.T) {
	ecKey := run(t, "", "openssl", "ecparam", "-name", "prime256v1", "-genkey")
	openssh := read(t, keygen(t, "-t", "ed25519"))
	for name, content := range map[string]string{
		"SEC1 after its parameters": ecKey,
		"PKCS#8 P-256":              run(t, ecKey, "openssl", "pkcs8", "-topk8", "-nocrypt"),
		"PKCS#8 Ed25519":            run(t, "", "openssl", "genpkey", "-algorithm", "ed25519"),
		"PKCS#1":                    read(t, keygen(t, "-t", "rsa", "-b", "2048", "-m", "PEM")),
		"CRLF and a mark":           "\ufeff" + strings.ReplaceAll(openssh, "\n", "\r\n") + "\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			key, err := validation.OpenKeyFile(save(t, content), nil)
			require.NoError(t, err)
			assert.Equal(t, validation.Unprotected, key.Protection)
			signsBothWays(t, key, key.Public.String())
		})
	}
	for cause, path := range map[string]string{
		"1024 bits":      keygen(t, "-t", "rsa", "-b", "1024"),
		"cannot be read": save(t, openssh[:200]+"\n-----END OPENSSH PRIVATE KEY-----\n"),
		"no such file":   filepath.Join(t.TempDir(), "absent"),
		"longer than":    save(t, strings.Repeat("x", validation.MaxKeyFileBytes+1)),
	} {
		_, err := validation.OpenKeyFile(path, nil)
		assert.ErrorIs(t, err, validation.ErrKey)
		assert.ErrorContains(t, err, cause)
	}
}

func TestPassphrases(t *testing.T) {
	for name, path := range map[string]string{
		"OpenSSH": keygen(t, "-t", "ed25519", "-N", "open sesame"),
		"PEM":     keygen(t, "-t", "ecdsa", "-m", "PEM", "-N", "open sesame"),
	} {
		t.Run(name, func(t *testing.T) {
			asked := 0
			key, err := validation.OpenKeyFile(path, func() ([]byte, error) { asked++; return []byte("open sesame"), nil })
			require.NoError(t, err)
			assert.True(t, key.Protection.NeedsPerson())
			signsBothWays(t, key, read(t, path+".pub"))
			signsBothWays(t, key, read(t, path+".pub"))
			assert.Equal(t, 1, asked)

			for _, wrong := range []func() ([]byte, error){nil, func() ([]byte, error) { return []byte("guess"), nil }, func() ([]byte, error) { return nil, nil }} {
				if key, err = validation.OpenKeyFile(path, wrong); err == nil {
					err = key.Unlock()
				}
				assert.ErrorIs(t, err, validation.ErrKey)
			}
		})
	}
}

func TestGeneratedKeysAreOpenSSHKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	key, err := validation.GenerateKeyFile(path, "laptop", []byte("open sesame"))
	require.NoError(t, err)
	assert.Equal(t, read(t, path+".pub"), run(t, "", "ssh-keygen", "-y", "-P", "open sesame", "-f", path))
	assert.Equal(t, key.Public.String()+"\n", read(t, path+".pub"))
	before := read(t, path)
	_, err = validation.GenerateKeyFile(path, "", nil)
	assert.ErrorIs(t, err, os.ErrExist)
	assert.Equal(t, before, read(t, path))
}

func TestAKeyInPlaceOfItsNameIsNotEchoed(t *testing.T) {
	private := read(t, kgovtest.New(t).KeyFile("ana"))
	for _, given := range []string{private, "/shop/" + private, base64.StdEncoding.EncodeToString([]byte(private))} {
		_, err := validation.OpenKeyFile(given, nil)
		assert.EqualError(t, err, "a key was given where its file's name belongs")
	}
	_, err := validation.OpenKeyFile("", nil)
	assert.EqualError(t, err, "no key file is named")
	_, err = validation.OpenKeyFile(save(t, strings.ReplaceAll(private, "\n", " ")), nil)
	assert.ErrorContains(t, err, "its lines are joined")
}
