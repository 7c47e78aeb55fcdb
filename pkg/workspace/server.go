package workspace

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	socketPrefix = "unix:"
	serverHint   = "give https://HOST[:PORT], http://127.0.0.1:PORT or unix:PATH"
)

// IsServer reports whether a store's name is that of a server, and not of a file.
func IsServer(name string) bool {
	return strings.HasPrefix(name, socketPrefix) || strings.Contains(name, "://")
}

// SocketOf returns the path in a server's address, if that is a Unix socket.
func SocketOf(server string) (path string, ok bool) { return strings.CutPrefix(server, socketPrefix) }

// IsLoopback reports whether a host's name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// ParseServer returns the one spelling of a server's address. It refuses plain HTTP to
// another machine, since tokens and files would cross the network unprotected.
func ParseServer(given string) (string, error) {
	if path, ok := SocketOf(given); ok && path != "" {
		whole, err := filepath.Abs(path)
		return socketPrefix + Resolve(whole), err
	}
	u, err := url.Parse(given)
	switch {
	case strings.HasPrefix(given, "postgres://"), strings.HasPrefix(given, "postgresql://"):
		return "", fault.New(statement.ErrMalformed, "give it to `kgov serve` with --log; --db takes a store's file, or the URL of such a server",
			"that is a database's address, which only servers use")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", fault.New(statement.ErrMalformed, serverHint, "that is not a server's address")
	case u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		// It is not repeated, since it may hold a password.
		return "", fault.New(statement.ErrMalformed, serverHint, "a server's address has no user, path or query")
	}
	host, usual := strings.ToLower(u.Hostname()), map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if u.Scheme == "http" && !IsLoopback(host) {
		return "", fault.New(statement.ErrMalformed, serverHint, "plain HTTP is only for this machine, and %q is not", host)
	}
	return u.Scheme + "://" + strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(u.Port(), usual)), ":"+usual), nil
}

// standIn returns the name that stands for a server's store on this machine.
func standIn(server string) (string, error) {
	state, err := StateDir()
	return filepath.Join(Resolve(state), "servers", string(statement.DigestOf([]byte(server))[:32]), "link"), err
}

// Pin records the id of the server's store. It registers no root that is only assumed.
func (w Workspace) Pin(store statement.Digest) error {
	w.Store = store
	return w.Registered().Save()
}

// saveStandIn makes the file whose absence would mean that the store is lost.
func (w Workspace) saveStandIn() error {
	if err := atomicfile.MkdirAll(filepath.Dir(w.DB)); err != nil {
		return err
	}
	return os.WriteFile(w.DB, []byte(w.Server+"\n"), 0o600)
}
