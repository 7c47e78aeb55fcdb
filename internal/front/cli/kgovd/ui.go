package kgovd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/cli/ui"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/front/web"
	"github.com/zqk-governance/kgov/internal/notify"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func openInbox(s *session.Session, flags ui.Flags) error {
	k, err := s.Client()
	if err != nil {
		return err
	}
	receivers, err := notify.Receivers(k.Workspace(), flags.Notify.URLs, flags.Notify.File)
	if err != nil {
		return err
	}
	if len(receivers) > 0 {
		if err := s.OnlyOutside(session.StoreFile); err != nil {
			return err
		}
	}
	options := web.Options{Port: flags.Port, Idle: flags.Idle}
	if err := chooseVoter(s, k, &options, flags.ReadOnly); err != nil {
		return err
	}
	return serveUI(s, k, options, receivers)
}

// chooseVoter gives the options a key, or the reason why they have none.
func chooseVoter(s *session.Session, k *kernel.Client, options *web.Options, readOnly bool) error {
	err := errors.New("started with --read-only")
	if !readOnly {
		var key *validation.KeyFile
		key, options.Account, err = votingKey(s, k)
		if err == nil {
			options.Signer = key
			s.Err.Sayf("votes are signed as %s", options.Account)
			return nil
		}
		if errors.Is(err, terminal.ErrDeclined) {
			return err
		}
	}
	options.ReadOnly = err.Error()
	s.Err.Say(present.Warning, "read-only: "+options.ReadOnly)
	if hint := kernel.Hint(err); hint != "" {
		s.Err.Sayf("  to vote: %s", hint)
	}
	// Without a name, the inbox only lacks its first section.
	options.Account, _ = s.WhoAmI(k)
	return nil
}

// votingKey returns a person's key, unlocked, so that no request ever prompts.
func votingKey(s *session.Session, k *kernel.Client) (*validation.KeyFile, statement.AccountID, error) {
	if s.Key == "" && k.Workspace().Key == "" {
		return nil, "", fault.WithHint(errors.New("no key is named"), "add --key FILE or set KGOV_KEY")
	}
	key, err := s.PersonKey(k)
	if err != nil {
		return nil, "", err
	}
	me, err := k.AccountOf(s.Ctx, key.PublicKey())
	if err != nil {
		return nil, "", err
	}
	if me.Kind != statement.Human {
		return nil, "", fault.WithHint(fmt.Errorf("%s is an agent, and only people vote", me.ID), "name a person's key with --key FILE")
	}
	_, err = k.Authenticate(s.Ctx, validation.Fingerprint(key.PublicKey()))
	if err != nil {
		return nil, "", err
	}
	return key, me.ID, key.Unlock()
}

// serveUI starts no browser: other processes could read the link from its
// command line.
func serveUI(s *session.Session, k *kernel.Client, options web.Options, receivers []notify.Receiver) error {
	// The printers are shared by the server's goroutines, and are the program's again
	// once this returns.
	var printing sync.Mutex
	var stopped bool
	say := func(print func()) {
		printing.Lock()
		defer printing.Unlock()
		if !stopped {
			print()
		}
	}
	defer say(func() { stopped = true })

	options.Announce = func(event string) { say(func() { s.Err.Sayf("%s  %s", present.Time(k.Now()), event) }) }
	server, err := web.Listen(s.Ctx, k, options)
	if err != nil {
		return err
	}
	defer s.CatchInterrupt()()
	stopNotifying, err := startNotifying(s.Ctx, k, nil, receivers, server.TicketLink, slog.New(announcer{announce: options.Announce}))
	if err != nil {
		return err
	}
	defer stopNotifying()
	newLink := func() {
		link := server.NewLink()
		say(func() {
			s.Err.Sayf("open this link; it works once, and is a credential until then:")
			_ = s.Emit(map[string]string{"link": link}, func() { s.Out.Say(present.Strong, link) }) // a string always encodes
			s.Err.Sayf("Enter ends the session and prints a new link; Ctrl-C stops")
		})
	}
	newLink()
	typed := bufio.NewScanner(cmp.Or(s.Keyboard(), os.Stdin))
	go func() {
		for typed.Scan() {
			newLink()
		}
	}()
	return server.Serve(s.Ctx)
}
