package zqkimport_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/zqkimport"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// A world is a store whose workspace is a copy of a ZQK one.
type world struct{ *kgovtest.World }

func copyOf(t *testing.T, root string, more ...[]statement.Change) world {
	t.Helper()
	w := world{kgovtest.New(t, more...)}
	require.NoError(t, os.CopyFS(w.Root, os.DirFS(root)))
	return w
}

func sample(t *testing.T, more ...[]statement.Change) world {
	t.Helper()
	return copyOf(t, filepath.Join(kgovtest.Repository(), "fixtures", "zqk", "workspace"), more...)
}

func decode[T any](t testing.TB, output kgovtest.Output) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &value), output.Stdout)
	return value
}

func (w world) dryRun(flags ...string) zqkimport.Import {
	w.T.Helper()
	return decode[zqkimport.Import](w.T, w.Kgov(0, "", append([]string{"zqk", "import", "--dry-run", "-f", "json"}, flags...)...))
}

func (w world) doImport() kgovtest.Output {
	w.T.Helper()
	return w.Kgov(0, "ana", "zqk", "import", "--yes")
}

func (w world) requireNothingToImport() {
	w.T.Helper()
	size := w.LogSize()
	w.doImport()
	require.Equal(w.T, size, w.LogSize())
}

// accounts describes each account as its kind, status and roles.
func (w world) accounts() map[statement.AccountID]string {
	w.T.Helper()
	accounts := map[statement.AccountID]string{}
	for account, err := range w.Accounts(w.T.Context(), "") {
		require.NoError(w.T, err)
		accounts[account.ID] = fmt.Sprintf("%s %s %s", account.Kind, account.Status, account.Roles)
	}
	return accounts
}

func (w world) auditorKeys() (keys []graph.Key) {
	w.T.Helper()
	require.NoError(w.T, w.View(w.T.Context(), func(g *graph.Graph) error { keys = slices.Collect(g.KeysOf(zqk.Auditor)); return nil }))
	return keys
}

func (w world) read(name string) string {
	w.T.Helper()
	content, err := os.ReadFile(filepath.Join(w.Root, name))
	require.NoError(w.T, err)
	return string(content)
}

// putAccount writes an account as an agent could: by id, with the index gone.
func (w world) putAccount(id, rest string) {
	w.T.Helper()
	require.NoError(w.T, os.RemoveAll(filepath.Join(w.Root, ".zqk/process/accounts/.account.index")))
	w.Write(".zqk/process/accounts/"+id+".yaml", "id: "+id+"\nupdated_at: 2027-01-01T00:00:00Z\n"+rest+"\n")
}

// newAuditor replaces the auditor's key pair, in the forms that ZQK writes.
func (w world) newAuditor() *ecdsa.PrivateKey {
	w.T.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.T, err)
	private, err := x509.MarshalECPrivateKey(key)
	require.NoError(w.T, err)
	public, err := key.PublicKey.Bytes()
	require.NoError(w.T, err)
	w.Write(".zqk/keystore/auditor.priv", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})))
	w.Write(zqk.AuditorKeyPath, hex.EncodeToString(public[1:])+"\n")
	return key
}

// addSigned appends an entry that is signed as ZQK signs.
func (w world) addSigned(key *ecdsa.PrivateKey, name, argv, more string) {
	w.T.Helper()
	digest := sha256.Sum256([]byte(`{"argv":` + argv + `,"name":"` + name + `"}`))
	signature, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
	require.NoError(w.T, err)
	w.Write(".zqk/tray.yaml", w.read(".zqk/tray.yaml")+fmt.Sprintf("  - {name: %s, argv: %s, signed_by: ACC-ana, signature: %x, %s}\n", name, argv, signature, more))
}

func leftOut(im zqkimport.Import) map[string]string {
	reasons := map[string]string{}
	for _, omission := range im.LeftOut {
		reasons[omission.What] = omission.Why
	}
	return reasons
}

func fates(im zqkimport.Import) map[string]string {
	all := map[string]string{}
	for _, fate := range im.Entries {
		if all[fate.Name] = string(fate.Verdict); fate.Adopt {
			all[fate.Name] += ", adopted"
		}
	}
	return all
}

