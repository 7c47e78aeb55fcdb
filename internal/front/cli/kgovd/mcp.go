package kgovd

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/mcp"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func serveMCP(s *session.Session, person statement.AccountID) error {
	// No signal but a kill ends the server before its commands' ends are logged:
	// not a second one, nor a write to a client that has gone.
	ctx, stop := signal.NotifyContext(s.Ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	options := mcp.Options{Version: release.Name(), For: person, In: os.Stdin, Out: os.Stdout, Log: os.Stderr}
	if s.Inside() {
		b, err := s.Broker()
		if err != nil {
			return err
		}
		return mcp.ServeInside(ctx, b, options)
	}
	k, err := s.Kernel()
	if err != nil {
		return err
	}
	if s.Key == "" {
		return fault.WithHint(errors.New("the MCP server needs an agent's key, and none is named"),
			"add --key FILE or set KGOV_KEY; `kgov agent add ACC-ID` makes one")
	}
	key, err := validation.OpenKeyFile(s.Key, nil) // there is nobody to ask for a passphrase
	if err != nil {
		return err
	}
	return mcp.Serve(ctx, k, key, options)
}
