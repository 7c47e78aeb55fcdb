// Package kgovtest sets up real stores, keys and kgov processes for tests.
package kgovtest

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// PrivateKey returns the private half of Key(name).
func PrivateKey(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("kgov test key " + name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Key returns the same Ed25519 key for the same name.
func Key(name string) ssh.Signer {
	signer, err := ssh.NewSignerFromKey(PrivateKey(name))
	if err != nil {
		panic(err)
	}
	return signer
}

// Public returns a signer's authorized_keys line.
func Public(signer ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

// ID returns the account id for a name: ACC-ana for ana.
func ID(name string) statement.AccountID { return statement.AccountID("ACC-" + name) }

// Human returns the changes that enrol a person with Key(name).
func Human(name string, roles ...string) []statement.Change {
	return enrol(name, statement.Human, roles)
}

// Agent returns the changes that enrol an agent with Key(name).
func Agent(name string, roles ...string) []statement.Change {
	return enrol(name, statement.Agent, roles)
}

func enrol(name string, kind statement.AccountKind, roles []string) []statement.Change {
	changes := []statement.Change{
		{Op: statement.PutAccount, Account: ID(name), Kind: kind},
		{Op: statement.AddKey, Account: ID(name), Key: Public(Key(name))},
	}
	for _, role := range roles {
		changes = append(changes, statement.Change{Op: statement.GrantRole, Account: ID(name), Role: role})
	}
	return changes
}

// Policy returns the change that puts a policy.
func Policy(id statement.PolicyID, cedar string) []statement.Change {
	return []statement.Change{{Op: statement.PutPolicy, Policy: id, Cedar: cedar}}
}

// Setting returns the change that sets a setting.
func Setting(name, value string) []statement.Change {
	return []statement.Change{{Op: statement.SetSetting, Name: name, Value: value}}
}

// A World is a workspace and its store, in a temporary folder. When the test
// ends, the log is replayed and must give the stored graph.
type World struct {
	*kernel.Kernel
	T testing.TB
	// Home holds Root, the store at DB, and key files.
	Home, Root, DB string
	// SkipAudit is for a test that damages the store on purpose.
	SkipAudit bool

	ahead atomic.Int64
}

// New makes a world with the admins ana, ben and cy, the agent bot, a quorum of
// one, and whatever more is given.
func New(t testing.TB, more ...[]statement.Change) *World {
	t.Helper()
	return Found(t, append([][]statement.Change{
		Human("ana", statement.RoleAdmin), Human("ben", statement.RoleAdmin), Human("cy", statement.RoleAdmin), Agent("bot"),
	}, more...)...)
}

// Found makes a world from exactly these changes.
func Found(t testing.TB, founding ...[]statement.Change) *World {
	t.Helper()
	w := &World{T: t, Home: workspace.Resolve(t.TempDir())}
	w.Root, w.DB = filepath.Join(w.Home, "work space"), filepath.Join(w.Home, "store.db")
	require.NoError(t, os.Mkdir(w.Root, 0o700))
	genesis := statement.Genesis{Project: "shop"}
	for _, changes := range founding {
		genesis.Changes = append(genesis.Changes, changes...)
	}
	created, err := kernel.Create(t.Context(), w.DB, genesis)
	require.NoError(t, err)
	require.NoError(t, created.Close())
	place := workspace.Workspace{Root: w.Root, Roots: []string{w.Root}, DB: w.DB}
	require.NoError(t, place.Save())
	w.Kernel, err = kernel.OpenWorkspace(place, kernel.WithClock(func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }))
	require.NoError(t, err)
	w.Service = w.transported(w.Service, "")
	t.Cleanup(func() {
		if !w.SkipAudit {
			_, err := w.Audit(context.Background(), kernel.AuditOptions{})
			require.NoError(t, err, "replaying the log")
		}
		require.NoError(t, w.Close())
	})
	return w
}

// Advance moves the kernel's clock, which kgov processes do not share.
func (w *World) Advance(by time.Duration) { w.ahead.Add(int64(by)) }

// Change has ana make changes, which must apply at once.
func (w *World) Change(changes ...statement.Change) {
	w.T.Helper()
	decision, err := w.Propose(w.T.Context(), Key("ana"), "", changes...)
	require.NoError(w.T, err)
	require.True(w.T, decision.Allowed(), decision.Reason)
}

// Ask authorizes a request with the named key.
func (w *World) Ask(name string, request kernel.Request) kernel.Decision {
	w.T.Helper()
	decision, err := w.Authorize(w.T.Context(), Key(name), request)
	require.NoError(w.T, err)
	return decision
}

// Cast votes with the named key.
func (w *World) Cast(name string, id statement.TicketID, stance statement.Stance) (kernel.Decision, error) {
	w.T.Helper()
	return w.Vote(w.T.Context(), Key(name), w.Show(id), stance, "")
}

// Approve has each of the named keys approve, and returns the last answer.
func (w *World) Approve(id statement.TicketID, names ...string) (decision kernel.Decision) {
	w.T.Helper()
	for _, name := range names {
		var err error
		decision, err = w.Cast(name, id, statement.Approve)
		require.NoError(w.T, err)
	}
	return decision
}

// Show returns a ticket as it stands.
func (w *World) Show(id statement.TicketID) kernel.Ticket {
	w.T.Helper()
	ticket, err := w.Ticket(w.T.Context(), id)
	require.NoError(w.T, err)
	return ticket
}

// LogSize returns the number of records.
func (w *World) LogSize() uint64 {
	w.T.Helper()
	checkpoint, err := w.Checkpoint(w.T.Context())
	require.NoError(w.T, err)
	return checkpoint.Size
}

// Write puts an executable file in the workspace, and returns its path.
func (w *World) Write(name, content string) string {
	w.T.Helper()
	path := filepath.Join(w.Root, name)
	require.NoError(w.T, os.MkdirAll(filepath.Dir(path), 0o700))
	// A child forked meanwhile would hold the file open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(w.T, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// KeyFile returns the path of Key(name), outside the workspace, with its .pub.
func (w *World) KeyFile(name string) string {
	w.T.Helper()
	path := filepath.Join(w.Home, name+".key")
	if _, err := os.Stat(path); err != nil {
		block, err := ssh.MarshalPrivateKey(PrivateKey(name), "")
		require.NoError(w.T, err)
		require.NoError(w.T, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
		require.NoError(w.T, os.WriteFile(path+".pub", []byte(Public(Key(name))+"\n"), 0o600))
	}
	return path
}