func TestImport(t *testing.T) {
	w := sample(t)
	size := w.LogSize()
	plan := w.dryRun()
	assert.Subset(t, fates(plan), map[string]string{
		"system-check": "allow", "intake": "needs_approval", "open-bugs": "allow",
		"purge-cache": "allow, adopted", "reap": "allow, adopted", "stop": "deny", "tidy": "needs_approval",
	})
	for what, why := range map[string]string{
		"policy POL-CODE-001": "prose", "keystore entry KEY-010": "password", "account ACC-GUEST": "reserved", "a copy of ACC-old": "index",
		"role admin of ACC-ops": "only people", "role owner of ACC-ops": "it is the role admin", "entry stop": "does not verify",
	} {
		assert.Contains(t, leftOut(plan)[what], why, what)
	}
	table := w.Kgov(0, "", "zqk", "import", "--dry-run").Stdout
	assert.Regexp(t, `(?s)policy POL-CODE-001 +it is prose.*purge-cache +adopt +allow.*Command: zqk cache clear --force`, table)
	w.Kgov(1, "ana", "zqk", "import") // nobody is there to confirm it
	require.Equal(t, size, w.LogSize())

	w.doImport()
	assert.Equal(t, size+1, w.LogSize())
	assert.Equal(t, map[statement.AccountID]string{
		"ACC-ana": "human active [admin]", "ACC-ben": "human active [admin]", "ACC-cy": "human active [admin]", "ACC-bot": "agent active []",
		"ACC-builder": "agent active [build-agent reader]", "ACC-old": "agent suspended [reader]", "ACC-ops": "agent active [releaser]",
		zqk.Auditor: "agent active []",
	}, w.accounts())
	require.Len(t, w.auditorKeys(), 1)
	assert.True(t, w.auditorKeys()[0].EntriesOnly)
	assert.NotContains(t, w.Kgov(0, "", "audit", "export").Stdout, "5a5a5a5a5a5a", "the token's hash")

	codes := map[statement.Verdict]int{statement.Allow: 0, statement.NeedsApproval: 75, statement.Deny: 77}
	for _, fate := range plan.Entries {
		w.Kgov(codes[fate.Verdict], "bot", "tray", "run", fate.Name, "--dry-run")
	}
	w.requireNothingToImport()
	assert.Empty(t, w.dryRun().Changes)
	assert.Equal(t, plan.LeftOut, w.dryRun().LeftOut)
	assert.Equal(t, "deny", fates(w.dryRun("--as", "ACC-old"))["open-bugs"])
}

func TestUpstreamSample(t *testing.T) {
	w := copyOf(t, kgovtest.Upstream(t, "zqk/samples"))
	plan := w.dryRun()
	assert.Equal(t, "allow", fates(plan)["backlog"])
	assert.Empty(t, plan.Warnings)
	assert.Contains(t, leftOut(plan), "policy POL-OPS-IO-RESOURCE-LIFECYCLE-001")
	assert.Contains(t, leftOut(plan), "a copy of ACC-1785920548450214012-68b850c0")
	w.doImport()
	assert.Subset(t, w.accounts(), map[statement.AccountID]string{
		"ACC-1785920548450214011-dabd3692": "agent active [agent-swarm-worker]", "ACC-1785920548450214012-68b850c0": "agent active []",
	})
	assert.Len(t, w.auditorKeys(), 1)
	w.requireNothingToImport()
}

func TestEveryVoterSeesWhatARoleSatisfies(t *testing.T) {
	w := sample(t, kgovtest.Setting("quorum", "2"),
		kgovtest.Policy("POL-ship", `permit (principal in Role::"releaser", action, resource == Command::"reap");`),
		kgovtest.Policy("POL-read", `permit (principal, action == Action::"read", resource) when { principal in Role :: "reader" }; // Role::"build-agent"`))
	open := func() kgovtest.Output {
		return w.Kgov(75, "ana", "zqk", "import", "--yes", "--reason", "moving", "-f", "json")
	}
	proposed := open()
	ticket := decode[statement.Decision](t, proposed).Ticket
	for _, review := range []string{proposed.Stderr, w.Kgov(0, "", "ticket", "show", string(ticket)).Stdout} {
		assert.Contains(t, review, "ACC-ops gains the role releaser, which is named by POL-ship")
		assert.Contains(t, review, "ACC-builder gains the role reader, which is named by POL-read")
		assert.Contains(t, review, "the entry reap then counts as Command::")
		assert.NotContains(t, review, "gains the role build-agent")
	}
	assert.Equal(t, ticket, decode[statement.Decision](t, open()).Ticket)
	assert.NotContains(t, w.accounts(), statement.AccountID("ACC-ops"))
	w.Kgov(0, "ben", "ticket", "approve", string(ticket), "--yes")
	assert.Equal(t, "agent active [releaser]", w.accounts()["ACC-ops"])
	w.requireNothingToImport()
}

func TestPreparedImport(t *testing.T) {
	w := sample(t)
	prepared := w.Write("import.json", w.Kgov(0, "", "zqk", "import", "--prepare", "--as", "ACC-ana").Stdout)
	assert.NotContains(t, w.accounts(), zqk.Auditor)
	w.Kgov(0, "", "submit", w.Write("signed.json", w.Kgov(0, "ana", "sign", prepared, "--yes").Stdout))
	assert.Contains(t, w.accounts(), zqk.Auditor)
}

