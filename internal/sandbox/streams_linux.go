package sandbox

import (
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// streams relays the program's input and output. A descriptor of the user's is never
// handed over: through /proc it could be opened again with more rights, and one of a
// workspace file would stay writable under a hold.
type streams struct {
	terminal terminal
	input    io.Reader
	toInput  *os.File
	outputs  []output
	// quit is a pipe whose closing wakes the relay of input.
	quit    [2]*os.File
	relayed sync.WaitGroup
}

type output struct {
	from *os.File
	to   io.Writer
}

func asTerminal(stream any) *os.File {
	file, isFile := stream.(*os.File)
	if isFile && term.IsTerminal(descriptor(file)) {
		return file
	}
	return nil
}

// open returns the start of the step that runs the program: its streams, and their pipes.
func (s *streams) open(spec Spec) (run message, err error) {
	run = say(doRun, "")
	s.quit[0], s.quit[1], err = os.Pipe()
	if err != nil {
		return run, err
	}
	for i, stream := range []any{spec.Stdin, spec.Stdout, spec.Stderr} {
		kind := streamPipe
		switch {
		case stream == nil:
			kind = streamNull
		case asTerminal(stream) != nil:
			kind = streamTerminal
			s.terminal.attach(i, asTerminal(stream))
		case i == 2 && sameStream(spec.Stdout, spec.Stderr): // one pipe keeps their order
			run.files = append(run.files, run.files[len(run.files)-1])
		default:
			reader, writer, err := os.Pipe()
			if err != nil {
				closeAll(run.files...)
				return run, err
			}
			inner := writer
			if i == 0 {
				inner, s.input, s.toInput = reader, spec.Stdin, writer
			} else {
				s.outputs = append(s.outputs, output{reader, stream.(io.Writer)})
			}
			_ = unix.SetNonblock(descriptor(inner), false)
			run.files = append(run.files, inner)
		}
		run.args[0] += string(kind)
	}
	return run, nil
}

func sameStream(a, b io.Writer) bool {
	first, isFile := a.(*os.File)
	second, isFileToo := b.(*os.File)
	if isFile && isFileToo {
		return sameFile(pathOf(descriptor(first)), pathOf(descriptor(second)))
	}
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

func (s *streams) terminalSteps() []message {
	if s.terminal.screen == nil {
		return nil
	}
	return []message{say(doTerminal, "", s.terminal.describe())}
}

func (s *streams) relay() {
	t := &s.terminal
	if t.master != nil {
		t.begin()
		s.outputs = append(s.outputs, output{t.master, t.screen})
		if t.keyboard != nil {
			s.relayed.Go(func() { s.copyUntilQuit(t, t.keyboard, t.ownsKeyboard) })
		}
	}
	for _, o := range s.outputs {
		s.relayed.Go(o.copy)
	}
	file, isFile := s.input.(*os.File)
	switch {
	case isFile:
		s.relayed.Go(func() {
			s.copyUntilQuit(s.toInput, file, func() bool { return true })
			closeAll(s.toInput)
		})
	case s.input != nil: // nothing can interrupt its Read, so nobody waits for it
		go func() {
			_, _ = io.Copy(s.toInput, s.input)
			closeAll(s.toInput)
		}()
	}
}

// backgroundPause is how often a job in the background looks whether it has the terminal.
const backgroundPause = 100 * time.Millisecond

// copyUntilQuit reads only what is ready, so that it takes nothing once the sandbox has ended.
func (s *streams) copyUntilQuit(to io.Writer, from *os.File, mayRead func() bool) {
	buffer := make([]byte, 32<<10)
	for {
		ready := []unix.PollFd{{Fd: int32(descriptor(s.quit[0])), Events: unix.POLLIN}, {Fd: int32(descriptor(from)), Events: unix.POLLIN}}
		timeout := -1
		if !mayRead() {
			ready[1].Fd, timeout = -1, int(backgroundPause.Milliseconds())
		}
		_, err := unix.Poll(ready, timeout)
		if ready[0].Revents != 0 || err != nil && err != unix.EINTR {
			return
		}
		if ready[1].Revents == 0 || !mayRead() {
			continue
		}
		n, err := from.Read(buffer)
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// copy relays output until its end, or until a deadline says that nothing is left
// inside. A descriptor that is in transit on a socket could keep the end from coming.
func (o output) copy() {
	buffer := make([]byte, 32<<10)
	for {
		n, err := o.from.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			n, err = unix.Read(descriptor(o.from), buffer)
		}
		if err != nil || n <= 0 {
			return
		}
		_, err = o.to.Write(buffer[:n])
		if err != nil {
			closeAll(o.from) // so that the program finds out, as it would outside
			return
		}
	}
}

func (s *streams) close() {
	closeAll(s.quit[1], s.toInput)
	for _, o := range s.outputs {
		_ = o.from.SetDeadline(time.Now())
	}
	s.relayed.Wait()
	s.terminal.end()
	for _, o := range s.outputs {
		closeAll(o.from)
	}
	closeAll(s.quit[0], s.terminal.master)
}
