package broker

import (
	"cmp"
	"context"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	// maxBody has room for one input or attachment of the largest size, in base64.
	maxBody = 24 << 20
	// maxRuns bounds the commands that run, or wait for votes, at once.
	maxRuns = 16
)

// An Agent is whom a broker serves.
type Agent struct {
	Account statement.AccountID
	Key     ssh.Signer
	// Store must be limited to the account, as by kernel.Kernel.As.
	Store *kernel.Client
	Log   boundary.Log
	// Stopped, if set, is closed when kgov itself has ended the sandbox.
	Stopped <-chan struct{}
	// Abandoned, if set, is closed to stop the commands that have outlived it.
	Abandoned <-chan struct{}
}

type server struct {
	desk               *boundary.Desk
	runs               chan struct{}
	stopped, abandoned <-chan struct{}
}

// Serve answers until ctx ends or the listener is closed. By the time it returns, every
// command that it started has ended, and that is in the log.
func Serve(ctx context.Context, listener net.Listener, agent Agent) {
	desk := boundary.NewDesk(agent.Store, agent.Account, agent.Key, agent.Log)
	desk.InSandbox = true
	s, w := server{desk, make(chan struct{}, maxRuns), agent.Stopped, agent.Abandoned}, agent.Store.Workspace()
	handlers := append(remote.Handlers(ownAffairs{agent.Store.Service, desk, agent.Account}),
		hello.Handle(remote.SmallBody, func(context.Context, remote.None) (greeting, error) {
			return greeting{agent.Account, agent.Key.PublicKey().Marshal(), w.Root}, nil
		}),
		send.Handle(remote.SmallBody, desk.Key().Send),
		describe.Handle(remote.SmallBody, desk.Describe),
		check.Handle(remote.SmallBody, desk.Check),
		run.Handle(maxBody, s.run),
	)
	for i := range handlers {
		handlers[i].MaxBody = min(handlers[i].MaxBody, maxBody)
	}
	(&remote.Server{Handlers: handlers, Kinds: kinds(), Screen: desk.Screen}).Serve(ctx, listener)
}

// ownAffairs is a limited service with no way round the desk.
type ownAffairs struct {
	kernel.Service
	desk    *boundary.Desk
	account statement.AccountID
}

func (ownAffairs) Submit(context.Context, statement.Envelope) (kernel.Decision, error) {
	return kernel.Decision{}, fault.New(kernel.ErrRefused, "submit it outside the sandbox", "the broker submits only what it has signed itself")
}

func (o ownAffairs) SubmitFinish(ctx context.Context, finish statement.Finish) error {
	return o.desk.Finish(ctx, finish)
}

// ListTickets takes "all tickets" to mean the agent's own.
func (o ownAffairs) ListTickets(ctx context.Context, filter kernel.TicketFilter, limit int) (kernel.Page[kernel.ListedTicket], error) {
	filter.Requester = cmp.Or(filter.Requester, o.account)
	return o.Service.ListTickets(ctx, filter, limit)
}