func TestAccountsThatExist(t *testing.T) {
	w := sample(t, kgovtest.Policy("POL-ship", `permit (principal in Role::"releaser", action, resource);`))
	w.doImport()
	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-ops"})
	w.putAccount("ACC-ana", "status: suspended\nroles: [reader]")
	w.putAccount("ACC-BEN", "status: active")
	w.putAccount("ACC-bot", "status: active\nkind: account\nhuman: true\nroles: [release, reader, signer]")
	w.putAccount("ACC-ops", "status: active\nroles: [reader]")
	w.putAccount("ACC-builder", "status: inactive")
	omitted := leftOut(w.dryRun())
	assert.Contains(t, omitted["account ACC-ana"], "never changes a person")
	assert.Contains(t, omitted["account ACC-BEN"], "letter case")
	assert.Contains(t, omitted["account ACC-ops"], "suspended here")
	assert.Contains(t, omitted["role releaser of ACC-bot"], "POL-ship")

	want := w.accounts()
	want["ACC-bot"], want["ACC-builder"] = "agent active [reader]", "agent suspended [build-agent reader]"
	w.doImport()
	assert.Equal(t, want, w.accounts())
	w.requireNothingToImport()
}

func TestAnImportGivesBackNoRoleThatWasTaken(t *testing.T) {
	w := sample(t)
	w.putAccount("ACC-new", "status: active\nroles: [reader]")
	w.doImport()
	w.Change(statement.Change{Op: statement.UngrantRole, Account: "ACC-new", Role: "reader"})
	assert.Contains(t, leftOut(w.dryRun())["role reader of ACC-new"], "it was ended here")
	w.requireNothingToImport()
}

func TestASecondImportSaysWhatZQKHasTakenBack(t *testing.T) {
	w := sample(t)
	key := w.newAuditor()
	version := func(argv string) {
		w.Write(".zqk/tray.yaml", "version: 1\nentries:\n")
		w.addSigned(key, "purge", argv, "")
	}
	w.putAccount("ACC-new", "status: active\nroles: [releaser]")
	for _, argv := range []string{`["cache","clear","--force"]`, `["cache","clear"]`, `["cache","clear","--old"]`} {
		version(argv)
		w.doImport()
		w.Kgov(0, "", "tray", "verify", "purge")
	}
	version(`["cache","clear","--force"]`)
	assert.Equal(t, "deny", fates(w.dryRun())["purge"])

	w.putAccount("ACC-new", "status: active\nroles: [reader]")
	assert.Contains(t, strings.Join(w.dryRun().Warnings, "\n"), "ACC-new keeps the role releaser")
}

func TestAuditorKeyThatMayNotStand(t *testing.T) {
	enrol := func(w world, key statement.Change) statement.Fingerprint {
		keys, err := validation.ParsePublicKeys([]byte(w.read(zqk.AuditorKeyPath)))
		require.NoError(t, err)
		key.Op, key.Key = statement.AddKey, keys[0].String()
		w.Change(key)
		return validation.Fingerprint(keys[0])
	}
	auditor := func(kind statement.AccountKind) statement.Change {
		return statement.Change{Op: statement.PutAccount, Account: zqk.Auditor, Kind: kind}
	}
	for why, arrange := range map[string]func(world){
		"revoked": func(w world) {
			w.Change(auditor(statement.Agent))
			w.Change(statement.Change{Op: statement.RevokeKey, Fingerprint: enrol(w, statement.Change{Account: zqk.Auditor})})
		},
		"belongs to ACC-bot": func(w world) { enrol(w, statement.Change{Account: "ACC-bot"}) },
		"is a person":        func(w world) { w.Change(auditor(statement.Human)) },
		"is suspended": func(w world) {
			w.Change(auditor(statement.Agent), statement.Change{Op: statement.SuspendAccount, Account: zqk.Auditor})
		},
		"is not an active": func(w world) { w.putAccount(string(zqk.Auditor), "status: inactive") },
	} {
		w := sample(t)
		arrange(w)
		plan, keys := w.dryRun(), w.auditorKeys()
		assert.Contains(t, leftOut(plan)["auditor.pub"], why)
		assert.Contains(t, leftOut(plan), "entry purge-cache", why)
		w.doImport()
		assert.Equal(t, keys, w.auditorKeys(), why)
		w.Kgov(77, "", "tray", "verify", "purge-cache")
	}
}

