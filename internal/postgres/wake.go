package postgres

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// A notification is a topic and its sender. Anyone can send one, and it can be lost, so whoever
// waits for one also looks by the clock, and believes only the tables.
const (
	notifyQuery = `SELECT pg_notify('kgov', $1::text || ' ' || $2::text)`

	topicLog = "log"
	// topicQuestion is for new questions. The topic of an answer is its question's id.
	topicQuestion = "question"
	// topicSpent wakes nobody, and has a sealed message in place of its sender.
	topicSpent = "spent"

	pollTime = time.Second
)

// wakers has a channel for each topic that something here waits for.
type wakers struct {
	appended <-chan struct{}
	byTopic  sync.Map
}

func (w *wakers) add(topic string) <-chan struct{} {
	woken := make(chan struct{}, 1)
	w.byTopic.Store(topic, woken)
	return woken
}

func (w *wakers) remove(topic string) { w.byTopic.Delete(topic) }

func (w *wakers) wake(topic string) {
	if woken, ok := w.byTopic.Load(topic); ok {
		select {
		case woken.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

// doze waits to be woken, or until it is time to look anyway. It reports false if ctx has ended.
func doze(ctx context.Context, woken <-chan struct{}) bool {
	select {
	case <-woken:
	case <-time.After(pollTime):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Woken implements shared.Log.
func (d *DB) Woken() <-chan struct{} { return d.wakers.appended }

func (d *DB) listen() {
	for {
		d.listenOnce(d.life)
		if !sleep(d.life, pollTime/4) {
			return
		}
	}
}

// listenOnce returns when its connection fails. Other calls report that.
func (d *DB) listenOnce(ctx context.Context) {
	conn, err := pgx.ConnectConfig(ctx, d.config.ConnConfig)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, `LISTEN kgov`); err != nil {
		return
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		topic, rest, _ := strings.Cut(notification.Payload, " ")
		if topic == topicSpent {
			d.hearSpent(rest)
		} else if rest != d.id {
			d.wakers.wake(topic)
		}
	}
}
