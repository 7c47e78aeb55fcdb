package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Unguarded returns a host and port at which a program that has only this machine's network comes
// in as this server's user, or "" if there is none. It tries that, with no password and no certificate.
// A try that is neither let in nor clearly kept out is an error.
func (d *DB) Unguarded(ctx context.Context) (string, error) {
	routes := routesOf(&d.config.ConnConfig.Config)
	if slices.ContainsFunc(routes, onSocket) {
		listening, err := d.listening(ctx)
		if err != nil {
			return "", err
		}
		routes = append(slices.DeleteFunc(routes, onSocket), listening...)
	}
	tried := map[string]bool{}
	for _, route := range routes {
		// Each address is tried by itself, so that one's refusal does not speak for another.
		hosts, err := d.config.ConnConfig.LookupFunc(ctx, route.Host)
		if err != nil {
			return "", unclear(route.Host, err)
		}
		for _, host := range hosts {
			address := net.JoinHostPort(host, strconv.Itoa(int(route.Port)))
			if tried[address] {
				continue
			}
			tried[address] = true
			// pg_hba.conf can trust a connection with TLS and not one without, or the reverse.
			anyServer := &tls.Config{ServerName: route.Host, InsecureSkipVerify: true} //nolint:gosec // no credential is sent
			for _, security := range []*tls.Config{nil, anyServer} {
				err := d.connectBare(ctx, host, route.Port, security)
				if err == nil {
					return address, nil
				}
				if !keptOut(err) {
					return "", unclear(address, err)
				}
			}
		}
	}
	return "", nil
}

func unclear(address string, err error) error {
	return fault.Wrapf(explain(err, "start the server again once the database answers there, or take that host out of --log"),
		"cannot tell whether %s lets the runner's commands in with no password", address)
}

// keptOut reports whether a failure says that there is no way in, and not just none for now.
func keptOut(err error) bool {
	if refusal, answered := errors.AsType[*pgconn.PgError](err); answered {
		const invalidAuthorization = "28" // a class of codes
		return strings.HasPrefix(refusal.Code, invalidAuthorization)
	}
	// Nothing listens there, or this machine has no such network, as with IPv6 turned off.
	for _, closed := range []error{syscall.ECONNREFUSED, syscall.EADDRNOTAVAIL, syscall.EAFNOSUPPORT, syscall.ENETUNREACH} {
		if errors.Is(err, closed) {
			return true
		}
	}
	// pgx has only words for these two.
	return strings.Contains(err.Error(), "server refused TLS connection") || strings.Contains(err.Error(), "no GSSAPI provider registered")
}

// listening returns where a database that is reached by its socket takes TCP as well.
func (d *DB) listening(ctx context.Context) (routes []*pgconn.FallbackConfig, err error) {
	var hosts string
	var port uint16
	err = d.call(ctx, d.side, briefTime, func(ctx context.Context) error {
		return d.side.QueryRow(ctx, `SELECT current_setting('listen_addresses'), current_setting('port')::integer`).Scan(&hosts, &port)
	})
	for _, host := range strings.FieldsFunc(hosts, func(r rune) bool { return strings.ContainsRune(`, "`, r) }) {
		reached := []string{host}
		if host == "*" || net.ParseIP(host).IsUnspecified() {
			reached = []string{"127.0.0.1", "::1"}
		}
		for _, host := range reached {
			routes = append(routes, &pgconn.FallbackConfig{Host: host, Port: port})
		}
	}
	return routes, err
}

func (d *DB) connectBare(ctx context.Context, host string, port uint16, security *tls.Config) error {
	bare := d.config.ConnConfig.Config.Copy()
	bare.Host, bare.Port, bare.TLSConfig = host, port, security
	bare.Password, bare.Fallbacks, bare.ValidateConnect = "", nil, nil
	// What this server demands of a connection, another program need not.
	bare.RequireAuth, bare.ChannelBinding, bare.SSLNegotiation = "", "disable", "postgres"
	conn, err := pgconn.ConnectConfig(ctx, bare)
	if err == nil {
		_ = conn.Close(ctx)
	}
	return err
}
