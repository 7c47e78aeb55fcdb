package postgres

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

const addressHint = "write postgres://USER@HOST/DATABASE, and percent-encode any @ / ? # or % in a user or password"

// parseAddress repeats nothing of the address in its errors.
func parseAddress(address string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, fault.New(statement.ErrMalformed, addressHint, "the database's address is not a postgres:// URL")
	}
	// Parts of such a password would be taken for a host or a database, which errors do name.
	if user, _, named := strings.Cut(rest, "@"); strings.Count(rest, "@") > 1 || named && strings.ContainsAny(user, "/?#") {
		return nil, fault.New(statement.ErrMalformed, addressHint, "the database's address has an @ that does not end its user and password")
	}
	config, err := pgxpool.ParseConfig(address)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Wrap(file, "a file that the database's address names")
	}
	if err != nil {
		return nil, fault.New(statement.ErrMalformed, addressHint+"; its parameters are libpq's", "the database's address, or a PG variable, cannot be read")
	}
	connection := &config.ConnConfig.Config
	if err := checkTLS(connection, setting(address, "sslmode", "PGSSLMODE") != ""); err != nil {
		return nil, err
	}
	config.MaxConns = poolSize
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, 5*time.Second)
	// A database that has gone silent must not pass for one that is slow.
	dialer := &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}
	connection.DialFunc = dialer.DialContext
	connection.RuntimeParams["application_name"] = cmp.Or(connection.RuntimeParams["application_name"], "kgov")
	connection.ValidateConnect = prepareConnection
	connection.OnNotice = noteWarning
	return config, nil
}

// setting returns a parameter of an address, or else a variable.
func setting(address, parameter, variable string) string {
	_, query, _ := strings.Cut(address, "?")
	parameters, _ := url.ParseQuery(query)
	return cmp.Or(parameters.Get(parameter), os.Getenv(variable))
}

func routesOf(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

func onSocket(route *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(route.Host, route.Port)
	return network == "unix"
}

// checkTLS refuses libpq's default, by which anyone on the network can answer for the database
// and keep a revocation back.
func checkTLS(config *pgconn.Config, chosen bool) error {
	for _, route := range routesOf(config) {
		verified := route.TLSConfig != nil && (!route.TLSConfig.InsecureSkipVerify || route.TLSConfig.VerifyPeerCertificate != nil)
		if !chosen && !verified && !onSocket(route) && !workspace.IsLoopback(route.Host) {
			return fault.New(statement.ErrMalformed, "add ?sslmode=verify-full to its address, or another sslmode if you trust the network",
				"the database is on another machine, and nothing would check that it is the one that answers")
		}
	}
	return nil
}

// CredentialFiles returns the files from which an address may take a password or a key.
func CredentialFiles(address string) []string {
	files := []string{setting(address, "passfile", "PGPASSFILE"), setting(address, "sslkey", "PGSSLKEY"), setting(address, "servicefile", "PGSERVICEFILE")}
	if home, err := os.UserHomeDir(); err == nil {
		files = append(files, filepath.Join(home, ".pgpass"), filepath.Join(home, ".pg_service.conf"), filepath.Join(home, ".postgresql", "postgresql.key"))
	}
	return slices.DeleteFunc(files, func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
}
