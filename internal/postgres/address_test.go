package postgres_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

func TestNoErrorRepeatsAPassword(t *testing.T) {
	nowhere := "?host=" + t.TempDir()
	for address, cause := range map[string]string{
		"mysql://u:hunter2@localhost/d":                            "not a postgres:// URL",
		"host=localhost password=hunter2":                          "not a postgres:// URL",
		"postgres://u:1/hunter2@/d" + nowhere:                      "has an @",
		"postgres://u:x@hunter2@/d" + nowhere:                      "has an @",
		"postgres://u:x?hunter2@/d" + nowhere:                      "has an @",
		"postgres://u:hunter2%zz@/d" + nowhere:                     "cannot be read",
		"postgres://u:hunter2@/d" + nowhere + "&connect_timeout=x": "cannot be read",
		"postgres://u:hunter2@/d" + nowhere:                        "no such file",
		"postgres://u@/d" + nowhere + "&password=hunter2":          "no such file",
	} {
		_, err := postgres.Open(t.Context(), address, "", quiet)
		require.ErrorContains(t, err, cause, address)
		assert.NotEmpty(t, kernel.Hint(err))
		assert.NotContains(t, fmt.Sprintf("%+v", err), "hunter2")
	}
}

func TestADatabaseElsewhereMustProveWhoItIs(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for address, fine := range map[string]bool{
		"postgres://u@db.invalid/d":                     false,
		"postgres://u@localhost,db.invalid/d":           false,
		"postgres://u@/d?host=db.invalid":               false,
		"postgres://u@db.invalid/d?sslmode=verify-full": true,
		"postgres://u@db.invalid/d?sslmode=disable":     true,
		"postgres://u@127.0.0.1/d":                      true,
		"postgres://u@/d?host=/run":                     true,
	} {
		assert.Equal(t, fine, postgres.CheckAddress(address) == nil, address)
	}
}

func TestADatabaseThatTrustsTheNetworkIsTold(t *testing.T) {
	t.Parallel()
	schema := kgovtest.OwnDatabase(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(schema.Cluster.ProxyOn(listener).Close)
	require.NoError(t, second(schema.SQL("CREATE USER guarded PASSWORD 'hunter2'")))
	schema.Cluster.Stop()
	rules := "local all guarded scram-sha-256\nlocal all all trust\n"
	require.NoError(t, os.WriteFile(filepath.Join(schema.Cluster.Data(), "pg_hba.conf"), []byte(rules), 0o600))
	require.NoError(t, schema.Cluster.Start())

	address := "postgres://guarded:hunter2@" + listener.Addr().String() + "/postgres"
	unguarded := func(address string) string {
		at, err := connect(t, address, "").Unguarded(t.Context())
		require.NoError(t, err)
		return at
	}
	assert.Empty(t, unguarded(address))
	assert.Empty(t, unguarded(schema.URL()), "a command sees no socket")
	assert.Equal(t, listener.Addr().String(), unguarded(strings.Replace(address, "guarded", "kgov", 1)))

	// A second host that hangs up may trust the next caller, and so may a database that is full for now.
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = rude.Close() }()
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			_ = conn.Close()
		}
	}()
	_, err = connect(t, strings.Replace(address, "/postgres", ","+rude.Addr().String()+"/postgres", 1), "").Unguarded(t.Context())
	require.ErrorContains(t, err, "cannot tell whether "+rude.Addr().String())
	require.NoError(t, second(schema.SQL("CREATE USER trusted")))
	trusted := connect(t, strings.Replace(address, "guarded", "trusted", 1), "")
	require.NoError(t, second(schema.SQL("ALTER USER trusted CONNECTION LIMIT 0")))
	_, err = trusted.Unguarded(t.Context())
	require.ErrorContains(t, err, "too many connections")
	assert.NotEmpty(t, kernel.Hint(err))

	_, err = postgres.Open(t.Context(), strings.Replace(address, "hunter2", "hunter3", 1), "", quiet)
	require.ErrorContains(t, err, "password authentication failed")
	assert.NotContains(t, fmt.Sprintf("%+v", err), "hunter")

	t.Run("at an address that the server does not use", func(t *testing.T) {
		ipv6, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skip(err)
		}
		require.NoError(t, ipv6.Close())
		rules += "host all all ::1/128 trust\nhost all all all scram-sha-256\n"
		require.NoError(t, os.WriteFile(filepath.Join(schema.Cluster.Data(), "pg_hba.conf"), []byte(rules), 0o600))
		require.NoError(t, schema.Cluster.RestartOnLoopback())
		port := schema.Cluster.Port()
		assert.Equal(t, "[::1]:"+port, unguarded("postgres://guarded:hunter2@127.0.0.1:"+port+"/postgres"))
	})
}

func TestAWildcardStandsForEveryAddressOfTheMachine(t *testing.T) {
	own := []string{"127.0.0.1", "192.0.2.7"}
	for _, wildcard := range []string{"*", "0.0.0.0", `"::"`} {
		assert.Equal(t, append([]string{"localhost"}, own...), postgres.HostsIn("localhost, "+wildcard, own))
	}
}
