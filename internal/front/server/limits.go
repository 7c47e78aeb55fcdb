package server

import (
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/graph"
)

// The limits. docs/team.md states them.
const (
	// defaultRate is the calls a second of one account, which may come two seconds' worth at once.
	defaultRate = 2000
	// MaxCalls bounds one account's calls that are under way, waits included.
	MaxCalls = 2048
	// StrangerRate is the requests a second from one address that have no good token.
	StrangerRate  = 200
	strangerBurst = 1000
	// MaxConnections bounds all connections, and MaxFromAddress those of one other machine.
	MaxConnections = 8192
	MaxFromAddress = 2048
	maxMonitoring  = 64

	maxLogin  = 16 << 10
	maxHeader = 16 << 10
	// A call of more than bulkBytes needs one of its account's places. See bulk.go for the server's.
	bulkBytes        = 128 << 10
	bulkCalls        = 6
	bulkCallsOfOne   = 2
	bulkQueueingTime = 5 * time.Second

	sendingTime = 10 * time.Second
	idleTime    = 2 * time.Minute
	// holdTime ends a wait before a proxy would take it for dead.
	holdTime = 50 * time.Second
	// stopTime is how long calls have to end when the server stops.
	stopTime = 20 * time.Second

	addressesKept = 1 << 16
)

// timeFor is how long a body may take to cross, at 128 KiB a second.
func timeFor(size int64) time.Duration { return sendingTime + time.Duration(size>>17)*time.Second }

// A caller is an account that has logged in.
type caller struct {
	account graph.Account
	methods map[string]remote.Handler
	*allowance
}

// An allowance is shared by all of an account's keys and tokens.
type allowance struct {
	rate     *rate.Limiter
	underWay atomic.Int64
	bulk     chan struct{}
}

func newAllowance(perSecond int) *allowance {
	return &allowance{rate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond), bulk: make(chan struct{}, bulkCallsOfOne)}
}

func (a *allowance) enter(c *call) bool {
	c.release = append(c.release, func() { a.underWay.Add(-1) })
	return a.underWay.Add(1) <= MaxCalls && a.rate.Allow()
}

// machineOf returns what counts as one sender: an IPv4 address, or an IPv6 network of 64
// bits. All that come over a Unix socket are one.
func machineOf(address netip.Addr) netip.Addr {
	if address.Is6() && !address.IsLoopback() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

type addressLimits struct {
	mutex sync.Mutex
	rates map[netip.Addr]*rate.Limiter
}

func (a *addressLimits) allow(r *http.Request) bool {
	machine := machineOf(overhttp.Sender(r))
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.rates == nil || len(a.rates) > addressesKept {
		a.rates = map[netip.Addr]*rate.Limiter{}
	}
	if a.rates[machine] == nil {
		a.rates[machine] = rate.NewLimiter(StrangerRate, strangerBurst)
	}
	return a.rates[machine].Allow()
}
