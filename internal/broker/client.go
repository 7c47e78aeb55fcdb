package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Client is the inside's end of a broker. It is a boundary.Outside.
type Client struct {
	Account statement.AccountID
	// Store has the workspace as it is seen from the folder that Dial was given.
	Store *kernel.Client

	socket *remote.Socket
	public ssh.PublicKey
	// worktree is the path of that workspace's root from the broker's, if they differ.
	worktree string
}

// Dial greets the broker on a socket, for a caller in a folder.
func Dial(ctx context.Context, socket, dir string) (*Client, error) {
	c := &Client{socket: &remote.Socket{Path: socket, Hint: "only what `kgov sandbox` started has a broker; anywhere else, set " + Variable + " to nothing"}}
	served, err := hello.Call(ctx, c.socket, remote.None{})
	if err != nil {
		return nil, err
	}
	if c.public, err = ssh.ParsePublicKey(served.Key); err != nil {
		return nil, fault.Wrap(err, "reading the broker's greeting")
	}
	state, err := workspace.StateDir()
	if err != nil {
		return nil, err
	}
	// No store is there. What a workspace keeps beside its store goes in the sandbox's own home.
	w := workspace.Workspace{Root: served.Root, Roots: []string{served.Root}, DB: filepath.Join(state, "broker")}
	if here, err := filepath.Abs(dir); err == nil {
		w, _ = w.Checkout(here)
	}
	c.Account, c.Store, c.worktree = served.Account, kernel.NewClient(remote.Service(c.socket), w), w.Worktree()
	return c, nil
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.socket.Close() }

// Key implements boundary.Outside.
func (c *Client) Key() kernel.HeldKey {
	return kernel.HeldKey{Public: c.public, Send: func(ctx context.Context, body statement.Body) (kernel.Decision, error) {
		return send.Call(ctx, c.socket, body, kinds()...)
	}}
}

// Describe implements boundary.Outside.
func (c *Client) Describe(ctx context.Context, words boundary.Words) (boundary.Described, error) {
	words.Worktree = c.worktree
	return describe.Call(ctx, c.socket, words, kinds()...)
}

// Check implements boundary.Outside.
func (c *Client) Check(ctx context.Context, words boundary.Words) (kernel.Decision, error) {
	words.Worktree = c.worktree
	return check.Call(ctx, c.socket, words, kinds()...)
}

// Run implements boundary.Outside. A terminal cannot cross, and counts as no input.
func (c *Client) Run(ctx context.Context, words boundary.Words, options tray.RunOptions) (tray.Result, error) {
	words.Worktree = c.worktree
	if file, ok := options.Stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		options.Stdin = nil
	}
	// The end of ctx stops the command, and its result is still wanted.
	call, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer hangUp(nil)
	l := &listener{ctx: ctx, call: call, hangUp: hangUp, options: options}
	result, err := run.Call(call, remote.Dialogue{Socket: c.socket, Hear: l.hear}, runInput{
		Words: words, Attachments: options.Attachments, Wait: options.Wait, WaitNanos: int64(options.WaitTimeout),
		HasStdin: options.Stdin != nil, Input: options.Input,
	}, kinds()...)
	return result, cmp.Or(context.Cause(call), err)
}

// A listener acts on the notes of one run.
type listener struct {
	ctx, call context.Context
	hangUp    context.CancelCauseFunc
	options   tray.RunOptions
}

func (l *listener) hear(note remote.Note, tell func(string, []byte)) {
	o := l.options
	switch note.Name {
	case noteAccepted:
		stop := context.AfterFunc(l.ctx, func() {
			var meant []byte
			if errors.Is(context.Cause(l.ctx), tray.ErrStop) {
				meant = []byte{1}
			}
			tell(noteStop, meant)
		})
		context.AfterFunc(l.call, func() { stop() })
	case noteStdout:
		l.write(o.Stdout, note.Body)
	case noteStderr:
		l.write(o.Stderr, note.Body)
	case noteRead:
		go l.read(tell)
	case noteNotice:
		if o.Notice != nil {
			o.Notice(string(note.Body))
		}
	case noteWaiting:
		hearDecision(o.Waiting, note.Body)
	case noteStarting:
		hearDecision(o.Starting, note.Body)
	case noteCatch:
		if o.Signals != nil {
			go l.forward(o.Signals(), tell)
		}
	}
}

func hearDecision(to func(kernel.Decision), body []byte) {
	var decision kernel.Decision
	if to != nil && json.Unmarshal(body, &decision) == nil {
		to(decision)
	}
}

func (l *listener) write(to io.Writer, output []byte) {
	if to == nil {
		return
	}
	if _, err := to.Write(output); err != nil {
		l.hangUp(fault.Wrap(err, "the command was stopped, since its output could not be written"))
	}
}

func (l *listener) read(tell func(string, []byte)) {
	piece := make([]byte, remote.MaxNote)
	n, err := io.ReadAtLeast(l.options.Stdin, piece, 1)
	if err != nil && !errors.Is(err, io.EOF) {
		l.hangUp(fault.Wrap(err, "the command was stopped, since its input could not be read"))
		return
	}
	tell(noteStdin, piece[:n])
}

func (l *listener) forward(signals <-chan os.Signal, tell func(string, []byte)) {
	for {
		select {
		case <-l.call.Done():
			return
		case signal := <-signals:
			if number, ok := signal.(syscall.Signal); ok {
				tell(noteSignal, []byte{byte(number)})
			}
		}
	}
}
