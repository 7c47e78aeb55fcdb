package terminal

import (
	"golang.org/x/sys/windows"
)

// DiscardTypeAhead drops the lines that were typed and not yet asked for.
func (t *Terminal) DiscardTypeAhead() {
	t.answers = nil
	if keyboard := t.Keyboard(); keyboard != nil {
		_ = windows.FlushConsoleInputBuffer(windows.Handle(keyboard.Fd()))
	}
}

// DieInterrupted is not needed here: the console tells the shell of a Ctrl-C.
func DieInterrupted() {}

// InterruptJob is not needed here, where there is no sandbox.
func InterruptJob() {}
