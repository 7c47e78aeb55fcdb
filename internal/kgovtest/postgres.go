package kgovtest

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
)

// postgres is the cluster that a package's tests share. Main removes it.
var postgres struct {
	once    sync.Once
	cluster *pgtest.Cluster
	err     error
}

// Database returns an empty database in a PostgreSQL that other tests use too.
func Database(t testing.TB) pgtest.Schema {
	t.Helper()
	require.NotEmpty(t, binaryDir, "TestMain must call kgovtest.Main")
	Need(t, pgtest.Program())
	postgres.once.Do(func() { postgres.cluster, postgres.err = pgtest.Launch("") })
	require.NoError(t, postgres.err)
	schema, err := postgres.cluster.NewSchema()
	require.NoError(t, err)
	return schema
}

// OwnDatabase is Database in a PostgreSQL that the test may stop, or set up otherwise.
func OwnDatabase(t testing.TB) pgtest.Schema {
	t.Helper()
	Need(t, pgtest.Program())
	cluster, err := pgtest.Launch("")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Remove()) })
	schema, err := cluster.NewSchema()
	require.NoError(t, err)
	return schema
}

func removePostgres() {
	if postgres.cluster != nil {
		_ = postgres.cluster.Remove()
	}
}
