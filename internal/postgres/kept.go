package postgres

import (
	"context"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Kept implements peers.Group.
func (d *DB) Kept(ctx context.Context) (duties, agreed map[string][]byte, err error) {
	duties, err = d.sealedRows(ctx, forDuty, "kgov_duties", `SELECT name, state FROM kgov_duties WHERE state IS NOT NULL`)
	if err == nil {
		agreed, err = d.sealedRows(ctx, forAgreed, "kgov_agreed", `SELECT name, value FROM kgov_agreed`)
	}
	return duties, agreed, err
}

func (d *DB) sealedRows(ctx context.Context, use purpose, table, query string) (map[string][]byte, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := collect[struct {
		Name   string
		Sealed []byte
	}](ctx, d, d.side, briefTime, query)
	values := map[string][]byte{}
	for _, row := range rows {
		value, genuine := s.decrypt(row.Sealed, use, row.Name)
		if !genuine {
			return nil, fault.WithHint(edited("the row %q of %s is not as it was written", row.Name, table), "delete it, and run this again")
		}
		values[row.Name] = value
	}
	return values, err
}
