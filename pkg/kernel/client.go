package kernel

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

type (
	// A Request is what an account asks to do.
	Request = statement.Request
	// A Decision is an answer with its grounds.
	Decision = statement.Decision
)

// A Client is a Service as programs use it: with signing, waiting and whole
// lists. It reaches the store through the Service alone.
type Client struct {
	Service
	workspace func() workspace.Workspace
	clock     func() time.Time
}

// NewClient returns a client of the service that governs a workspace.
func NewClient(service Service, w workspace.Workspace) *Client {
	return &Client{service, func() workspace.Workspace { return w }, time.Now}
}

// Workspace returns where the store is, and which folder it governs.
func (c *Client) Workspace() workspace.Workspace { return c.workspace() }

// Call makes a call that a server offers beside the Service, such as one of its runner's.
func (c *Client) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	server, ok := c.Service.(interface {
		Call(context.Context, string, []byte) ([]byte, error)
	})
	if !ok {
		return nil, fault.New(ErrRefused, "start one with `kgov serve --listen ADDRESS --runner --secrets FILE`; then add --db URL, or run `kgov link URL` in another checkout",
			"this needs a server with a runner, and the store here is a file")
	}
	return server.Call(ctx, method, body)
}

// Now returns the time, as precise as a log keeps it.
func (c *Client) Now() time.Time { return logPrecision(c.clock()) }

func logPrecision(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// Checkpoint returns the store's id and the head of its log.
func (c *Client) Checkpoint(ctx context.Context) (statement.Checkpoint, error) {
	overview, err := c.Overview(ctx)
	return overview.Checkpoint, err
}
