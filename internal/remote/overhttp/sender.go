package overhttp

import (
	"net/http"
	"net/netip"
	"strings"
)

// ProxyHeader is where a proxy names whom it serves.
const ProxyHeader = "X-Forwarded-For"

// Sender returns the address that a request came from, or none for a Unix socket. A proxy on
// this machine is believed about whom it serves, or one stranger could use up everyone's logins.
func Sender(r *http.Request) netip.Addr {
	peer := addressIn(r.RemoteAddr)
	if peer.IsValid() && !peer.IsLoopback() {
		return peer
	}
	hops := strings.Join(r.Header.Values(ProxyHeader), ",")
	last := addressIn(strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:]))
	if last.IsValid() {
		return last
	}
	return peer
}

// SenderName is Sender for a log.
func SenderName(r *http.Request) string {
	sender := Sender(r)
	if !sender.IsValid() {
		return "socket"
	}
	return sender.String()
}

// addressIn reads an address with a port or without: proxies write both.
func addressIn(s string) netip.Addr {
	withPort, err := netip.ParseAddrPort(s)
	address := withPort.Addr()
	if err != nil {
		address, _ = netip.ParseAddr(s)
	}
	return address.Unmap().WithZone("")
}
