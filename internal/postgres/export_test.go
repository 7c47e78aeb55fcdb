package postgres

import (
	"context"
	"crypto/sha256"

	"github.com/zqk-governance/kgov/internal/state/shared"
)

// Unlock takes a turn's lock away, and leaves it a transaction to append in.
func Unlock(ctx context.Context, of shared.Turn) {
	t := of.(*turn)
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.conn.Exec(ctx, "ROLLBACK; BEGIN")
}

// RecordTag is what a server that has the key would put beside a record.
func RecordTag(ctx context.Context, d *DB, position uint64, record string) ([]byte, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(record))
	return s.recordTag(position, hash[:]), nil
}

// CheckAddress is the part of Open that connects to nothing.
func CheckAddress(address string) error {
	_, err := parseAddress(address)
	return err
}

// Freeze makes a turn as silent as that of a server that is stopped.
func Freeze(of shared.Turn) { of.(*turn).nudge.Stop() }

// Cut closes a turn's connection.
func Cut(ctx context.Context, of shared.Turn) {
	t := of.(*turn)
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.conn.Conn().Close(ctx)
}

// HostsIn lets a wildcard be tested with no database that listens beyond loopback.
var HostsIn = hostsIn
