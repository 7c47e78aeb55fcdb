package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// answerTime is how long a sandbox has to answer a holder.
const answerTime = 10 * time.Second

// Hold makes a workspace read-only in each of this user's sandboxes that can write any
// of it or of its repository, and in any that starts before its Release. If one has
// a file open for writing, the error is an ErrBusy and nothing is held. If this process
// ends first, those sandboxes stop. The context only bounds the wait to get it.
func Hold(ctx context.Context, root string) (_ *Held, err error) {
	registry, err := openRegistry()
	if err != nil {
		return nil, err
	}
	defer closeAll(registry.folder)
	own := registry.newRecord(ofHold, writablePlaces(workspace.Resolve(root)))
	var held []channel
	letGo := sync.OnceFunc(func() {
		own.markReleased()
		own.remove()
		for _, sandbox := range held {
			// It closes its end once the workspace is writable again.
			_ = sandbox.SetDeadline(time.Now().Add(answerTime))
			_ = sandbox.send(say(doRelease))
			_, _ = sandbox.receive()
			closeAll(sandbox)
		}
	})
	defer func() {
		if err != nil {
			letGo()
		}
	}()
	err = own.publish()
	if err != nil {
		return nil, fault.Wrap(err, "recording a hold")
	}
	sandboxes, err := registry.live(ofSandbox, own.places)
	if err != nil {
		return nil, err
	}
	defer closeAll(sandboxes...)
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	for _, sandbox := range sandboxes {
		conn, err := holdOne(ctx, registry.socket(sandbox), sandbox)
		if err != nil {
			return nil, err
		}
		if conn.UnixConn != nil {
			held = append(held, conn)
		}
	}
	descriptors := []uintptr{uintptr(descriptor(own.file))}
	for _, conn := range held {
		descriptors = append(descriptors, uintptr(descriptor(conn)))
	}
	return &Held{Release: letGo, Descriptors: descriptors, record: own.path}, nil
}

// holdOne returns the connection that keeps a sandbox held, or none if it has ended.
func holdOne(ctx context.Context, socket string, sandbox *record) (channel, error) {
	conn, answer, err := ask(ctx, socket, sandbox, say(doHold))
	if conn.UnixConn == nil {
		return conn, err
	}
	if answer.verb == saidHeld {
		_ = conn.send(say(doKeep)) // if that fails, it has ended
		return conn, nil
	}
	closeAll(conn)
	const hint = "stop what is writing, or run the command as a snapshot"
	switch {
	case answer.verb != saidBusy:
		return channel{}, errors.New("holding a sandbox read-only: " + answer.arg(0))
	case answer.arg(0) == "":
		return channel{}, fault.New(ErrBusy, hint, "a program in the sandbox is writing to the workspace")
	}
	return channel{}, fault.New(ErrBusy, hint, "%s is open for writing in the sandbox, by %s", text.Word(answer.arg(0)), text.Word(answer.arg(1)))
}

// ask returns a sandbox's answer and the open connection, or neither if it has ended.
// Silence proves nothing: only its record's lock says that all its processes are gone.
func ask(ctx context.Context, socket string, sandbox *record, request message) (channel, message, error) {
	for lock(sandbox.file, unix.LOCK_SH|unix.LOCK_NB) != nil {
		conn, answer, err := askOnce(ctx, socket, request)
		switch {
		case err == nil:
			return conn, answer, nil
		case ctx.Err() != nil:
			return channel{}, message{}, fault.WithHint(fmt.Errorf("a sandbox of this workspace does not answer: %w", ctx.Err()), "end it, and try again")
		}
		time.Sleep(time.Millisecond)
	}
	return channel{}, message{}, nil
}

func askOnce(ctx context.Context, socket string, request message) (channel, message, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return channel{}, message{}, err
	}
	sandbox := channel{conn.(*net.UnixConn)}
	stop := context.AfterFunc(ctx, func() { closeAll(conn) })
	_ = sandbox.send(request) // if it fails, there is no answer
	answer, err := sandbox.receive()
	if !stop() || err != nil {
		closeAll(conn)
		return channel{}, message{}, errors.Join(err, ctx.Err())
	}
	return sandbox, answer, nil
}
