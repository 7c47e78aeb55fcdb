package notify

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A format is the kind of message that a receiver takes.
type format string

const (
	webhook format = "webhook"
	ntfy    format = "ntfy"
	slack   format = "slack"
)

// A Receiver is one place that is told. Any part of its URL can be a credential, the
// host too, so it is only ever named by its format and by where it was given.
type Receiver struct {
	format format
	url    *url.URL
	origin string
	// secret signs a webhook. If it is empty, one is made.
	secret string
}

func (r Receiver) String() string { return fmt.Sprintf("%s (%s)", r.format, r.origin) }

// forPeople reports whether each message rings someone's phone.
func (r Receiver) forPeople() bool { return r.format != webhook }

// id names the receiver's files. A new password leaves it as it is.
func (r Receiver) id() string {
	address := *r.url
	address.User = nil
	return string(r.format) + "-" + string(statement.DigestOf([]byte(address.String()))[:16])
}

// parseReceiver repeats nothing of the URL in its errors.
func parseReceiver(given, origin string) (Receiver, error) {
	const forms = "write https://… for a webhook, ntfy+https://HOST/TOPIC or slack+https://…"
	address, err := url.Parse(given)
	if err != nil || address.Hostname() == "" {
		return Receiver{}, fault.WithHint(errors.New("that is not a URL"), forms)
	}
	if text.Escape(given) != given {
		return Receiver{}, fault.WithHint(errors.New("the URL has a hidden character"), "type it again, or paste it as plain text")
	}
	// The first receiver would be sent the second one's URL, which is a credential.
	if regexp.MustCompile(`[,;|\s][\w+]+://`).MatchString(given) {
		return Receiver{}, fault.WithHint(errors.New("that is several URLs"), "give each its own line, flag or word; in one URL, write a comma as %2C")
	}
	r := Receiver{format: webhook, url: address, origin: origin}
	prefix, scheme, _ := strings.Cut(address.Scheme, "+")
	if format(prefix) == ntfy || format(prefix) == slack {
		r.format, address.Scheme = format(prefix), scheme
	}
	switch {
	case address.Scheme != "https" && address.Scheme != "http":
		return Receiver{}, fault.WithHint(errors.New("the URL's scheme is unknown"), forms)
	case address.Scheme == "http" && !workspace.IsLoopback(address.Hostname()):
		return Receiver{}, fault.WithHint(errors.New("plain http will do only on loopback"), "use https")
	case r.format == ntfy && (address.Path == "" || strings.HasSuffix(address.Path, "/")):
		return Receiver{}, fault.WithHint(errors.New("the URL does not end in a topic"), "write ntfy+https://HOST/TOPIC")
	}
	return r, nil
}
