package validation_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestRealZQKSignaturesVerify(t *testing.T) {
	sample := kgovtest.Upstream(t, "zqk/samples/.zqk")
	keys, err := validation.ParsePublicKeys([]byte(read(t, filepath.Join(sample, "keystore", "auditor.pub"))))
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(sample, "process", "qa_success", "*.yaml"))
	require.NoError(t, err)
	require.Len(t, files, 3)
	for _, file := range files {
		var object map[string]string
		require.NoError(t, yaml.Unmarshal([]byte(read(t, file)), &object))
		assert.True(t, validation.VerifyP256(keys[0], []byte(object["item_id"]+object["status"]), object["signature"]))
		assert.False(t, validation.VerifyP256(keys[0], []byte(object["item_id"]+"failure"), object["signature"]))
	}
}

func TestZQKSignaturesGoThroughTheSameLookUp(t *testing.T) {
	_, signer := p256(t)
	w := kgovtest.New(t, []statement.Change{{Op: statement.AddKey, Account: "ACC-ben", Key: line(signer.PublicKey()), EntriesOnly: true}})
	entry := statement.Entry{Name: "purge", Argv: []string{"cache", "clear", "<&>"}, SignedBy: "ACC-ben"}
	var err error
	entry.Signature, err = validation.SignEntryForZQK(signer, entry)
	require.NoError(t, err)
	trust := func(alter func(*statement.Entry)) validation.Trust {
		altered := entry
		alter(&altered)
		trust, err := w.Trust(t.Context(), altered)
		require.NoError(t, err)
		return trust
	}
	assert.Equal(t, validation.TrustSigned, trust(func(*statement.Entry) {}).State)

	for cause, alter := range map[string]func(*statement.Entry){
		"no P-256 key of ACC-ben":   func(e *statement.Entry) { e.Argv = []string{"system", "purge"} },
		"no P-256 key of ACC-ana":   func(e *statement.Entry) { e.SignedBy = "ACC-ana" },
		"not an account here":       func(e *statement.Entry) { e.SignedBy = "" },
		"covers only name and argv": func(e *statement.Entry) { e.Program = "sh" },
		"more fields":               func(e *statement.Entry) { e.Env = map[string]string{"LD_PRELOAD": "x"} },
		"a zqk from the workspace":  func(e *statement.Entry) { e.Pins = []statement.Pin{{Path: "bin/zqk"}} },
		"cannot be read":            func(e *statement.Entry) { e.Signature = "xyz" },
	} {
		got := trust(alter)
		assert.Equal(t, validation.TrustInvalid, got.State, cause)
		assert.Contains(t, got.Reason, cause)
	}
	w.Change(statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(signer.PublicKey())})
	assert.Contains(t, trust(func(*statement.Entry) {}).Reason, "is revoked")

	_, err = validation.SignEntryForZQK(kgovtest.Key("ana"), entry)
	assert.ErrorContains(t, err, "only P-256")
}

func TestAnEntrySignatureCoversEveryFieldThatAffectsTheRun(t *testing.T) {
	w := kgovtest.New(t)
	entry := statement.Entry{Name: "deploy", Program: "sh", Approvals: 1, SignedBy: "ACC-ana", Pins: []statement.Pin{{Path: "a", SHA256: statement.DigestOf(nil)}}}
	var err error
	entry.Signature, err = validation.SignEntry(kgovtest.Key("ana"), entry, "shop")
	require.NoError(t, err)
	for name, alter := range map[string]func(*statement.Entry){
		"":          func(*statement.Entry) {},
		"name":      func(e *statement.Entry) { e.Name = "test" },
		"program":   func(e *statement.Entry) { e.Program = "bash" },
		"argv":      func(e *statement.Entry) { e.Argv = []string{""} },
		"dir":       func(e *statement.Entry) { e.Dir = "sub" },
		"env":       func(e *statement.Entry) { e.Env = map[string]string{"A": ""} },
		"pass_env":  func(e *statement.Entry) { e.PassEnv = []string{"A"} },
		"files":     func(e *statement.Entry) { e.Files = []string{"a"} },
		"approvals": func(e *statement.Entry) { e.Approvals = 0 },
		"timeout":   func(e *statement.Entry) { e.Timeout = "1s" },
		"pins": func(e *statement.Entry) {
			e.Pins = []statement.Pin{{Path: "a", SHA256: statement.DigestOf([]byte("x"))}}
		},
	} {
		altered := entry
		alter(&altered)
		trust, err := w.Trust(t.Context(), altered)
		require.NoError(t, err)
		assert.Equal(t, name == "", trust.Trusted(), name)
	}
}