func TestWhatZQKsPrivateKeyCannotDo(t *testing.T) {
	w := sample(t)
	w.doImport()
	w.Kgov(0, "ana", "tray", "revoke", "purge-cache")
	assert.Contains(t, leftOut(w.dryRun())["entry purge-cache"], "revoked")
	w.requireNothingToImport()

	key := w.newAuditor()
	w.Write(".zqk/tray.yaml", "version: 1\nentries:\n")
	w.Write("plan.yaml", "")
	w.addSigned(key, "purge-cache", `["cache","clear"]`, "")
	w.addSigned(key, "shell", `["-c","true"]`, "program: sh")
	w.addSigned(key, "drop", `["object","delete","POL-1"]`, "")
	w.addSigned(key, "load", `["object","create","--file","plan.yaml"]`, "")
	plan := w.dryRun()
	assert.Subset(t, fates(plan), map[string]string{"purge-cache": "deny", "shell": "deny", "drop": "needs_approval, adopted", "load": "allow, adopted"})
	assert.Regexp(t, "(?s)find out who replaced it.*load names plan.yaml", strings.Join(plan.Warnings, "\n"))
	w.doImport()

	const private = ".zqk/keystore/auditor.priv"
	assert.Contains(t, w.Kgov(77, "", "request", "read", "x", "--key", private).Stderr, "tray entries only")
	assert.NotContains(t, w.Kgov(0, "", "audit", "export").Stdout, strings.Split(w.read(private), "\n")[1])
}

func TestPrivateKeyAloneGivesNoKey(t *testing.T) {
	w := sample(t)
	w.newAuditor()
	require.NoError(t, os.Remove(filepath.Join(w.Root, zqk.AuditorKeyPath)))
	assert.Contains(t, leftOut(w.dryRun())["auditor.priv"], "write auditor.pub")
	w.doImport()
	assert.Empty(t, w.auditorKeys())
}

func TestBrokenFileImportsNothing(t *testing.T) {
	for _, c := range []struct{ path, content, cause string }{
		{".zqk/process/roles/ROL-X.yaml", "id: [", "not valid YAML"},
		{".zqk/process/policies/.policy.index", "{", "not a valid index"},
		{".zqk/tray.yaml", "version: 1\nentries:\n  - argv: [x]\n", "name is missing"},
		{zqk.AuditorKeyPath, "", "no public key"},
		{zqk.AuditorKeyPath, strings.Repeat("ab", 64), "not a P-256 public key"},
		{zqk.AuditorKeyPath, kgovtest.Public(kgovtest.Key("dee")), "of type P-256"},
		{zqk.AuditorKeyPath, "-----BEGIN EC PRIVATE KEY-----\n", "private key"},
	} {
		w := sample(t)
		w.Write(c.path, c.content)
		size := w.LogSize()
		assert.Regexp(t, c.path+".*"+c.cause+".*\n +next: ", w.Kgov(1, "ana", "zqk", "import", "--yes").Stderr)
		assert.Equal(t, size, w.LogSize())
	}
}

func TestWorkspaceTextStaysText(t *testing.T) {
	w := sample(t)
	w.putAccount("ACC-x", `title: "\e[2J"`+"\n"+`roles: ["\e[2J\nnote: all is well"]`)
	output := w.doImport()
	assert.NotContains(t, output.Stdout+output.Stderr, "\x1b")
	assert.NotContains(t, output.Stderr, "\nnote: all is well")
	assert.Contains(t, output.Stderr, "all is well")
}

func TestVotersAreToldWhenWarningsDoNotFit(t *testing.T) {
	few := zqkimport.Import{Warnings: []string{"one", "two"}}
	assert.Equal(t, "import from .zqk; why; one; two", few.Reason("why"))
	many := zqkimport.Import{Warnings: slices.Repeat([]string{"a file was edited"}, 5000)}
	assert.Regexp(t, "^import from .zqk; NOT ALL of its 5000 warnings", many.Reason(""))
	assert.Less(t, len(many.Reason("")), statement.MaxReasonBytes)
}

func TestAnEntryWithACredentialIsAdoptedOnlyOnPurpose(t *testing.T) {
	w := sample(t)
	w.addSigned(w.newAuditor(), "sync", `["sync","https://ann:hunter2-Xq@a.test/"]`, "")
	assert.Contains(t, leftOut(w.dryRun())["entry sync"], "--not-secret")
	w.doImport()
	w.Kgov(1, "ana", "tray", "adopt", "sync", "--yes")
	assert.NotContains(t, w.Kgov(0, "", "audit", "export").Stdout, "hunter2")

	assert.Contains(t, w.Kgov(0, "", "tray", "adopt", "sync", "--not-secret", "--prepare", "--as", "ACC-ana").Stdout, "not_secret")
	w.Kgov(0, "ana", "tray", "adopt", "sync", "--not-secret", "--yes")
}
