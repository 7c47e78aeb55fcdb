package server

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// buckets are the upper bounds, in seconds, of the times that calls take.
var buckets = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}

// metrics are counts, and name no account, ticket or command. They are written out here
// because Prometheus's client would slow the start of kgovd, which each hook pays for.
type metrics struct {
	connections, refusedConnections, waiting atomic.Int64

	mutex     sync.Mutex
	methods   map[string]*methodMetrics
	decisions map[statement.Verdict]uint64
}

type methodMetrics struct {
	byStatus map[int]uint64
	within   [len(buckets)]uint64
	calls    uint64
	seconds  float64
}

func (m *metrics) count(method string, status int, took time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.methods == nil {
		m.methods = map[string]*methodMetrics{}
	}
	if m.methods[method] == nil {
		m.methods[method] = &methodMetrics{byStatus: map[int]uint64{}}
	}
	one := m.methods[method]
	one.byStatus[status]++
	one.calls++
	one.seconds += took.Seconds()
	for i, bound := range buckets {
		if took.Seconds() <= bound {
			one.within[i]++
		}
	}
}

// decided counts the verdicts that were logged.
func (m *metrics) decided(method string, verdict statement.Verdict) {
	if method != "submit" || verdict == "" {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.decisions == nil {
		m.decisions = map[statement.Verdict]uint64{}
	}
	m.decisions[verdict]++
}

// exposition is Prometheus's text format.
type exposition struct{ bytes.Buffer }

func (e *exposition) linef(format string, args ...any) { _, _ = fmt.Fprintf(e, format+"\n", args...) }

func (e *exposition) family(name, kind, help string) {
	e.linef("# HELP %s %s\n# TYPE %s %s", name, help, name, kind)
}

func (e *exposition) single(name, kind, help string, value int64) {
	e.family(name, kind, help)
	e.linef("%s %d", name, value)
}

func (m *metrics) write(e *exposition) {
	e.single("kgov_connections", "gauge", "Open connections.", m.connections.Load())
	e.single("kgov_connections_refused_total", "counter", "Connections that were over a limit.", m.refusedConnections.Load())
	e.single("kgov_waiting_calls", "gauge", "Calls that wait for a vote or a record.", m.waiting.Load())
	m.mutex.Lock()
	defer m.mutex.Unlock()
	e.family("kgov_decisions_total", "counter", "Signed statements, by their decision.")
	for _, verdict := range slices.Sorted(maps.Keys(m.decisions)) {
		e.linef("kgov_decisions_total{decision=%q} %d", verdict, m.decisions[verdict])
	}
	names := slices.Sorted(maps.Keys(m.methods))
	e.family("kgov_calls_total", "counter", "Calls, by method and HTTP status.")
	for _, name := range names {
		for _, status := range slices.Sorted(maps.Keys(m.methods[name].byStatus)) {
			e.linef(`kgov_calls_total{method=%q,status="%d"} %d`, name, status, m.methods[name].byStatus[status])
		}
	}
	e.family("kgov_call_seconds", "histogram", "How long calls took.")
	for _, name := range names {
		one := m.methods[name]
		for i, bound := range buckets {
			e.linef(`kgov_call_seconds_bucket{method=%q,le="%g"} %d`, name, bound, one.within[i])
		}
		e.linef(`kgov_call_seconds_bucket{method=%q,le="+Inf"} %d`, name, one.calls)
		e.linef("kgov_call_seconds_sum{method=%q} %g", name, one.seconds)
		e.linef("kgov_call_seconds_count{method=%q} %d", name, one.calls)
	}
}

func writeWitnesses(e *exposition, standings []witness.Standing) {
	if len(standings) == 0 {
		return
	}
	each := func(name, kind, help string, value func(witness.Standing) uint64) {
		e.family(name, kind, help)
		for _, standing := range standings {
			e.linef("%s{witness=%q} %d", name, standing.URL, value(standing))
		}
	}
	each("kgov_witness_records", "gauge", "Records that the witness last cosigned.", func(s witness.Standing) uint64 { return s.Last.Records })
	each("kgov_witness_timestamp_seconds", "gauge", "When it did, or 0.", func(s witness.Standing) uint64 { return uint64(max(0, s.Last.At.Unix())) })
	each("kgov_witness_failures_total", "counter", "Times that it did not cosign.", func(s witness.Standing) uint64 { return s.Failures })
	each("kgov_witness_inconsistent", "gauge", "1 if the log contradicts what it cosigned.", func(s witness.Standing) uint64 {
		if s.Inconsistent {
			return 1
		}
		return 0
	})
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	var e exposition
	s.metrics.write(&e)
	writeWitnesses(&e, s.options.Witnesses.Standings())
	e.single("go_goroutines", "gauge", "Goroutines that exist.", int64(runtime.NumGoroutine()))
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	var readable int64
	if checkpoint, err := s.kernel.Checkpoint(ctx); err == nil {
		readable = 1
		e.single("kgov_log_records", "gauge", "Records in the log.", int64(checkpoint.Size))
	}
	e.single("kgov_store_readable", "gauge", "1 if the store can be read.", readable)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(e.Bytes())
}

// monitoring serves only health and metrics, for an address that just the operators reach.
func (s *Server) monitoring() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	mux.HandleFunc("GET /healthz", s.serveHealth)
	return mux
}
