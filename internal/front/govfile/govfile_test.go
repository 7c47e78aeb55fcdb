package govfile_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func diff(w *kgovtest.World, content string, prune bool) (set *govfile.ChangeSet) {
	w.T.Helper()
	file, err := govfile.Parse("governance.yaml", []byte(content))
	require.NoError(w.T, err, content)
	set, err = file.Diff(w.T.Context(), w, prune)
	require.NoError(w.T, err)
	return set
}

func dump(w *kgovtest.World) string {
	var out bytes.Buffer
	snapshot, err := govfile.Take(w.T.Context(), w)
	require.NoError(w.T, err)
	require.NoError(w.T, snapshot.Write(&out))
	return out.String()
}

func TestADumpChangesNothing(t *testing.T) {
	const permit = `permit (principal, action == Action::"x", resource);`
	var more [][]statement.Change
	for i, odd := range []string{"", " ", "\n", "\n\n", "\t", "no", "null", "010", "a: b # c", "\u202e\x1b", "é😀", "\r\n", "\u0085\u2028", "---\n...", "'\"",
		"Ana Díaz", "a ", "a  b", "True", "a\u3164", "a, [b]", `a\n`, "\a\x7f\u00a0\U000e0041"} {
		for n := range 10 { // enough to fill more than one chunk
			id := fmt.Sprint(i, "-", n)
			more = append(more,
				[]statement.Change{{Op: statement.PutAccount, Account: kgovtest.ID(id), Kind: statement.Agent, Name: odd}},
				kgovtest.Policy(statement.PolicyID("POL-"+id), permit+"/*"+odd+"*/"+[]string{"", "\n", "\n\n", " "}[n%4]))
		}
	}
	end := time.Date(2099, 1, 31, 0, 0, 0, 0, time.UTC)
	more = append(more, kgovtest.Agent("roles", "1", "1.5", "no", "null"), []statement.Change{
		{Op: statement.GrantRole, Account: "ACC-roles", Role: "on", Expires: end},
		{Op: statement.AddKey, Account: "ACC-roles", Key: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(kgovtest.Key("spare").PublicKey()))) + " a: #b", Expires: end, EntriesOnly: true},
	})
	w := kgovtest.New(t, more...)
	dumped := dump(w)
	assert.NotContains(t, dumped, "\u202e")
	assert.Empty(t, diff(w, dumped, true).Changes())
}

func TestKeysThatAFileLeavesOut(t *testing.T) {
	w := kgovtest.New(t)
	file := dump(w)
	w.Change(statement.Change{Op: statement.AddKey, Account: "ACC-bot", Key: kgovtest.Public(kgovtest.Key("spare"))})
	kept := diff(w, file, false)
	assert.Empty(t, kept.Changes())
	require.Len(t, kept.Notes, 1)
	assert.Contains(t, kept.Notes[0], "--prune revokes it")

	withSpare := dump(w)
	pruned := diff(w, file, true).Changes()
	require.Len(t, pruned, 1)
	w.Change(pruned...)
	again := diff(w, withSpare, false)
	assert.Empty(t, again.Changes(), "a revoked key never comes back")
	assert.Contains(t, again.Notes[0], "was revoked")
}

func FuzzGovernanceFile(f *testing.F) {
	w := kgovtest.New(f, kgovtest.Policy("POL-p", "permit (principal,\n action, resource);\n"))
	f.Add([]byte(dump(w)))
	f.Add([]byte("accounts:\n- {id: ACC-a, kind: human, status: suspended, roles: &r [x], keys: [{key: " + kgovtest.Public(kgovtest.Key("a")) + ", expires: 2030-01-01}]}\n- {id: ACC-b, kind: agent, roles: *r}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := govfile.Parse("f.yaml", content)
		if err != nil {
			require.ErrorContains(t, err, "f.yaml")
			return
		}
		for _, change := range file.Founding().Changes() {
			require.NotEmpty(t, change.Summary())
		}
	})
}

func FuzzPolicyTests(f *testing.F) {
	f.Add([]byte("tests:\n- {as: ACC-a, entry: x, args: [y], expect: allow, approvals: {sre: 2}, policies: [POL-a]}\n- {as: ACC-a, action: a, resource: r, params: {k: v}, expect: deny}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		cases, err := govfile.ParseCases("f.yaml", content)
		require.True(t, err != nil || len(cases) > 0)
		require.False(t, err == nil && slices.ContainsFunc(cases, func(c govfile.Case) bool { return c.Passes(statement.Decision{}) }))
	})
}

func TestARevokedEntryStaysRevokedInAStoreMadeFromADump(t *testing.T) {
	entry := statement.Entry{Name: "wipe", Program: "rm"}
	file, err := govfile.Parse("dump", []byte(dump(kgovtest.New(t, []statement.Change{{Op: statement.RevokeEntry, Digest: entry.Digest()}}))))
	require.NoError(t, err)
	trust, err := kgovtest.Found(t, file.Founding().Changes()).Trust(t.Context(), entry)
	require.NoError(t, err)
	assert.EqualValues(t, "revoked", trust.State)
}
