package cli

import (
	"github.com/zqk-governance/kgov/internal/front/cli/warm"
	"github.com/zqk-governance/kgov/internal/sandbox"
)

// warmUp goes by a command line's first words, since parsing it takes a while too.
func warmUp(args []string) {
	var words [2]string
	copy(words[:], args)
	switch command := words[0]; {
	case command == "sandbox":
		sandbox.Prepare()
	case command == "exec" || words == [2]string{"tray", "run"}:
		warm.For(warm.Running)
	case command == "request" || command == "ticket":
		warm.For(warm.Writing)
	case command == "tray":
		warm.For(warm.Verifying)
	case command == "check":
		warm.For(warm.Reading)
	}
}
