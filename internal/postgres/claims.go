package postgres

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
)

// tidyTime is how often rows whose time is up are removed.
const tidyTime = time.Minute

// Alias implements peers.Group.
func (d *DB) Alias(ctx context.Context, secret string) (string, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(s.tag(forAlias, secret)[:16]), nil
}

// Agree implements peers.Group.
func (d *DB) Agree(ctx context.Context, name string, proposal []byte) ([]byte, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	var sealed []byte
	err = d.get(ctx, &sealed, `
		INSERT INTO kgov_agreed (name, value) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET value = kgov_agreed.value RETURNING value`, name, s.encrypt(proposal, forAgreed, name))
	if err != nil {
		return nil, err
	}
	agreed, genuine := s.decrypt(sealed, forAgreed, name)
	if !genuine {
		return nil, fault.WithHint(edited("the row %q of kgov_agreed is not as it was written", name), "delete it, and restart every server, first one that has served before")
	}
	return agreed, nil
}

// Claim implements peers.Group. If its answer is lost, the claim counts as another's.
func (d *DB) Claim(ctx context.Context, name string, life time.Duration) (first bool, err error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return false, err
	}
	tag, until := s.tag(forClaim, name), time.Now().Add(life)
	if !d.spent.add(tag, until) {
		return false, nil
	}
	inserted, err := d.exec(ctx, `INSERT INTO kgov_claims (tag, until) VALUES ($1, clock_timestamp() + $2::interval) ON CONFLICT DO NOTHING`, tag, life)
	if !inserted || err != nil {
		return false, err
	}
	err = d.tellSpent(ctx, s, tag, until)
	return err == nil, err
}

// Note implements peers.Group.
func (d *DB) Note(ctx context.Context, name string, value []byte) error {
	s, err := d.sealer(ctx)
	if err != nil {
		return err
	}
	_, err = d.exec(ctx, `UPDATE kgov_claims SET note = $2 WHERE tag = $1`, s.tag(forClaim, name), s.encrypt(value, forNote, name))
	return err
}

// Noted implements peers.Group. A note that is forged counts as none.
func (d *DB) Noted(ctx context.Context, name string) ([]byte, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	var sealed []byte
	err = d.get(ctx, &sealed, `SELECT (SELECT note FROM kgov_claims WHERE tag = $1)`, s.tag(forClaim, name))
	if err != nil || sealed == nil || d.spent.has(s.tag(forEnded, name)) {
		return nil, err
	}
	value, genuine := s.decrypt(sealed, forNote, name)
	if !genuine {
		d.logForged("kgov_claims")
	}
	return value, nil
}

// End implements peers.Group.
func (d *DB) End(ctx context.Context, name string, life time.Duration) error {
	s, err := d.sealer(ctx)
	if err != nil {
		return err
	}
	ended, until := s.tag(forEnded, name), time.Now().Add(life)
	d.spent.add(ended, until)
	if _, err := d.exec(ctx, `DELETE FROM kgov_claims WHERE tag = $1`, s.tag(forClaim, name)); err != nil {
		return err
	}
	return d.tellSpent(ctx, s, ended, until)
}

// A claim outlasts its life by more than servers' clocks should ever differ.
const tidyQuery = `
	DELETE FROM kgov_claims WHERE until < now() - interval '15 minutes';
	DELETE FROM kgov_answerers WHERE until < now() - interval '1 day';
	DELETE FROM kgov_questions WHERE until < now()`

func (d *DB) keepTidy() {
	for sleep(d.life, tidyTime) {
		d.spent.forgetOld()
		_, _ = d.exec(d.life, tidyQuery) // what stays goes the next time
	}
}
