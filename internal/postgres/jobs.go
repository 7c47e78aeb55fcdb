package postgres

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/peers"
)

// graceTime is how long after its lease a job still counts as its server's. A server must have
// been in touch for as long before it judges, since all leases run out while the database is down.
const graceTime = 10 * time.Second

// jobs are those that this server renews.
type jobs struct {
	mu   sync.Mutex
	held map[string]bool
	// since and last bound the latest run of renewals with no gap.
	since, last time.Time
}

func (j *jobs) ids() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.held))
}

func (j *jobs) set(id string, held bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if held {
		j.held[id] = true
	} else {
		delete(j.held, id)
	}
}

func (j *jobs) renewed(worked bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !worked || time.Since(j.last) > holdTime {
		j.since = time.Now()
	}
	if worked {
		j.last = time.Now()
	}
}

func (j *jobs) inTouch() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last.Sub(j.since) >= graceTime && time.Since(j.last) < holdTime
}

// Begin implements peers.Group.
func (d *DB) Begin(ctx context.Context, name string, state []byte) (end func(settled bool), err error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	id := rand.Text()
	_, err = d.exec(ctx, `INSERT INTO kgov_jobs (id, name, state, until) VALUES ($1, $2, $3, clock_timestamp() + $4::interval) ON CONFLICT DO NOTHING`,
		id, name, s.encrypt(state, forJob, id, name), leaseTime)
	if err != nil {
		return nil, err
	}
	d.jobs.set(id, true)
	return func(settled bool) {
		d.jobs.set(id, false)
		if settled {
			ctx, cancel := context.WithTimeout(d.life, renewTime)
			defer cancel()
			_ = d.Settle(ctx, id) // one that stays is found to be settled
		}
	}, nil
}

// Unsettled implements peers.Group.
func (d *DB) Unsettled(ctx context.Context, name string) (unsettled bool, err error) {
	err = d.get(ctx, &unsettled, `SELECT EXISTS (SELECT FROM kgov_jobs WHERE name = $1)`, name)
	return unsettled, err
}

// Abandoned implements peers.Group. It removes a job that is forged.
func (d *DB) Abandoned(ctx context.Context) (abandoned []peers.Job, err error) {
	if !d.jobs.inTouch() {
		return nil, nil
	}
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	type row struct {
		ID, Name string
		State    []byte
	}
	rows, err := collect[row](ctx, d, d.side, briefTime, `
		SELECT id, name, state FROM kgov_jobs
		WHERE name NOT IN (SELECT name FROM kgov_jobs WHERE until + $1::interval > clock_timestamp())`, graceTime)
	for _, job := range rows {
		state, genuine := s.decrypt(job.State, forJob, job.ID, job.Name)
		if genuine {
			abandoned = append(abandoned, peers.Job{ID: job.ID, State: state})
			continue
		}
		d.logForged("kgov_jobs")
		_ = d.Settle(ctx, job.ID) // or it is refused again
	}
	return abandoned, err
}

// Settle implements peers.Group.
func (d *DB) Settle(ctx context.Context, id string) error {
	_, err := d.exec(ctx, `DELETE FROM kgov_jobs WHERE id = $1`, id)
	return err
}
