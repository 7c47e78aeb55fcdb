// Package overhttp is the way to a witness. It is apart from package witness because kgov
// itself must not link net/http.
package overhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/witness"
)

// Patience is how long a witness has for one whole answer.
const Patience = 10 * time.Second

const maxHeaderBytes = 32 << 10

// Transport trusts the system's certificates, honours HTTPS_PROXY, and follows no redirect.
func Transport(patience time.Duration) witness.Transport {
	bounded := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxResponseHeaderBytes: maxHeaderBytes}
	client := &http.Client{Transport: bounded, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, address string, body []byte) (int, []byte, error) {
		status, answer, err := exchange(ctx, client, address, body)
		switch failed, ok := errors.AsType[*url.Error](err); {
		case err == nil || ctx.Err() != nil:
			return status, answer, err
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("it did not answer within %s", patience)
		case ok:
			err = failed.Err // the caller names the URL
		}
		return 0, nil, fault.New(errUnreachable, "check its URL, and try again", "%s", text.Clip(err.Error(), 300)) // it may quote the answer
	}
}

var errUnreachable = errors.New("no answer from the witness")

func exchange(ctx context.Context, client *http.Client, address string, body []byte) (status int, answer []byte, err error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = text.ReadAll(response.Body, "its answer", witness.MaxNoteBytes)
	return response.StatusCode, answer, err
}
