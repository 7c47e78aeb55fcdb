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
	listening, err := d.listening(ctx, slices.ContainsFunc(routes, onSocket))
	if err != nil {
		return "", err
	}
	tried := map[string]bool{}
	for _, route := range append(slices.DeleteFunc(routes, onSocket), listening...) {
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

// listening returns every place where a database on this machine takes TCP, since pg_hba.conf can
// trust one address and not another. For a database elsewhere, it returns none.
func (d *DB) listening(ctx context.Context, bySocket bool) (routes []*pgconn.FallbackConfig, err error) {
	var setting string
	var port uint16
	var reachedAt net.IP // nil on a socket
	err = d.call(ctx, d.log, briefTime, func(ctx context.Context) error {
		return d.log.QueryRow(ctx, `SELECT current_setting('listen_addresses'), current_setting('port')::integer, inet_server_addr()`).Scan(&setting, &port, &reachedAt)
	})
	if err != nil {
		return nil, fault.WithHint(fault.Wrap(err, "asking where the database listens"), "start the server again once the database answers")
	}
	if setting == "" {
		return nil, nil
	}
	own, err := ownAddresses()
	if err != nil {
		return nil, err
	}
	if !bySocket && reachedAt != nil && !reachedAt.IsLoopback() && !slices.Contains(own, reachedAt.String()) {
		return nil, nil
	}
	for _, host := range hostsIn(setting, own) {
		routes = append(routes, &pgconn.FallbackConfig{Host: host, Port: port})
	}
	return routes, nil
}

// hostsIn returns the hosts of a listen_addresses, with a machine's own addresses for a wildcard.
func hostsIn(setting string, own []string) (hosts []string) {
	for _, host := range strings.FieldsFunc(setting, func(r rune) bool { return strings.ContainsRune(`, "`, r) }) {
		if host == "*" || net.ParseIP(host).IsUnspecified() {
			hosts = append(hosts, own...)
		} else {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// ownAddresses leaves out IPv6's link-local ones, which cannot be dialled without a zone.
func ownAddresses() (own []string, err error) {
	all, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fault.WithHint(fault.Wrap(err, "listing this machine's addresses, to try the database at each"), "let the server list them; on Linux that takes AF_NETLINK")
	}
	for _, address := range all {
		if network, ok := address.(*net.IPNet); ok && (network.IP.To4() != nil || !network.IP.IsLinkLocalUnicast()) {
			own = append(own, network.IP.String())
		}
	}
	return own, nil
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
