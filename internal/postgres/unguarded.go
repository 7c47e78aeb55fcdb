package postgres

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Unguarded returns a host and port at which a program that has only this machine's network comes
// in as this server's user, or "" if there is none. It tries that, with no password and no certificate.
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
		address := net.JoinHostPort(route.Host, strconv.Itoa(int(route.Port)))
		if tried[address] {
			continue
		}
		tried[address] = true
		// pg_hba.conf can trust a connection with TLS and not one without, or the reverse.
		anyServer := &tls.Config{ServerName: route.Host, InsecureSkipVerify: true} //nolint:gosec // no credential is sent
		if d.letsIn(ctx, route, nil) || d.letsIn(ctx, route, anyServer) {
			return address, nil
		}
	}
	return "", ctx.Err()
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

func (d *DB) letsIn(ctx context.Context, route *pgconn.FallbackConfig, security *tls.Config) bool {
	bare := d.config.ConnConfig.Config.Copy()
	bare.Host, bare.Port, bare.TLSConfig = route.Host, route.Port, security
	bare.Password, bare.Fallbacks, bare.ValidateConnect = "", nil, nil
	// What this server demands of a connection, another program need not.
	bare.RequireAuth, bare.ChannelBinding, bare.SSLNegotiation = "", "disable", "postgres"
	conn, err := pgconn.ConnectConfig(ctx, bare)
	if err == nil {
		_ = conn.Close(ctx)
	}
	return err == nil
}
