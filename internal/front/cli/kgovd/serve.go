package kgovd

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/collector"
	"github.com/zqk-governance/kgov/internal/front/cli/serve"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/front/web"
	"github.com/zqk-governance/kgov/internal/notify"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func serveTeam(s *session.Session, flags serve.Flags) error {
	ctx, stop := signal.NotifyContext(s.Ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A reload has nothing to do, and a log that nobody reads is no reason to stop. These are
	// caught and not ignored, since children would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	collector.Keep(ctx, serverPace)
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	store, err := openStore(ctx, s, flags.Log, log)
	if err != nil {
		return err
	}
	defer store.close()
	k := store.Kernel
	checkpoint, err := k.Checkpoint(ctx)
	if err != nil {
		return err
	}
	if flags.StoreID != "" && flags.StoreID != string(checkpoint.Store) {
		return fault.New(kernel.ErrMalformed, "check --db, --log and --store-id; if this file was built from the wrong database, remove it",
			"the store %s has the id %s, and not that of --store-id", k.Workspace().DB, checkpoint.Store)
	}
	if err := cmp.Or(checkOutside(k.Workspace(), "--secrets", flags.Secrets), checkOutside(k.Workspace(), "--tls-key", flags.TLSKey)); err != nil {
		return err
	}
	receivers, err := notify.Receivers(k.Workspace(), flags.Notify.URLs, flags.Notify.File)
	if err != nil {
		return err
	}
	keeper, err := newKeeper(s, k, checkpoint.Store, flags, log)
	if err != nil {
		return err
	}
	listener, url, err := listen(flags, log)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := checkGuarded(ctx, store, flags); err != nil { // before the store has moved
		return err
	}
	if err := store.prepare(ctx); err != nil {
		return err
	}

	stopNotifying, err := startNotifying(ctx, k.Client, store.peers(), receivers, ticketLinks(url), log)
	if err != nil {
		return err
	}
	defer stopNotifying()

	// Whatever runs beside the server joins this group, and ends with ctx.
	group, ctx := errgroup.WithContext(ctx)
	serving := ctx
	group.Go(func() error {
		cause := k.WaitForStop(serving)
		if cause != nil {
			log.Error("stopping for good", "cause", cause.Error(), "next", kernel.Hint(cause))
		}
		return cause
	})
	options := server.Options{URL: url, Logger: log, Rate: flags.Rate, Witnesses: keeper}
	if _, onSocket := workspace.SocketOf(url); !onSocket { // no browser reaches one
		options.Inbox, err = web.NewTeam(ctx, k.Client, web.TeamOptions{URL: url, Logger: log, Peers: store.peers()})
		if err != nil {
			return err
		}
	}

	runs, err := startRunner(ctx, store, flags, log)
	if err != nil {
		return err
	}
	options.More = runs.Handlers
	ctx, forget := afterRuns(ctx, runs)
	defer forget()

	team := server.New(k, options)
	if store.db != nil {
		if err := team.Join(ctx, store.db); err != nil {
			return err
		}
	}
	if err := monitor(ctx, group, team, flags.Metrics); err != nil {
		return err
	}
	group.Go(func() error { return team.Serve(ctx, listener) })
	log.Info("serving", "url", url, "listen", listener.Addr().String(), "store_id", checkpoint.Store, "release", release.Name())
	defer log.Info("stopped")
	if keeper != nil {
		group.Go(func() error {
			keeper.Run(ctx, flags.WitnessEvery)
			return nil
		})
	}
	return group.Wait()
}

// checkOutside refuses a file of credentials that lies in the workspace, as one with a relative path is apt to.
func checkOutside(w workspace.Workspace, flag, file string) error {
	path, err := filepath.Abs(file)
	if err == nil && file != "" && w.Registered().Touches(path) {
		return fault.New(kernel.ErrRefused, "move it out", "the file of %s, %s, is in the workspace, where agents can read and change it", flag, text.Word(file))
	}
	return err
}

// listen returns the bound address, and the URL by which people reach it.
func listen(flags serve.Flags, log *slog.Logger) (_ *server.Listener, url string, err error) {
	if flags.URL != "" {
		url, err = workspace.ParseServer(flags.URL)
		if err != nil {
			return nil, "", fault.Wrap(err, "--url")
		}
	}
	var certificate *server.Certificate
	if flags.TLSCert != "" {
		certificate, err = server.LoadCertificate(flags.TLSCert, flags.TLSKey, log)
		if err != nil {
			return nil, "", err
		}
	}
	listener, err := server.Listen(flags.Listen, certificate)
	if err != nil {
		return nil, "", err
	}
	// Browsers accept a passkey for localhost, and none for an address.
	return listener, cmp.Or(url, strings.Replace(listener.URL, "http://127.0.0.1:", "http://localhost:", 1)), nil
}

func monitor(ctx context.Context, group *errgroup.Group, team *server.Server, address string) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fault.WithHint(err, "choose another --metrics, or stop what is using it")
	}
	group.Go(func() error { return team.ServeMonitoring(ctx, listener) })
	return nil
}
