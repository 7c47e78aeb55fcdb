package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	firstRetry, slowestRetry = 250 * time.Millisecond, time.Minute
	longestRetryAfter        = time.Hour
	// bareAfter is the refusal from which a message is also tried without the requester's words.
	bareAfter = 3
)

// errGone is a receiver's word that it wants no more.
var errGone = errors.New("the receiver is gone")

// A courier gets events to one receiver.
type courier struct {
	receiver Receiver
	signer   *standardwebhooks.Webhook
	// transport is used with no http.Client, so nothing follows a redirect or puts the
	// URL in an error.
	transport *http.Transport
	timeout   time.Duration
	log       *slog.Logger
}

func newCourier(ctx context.Context, r Receiver, at post, timeout time.Duration, log *slog.Logger) (c *courier, err error) {
	c = &courier{receiver: r, timeout: timeout, log: log, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10, TLSHandshakeTimeout: timeout,
	}}
	switch {
	case r.format != webhook:
	case r.secret != "":
		c.signer, err = parseSecret(r.secret)
	default:
		c.signer, err = keptSecret(ctx, at)
		log.Info("webhooks are signed with the secret in a file", "file", at.secretFile())
	}
	return c, err
}

// A failure is why an attempt did not count, in kgov's own words: those of the network
// and of the receiver can hold parts of the URL.
type failure struct {
	cause      string
	status     int
	retryAfter time.Duration
}

// deliver tries until the receiver takes the event, is gone, or ctx ends.
func (c *courier) deliver(ctx context.Context, e event) error {
	var reported string
	var refusals int
	for pause := firstRetry; ; pause = min(2*pause, slowestRetry) {
		failed := c.attempt(ctx, e)
		if failed != nil && mayBeAboutTheText(failed.status) {
			refusals++
			// Otherwise one request that a firewall dislikes would silence all after it.
			if refusals >= bareAfter {
				failed = c.attempt(ctx, e.bare())
			}
		}
		switch {
		case failed == nil && reported == "":
			return nil
		case failed == nil:
			c.log.Info("the receiver answers again")
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case failed.status == http.StatusGone:
			return errGone
		case failed.cause != reported:
			c.log.Warn("a notification was not delivered, and is tried again until it is", "ticket", e.Data.Ticket, "cause", failed.cause)
			reported = failed.cause
		}
		err := sleep(ctx, max(pause-rand.N(pause/4), failed.retryAfter))
		if err != nil {
			return err
		}
	}
}

func mayBeAboutTheText(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusNotFound, http.StatusRequestTimeout, http.StatusGone, http.StatusTooManyRequests:
		return false
	}
	return status/100 == 4
}

func (c *courier) attempt(ctx context.Context, e event) *failure {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request, err := c.request(ctx, e)
	if err != nil {
		return &failure{cause: "the request cannot be made"}
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return &failure{cause: c.describe(err)}
	}
	_ = response.Body.Close() // unread, since the status is the answer
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	cause := fmt.Sprintf("it answered %d %s", status, http.StatusText(status))
	if status/100 == 3 {
		cause += ", and no redirect is followed: give the final URL"
	}
	return &failure{cause, status, retryAfter(response.Header.Get("Retry-After"))}
}

func (c *courier) request(ctx context.Context, e event) (_ *http.Request, err error) {
	header := http.Header{"User-Agent": {"kgov"}}
	var body []byte
	switch c.receiver.format {
	case webhook:
		body, err = encodeWebhook(e, header, c.signer)
	case ntfy:
		body = encodeNtfy(e, header)
	case slack:
		body, err = encodeSlack(e, header)
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.receiver.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	if user := c.receiver.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

func (c *courier) describe(err error) string {
	var (
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		system      syscall.Errno
	)
	switch {
	case errors.As(err, &lookup):
		return "its host's name was not found"
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("it did not answer within %s", c.timeout)
	case errors.As(err, &certificate):
		return "its certificate is not trusted, has expired, or is another host's"
	case errors.As(err, &system):
		return system.Error()
	}
	return "the connection broke, or the answer made no sense"
}

// retryAfter reads that header, which holds seconds or a date.
func retryAfter(value string) time.Duration {
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return min(time.Until(date), longestRetryAfter)
}
