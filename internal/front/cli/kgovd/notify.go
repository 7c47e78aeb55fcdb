package kgovd

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/zqk-governance/kgov/internal/notify"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// notifyFolder keeps the receivers' positions beside the store, out of agents' reach.
func notifyFolder(w workspace.Workspace) string {
	return filepath.Join(workspace.HostFolder(w.DB), "notify")
}

func startNotifying(ctx context.Context, k *kernel.Client, group peers.Group, receivers []notify.Receiver, link func(statement.TicketID) string, log *slog.Logger) (stop func(), err error) {
	return notify.Start(ctx, k, notify.Options{Receivers: receivers, Folder: notifyFolder(k.Workspace()), Peers: group, Link: link, Logger: log})
}

// ticketLinks leads to the inbox of a server, unless no browser can reach that.
func ticketLinks(server string) func(statement.TicketID) string {
	if _, onSocket := workspace.SocketOf(server); onSocket {
		return nil
	}
	return func(id statement.TicketID) string { return server + "/ticket?id=" + string(id) }
}

// An announcer is a log for a person at a terminal: a sentence, and then its details.
type announcer struct {
	announce func(string)
	details  []slog.Attr
}

func (a announcer) Enabled(context.Context, slog.Level) bool { return true }
func (a announcer) WithGroup(string) slog.Handler            { return a }

func (a announcer) WithAttrs(more []slog.Attr) slog.Handler {
	return announcer{a.announce, slices.Concat(a.details, more)}
}

func (a announcer) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	for _, detail := range slices.AppendSeq(slices.Clone(a.details), record.Attrs) {
		line += "; " + detail.Key + ": " + detail.Value.String()
	}
	a.announce(line)
	return nil
}
