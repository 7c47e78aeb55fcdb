// Package overhttp carries calls to `kgov serve`. It is apart from package remote because
// kgov itself must not link net/http.
package overhttp

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// How a call is spelled in HTTP.
const (
	// Prefix comes before a method's name in the path.
	Prefix = "/v1/"
	// OnceHeader carries remote.Post.Once.
	OnceHeader = "Idempotency-Key"
	// ContentType is that of every call and answer.
	ContentType = "application/json"
)

const (
	connectTime = 10 * time.Second
	// answerTime is well over the longest that a server holds a call.
	answerTime = 5 * time.Minute
)

// Dial is a kernel.Dialer.
func Dial(w workspace.Workspace, key kernel.KeySource) kernel.Link {
	return remote.NewLink(New(w.Server), w, key)
}

// A Carrier is a remote.Carrier. It follows no redirect, so a token goes to one server only.
type Carrier struct {
	// Transport trusts the system's certificates, and honours HTTPS_PROXY.
	Transport    *http.Transport
	server, base string
}

// New returns the carrier to a server, whose address is as from workspace.ParseServer.
func New(server string) *Carrier {
	dialer := &net.Dialer{Timeout: connectTime}
	c := &Carrier{server: server, base: server, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: connectTime,
		ResponseHeaderTimeout: answerTime, ExpectContinueTimeout: connectTime, IdleConnTimeout: time.Minute,
		MaxIdleConnsPerHost: 256, DisableCompression: true,
	}}
	if path, ok := workspace.SocketOf(server); ok {
		c.base = "http://localhost"
		c.Transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.DialContext(ctx, "unix", path) }
	}
	return c
}

// Carry implements remote.Carrier.
func (c *Carrier) Carry(ctx context.Context, post remote.Post) (remote.Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+Prefix+url.PathEscape(post.Method), bytes.NewReader(post.Body))
	if err != nil {
		return remote.Reply{}, err
	}
	request.Header.Set("Content-Type", ContentType)
	if post.Token != "" {
		request.Header.Set("Authorization", "Bearer "+post.Token)
	}
	if post.Once != "" {
		request.Header.Set(OnceHeader, post.Once)
	}
	if len(post.Body) > 128<<10 {
		request.Header.Set("Expect", "100-continue") // so that a refusal is heard, and nothing is sent in vain
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return c.lost(ctx, post, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get("Content-Type") != ContentType {
		if response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout {
			return c.lost(ctx, post, fmt.Errorf("its proxy answers %d", response.StatusCode))
		}
		hint := "check the address, and any proxy's limits"
		if response.StatusCode == http.StatusBadRequest && strings.HasPrefix(c.server, "http:") {
			hint = "check the address; a server with a certificate is at https://"
		}
		return unusable(hint, fmt.Errorf("%s answers %d, and not as kgov does", c.server, response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, remote.LargeBody))
	if err != nil {
		return c.lost(ctx, post, err)
	}
	if response.StatusCode != http.StatusOK && !bytes.Contains(body, []byte(`"error":{`)) {
		// Someone else's JSON would otherwise read as an answer with no error.
		return unusable("check the address", fmt.Errorf("%s answers %d, and not as kgov does", c.server, response.StatusCode))
	}
	return remote.Reply{Status: response.StatusCode, Body: body}, nil
}

func unusable(hint string, err error) (remote.Reply, error) {
	return remote.Reply{Status: remote.Unusable, Body: remote.Encode(nil, fault.WithHint(err, hint))}, nil
}

func certificateHint(err error) string {
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		return "use the name that the certificate is for"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "check this machine's clock; if that is right, the server's operator must renew the certificate"
	}
	return "add its certificate authority to the system's; on Linux, SSL_CERT_FILE can name it"
}

func (c *Carrier) lost(ctx context.Context, post remote.Post, err error) (remote.Reply, error) {
	if ctx.Err() != nil {
		return remote.Reply{}, ctx.Err()
	}
	err = fault.Wrapf(err, "talking to %s", c.server)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return unusable(certificateHint(err), err)
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return unusable("check the address; a server with no certificate is at http://", err)
	}
	hint := "check that `kgov serve` is running there"
	if post.Once != "" {
		hint += "; `kgov audit log` shows whether it got this"
	}
	return remote.Reply{Status: remote.NoReply, Body: remote.Encode(nil, fault.WithHint(err, hint))}, nil
}

// Close implements remote.Carrier.
func (c *Carrier) Close() error {
	c.Transport.CloseIdleConnections()
	return nil
}
