package terminal

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
)

// Keyboard returns the terminal at which a person sits, if one does. Standard
// input may be a pipe that carries a statement while they watch standard error.
func (t *Terminal) Keyboard() *os.File {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return os.Stdin
	}
	if !t.Err.IsTerminal {
		return nil
	}
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONIN$"
	}
	file, _ := os.OpenFile(name, os.O_RDWR, 0)
	return file
}

// Ask prints a question and returns the line that is typed.
func (t *Terminal) Ask(question string) (string, error) {
	if t.answers == nil {
		keyboard := t.Keyboard()
		if keyboard == nil {
			return "", fault.WithHint(errors.New("this needs confirmation, and there is no terminal to ask at"), "add --yes")
		}
		t.answers = bufio.NewReader(keyboard)
	}
	t.Err.Raw(t.Err.paint(present.Strong, question) + " ")
	answer, err := t.answers.ReadString('\n')
	if err != nil {
		t.Err.Raw("\n")
		return "", ErrDeclined
	}
	return strings.TrimSpace(answer), nil
}

// ErrDeclined means that the person was asked, and did not say yes.
var ErrDeclined = errors.New("not confirmed, so nothing was done")

// Confirm returns nil if the person says yes, or --yes said it for them.
func (t *Terminal) Confirm(question string) error {
	if t.Yes {
		return nil
	}
	answer, err := t.Ask(question + " [y/N]")
	answer = strings.ToLower(answer)
	if err == nil && answer != "y" && answer != "yes" {
		return ErrDeclined
	}
	return err
}

// Secret reads a line without showing it. Hint is for when nobody can type it.
func (t *Terminal) Secret(question, hint string) ([]byte, error) {
	keyboard := t.Keyboard()
	if keyboard == nil {
		return nil, fault.WithHint(errors.New("a passphrase is needed, and there is no terminal to ask at"), hint)
	}
	descriptor := int(keyboard.Fd())
	state, err := term.GetState(descriptor)
	if err != nil {
		return nil, err
	}
	// None of these may leave the terminal without its echo.
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, append(slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored), syscall.SIGTERM, syscall.SIGQUIT)...)
	defer signal.Stop(interrupt)
	t.Err.Raw(t.Err.paint(present.Strong, question) + " ")
	defer t.Err.Raw("\n")
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(descriptor)
		done <- err
	}()
	select {
	case err := <-done:
		return typed, fault.Wrap(err, "reading the passphrase")
	case <-interrupt:
		awaitChange(descriptor, state) // or the reader could turn the echo off afterwards
		return nil, fault.Combine(ErrDeclined, term.Restore(descriptor, state))
	}
}

// awaitChange waits a moment for a terminal to leave a state.
func awaitChange(descriptor int, from *term.State) {
	for range 100 {
		if now, err := term.GetState(descriptor); err != nil || *now != *from {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// NewPassphrase asks for a passphrase twice. Hint is for when nobody can type it.
func (t *Terminal) NewPassphrase(hint string) ([]byte, error) {
	first, err := t.Secret("Passphrase for the new key:", hint)
	if err != nil {
		return nil, err
	}
	if len(first) == 0 {
		return nil, fault.WithHint(errors.New("the passphrase is empty"), "type one, since it is what keeps an agent from signing as you; or "+hint)
	}
	second, err := t.Secret("The same again:", hint)
	if err == nil && !bytes.Equal(first, second) {
		err = fault.WithHint(errors.New("the two passphrases differ"), "try again")
	}
	return first, err
}
