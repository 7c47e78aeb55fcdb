package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
)

// A lease runs by the database's clock. Its holder gives up sooner, by its own, counting from
// before it asked. So the two need only tick at about the same rate.
const (
	leaseTime = 6 * time.Second
	holdTime  = 4 * time.Second
	renewTime = time.Second
)

var errTakenOver = errors.New("another server has taken over")

type duty struct {
	db          *DB
	sealer      *sealer
	name, owner string
	saved       []byte

	held     context.Context
	end      context.CancelFunc
	released chan struct{}
}

// Take implements peers.Group.
func (d *DB) Take(ctx context.Context, name string) (peers.Duty, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	t := &duty{db: d, sealer: s, name: name, owner: rand.Text(), released: make(chan struct{})}
	asked := time.Now()
	var states [][]byte
	err = d.get(ctx, &states, `
		WITH taken AS (
			INSERT INTO kgov_duties (name, owner, until) VALUES ($1, $2, clock_timestamp() + $3::interval)
			ON CONFLICT (name) DO UPDATE SET owner = excluded.owner, until = excluded.until
			WHERE kgov_duties.until < clock_timestamp() OR kgov_duties.owner = excluded.owner
			RETURNING state
		) SELECT array_agg(state) FROM taken`, name, t.owner, leaseTime)
	if err != nil || len(states) == 0 || time.Since(asked) >= holdTime {
		return nil, err
	}
	t.held, t.end = context.WithCancel(d.life)
	go t.keep(asked)
	if states[0] == nil {
		return t, nil
	}
	saved, genuine := s.decrypt(states[0], forDuty, name)
	if !genuine {
		t.Release()
		return nil, fault.WithHint(edited("the row %q of kgov_duties is not as it was written", name), "delete it; that duty then begins afresh")
	}
	t.saved = saved
	return t, nil
}

func (t *duty) keep(asked time.Time) {
	defer close(t.released)
	defer t.end()
	lapse := time.AfterFunc(holdTime-time.Since(asked), t.end)
	defer lapse.Stop()
	for sleep(t.held, renewTime) {
		asked = time.Now()
		own, err := t.db.exec(t.held, `UPDATE kgov_duties SET until = clock_timestamp() + $3::interval WHERE name = $1 AND owner = $2`, t.name, t.owner, leaseTime)
		if err != nil {
			continue
		}
		if !own {
			return
		}
		lapse.Reset(holdTime - time.Since(asked))
	}
}

func (t *duty) Held() context.Context { return t.held }
func (t *duty) Saved() []byte         { return t.saved }

func (t *duty) Save(ctx context.Context, state []byte) error {
	own, err := t.db.exec(ctx, `UPDATE kgov_duties SET state = $3 WHERE name = $1 AND owner = $2`, t.name, t.owner, t.sealer.encrypt(state, forDuty, t.name))
	if err == nil && !own {
		t.end()
		return errTakenOver
	}
	return err
}

func (t *duty) Release() {
	t.end()
	<-t.released
	ctx, cancel := context.WithTimeout(t.db.life, renewTime)
	defer cancel()
	// If this fails, the lease runs out by itself.
	_, _ = t.db.exec(ctx, `UPDATE kgov_duties SET owner = '', until = '-infinity' WHERE name = $1 AND owner = $2`, t.name, t.owner)
}
