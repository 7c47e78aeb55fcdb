package present

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// KeyLabel is a key's type and comment, without the base64 between them.
func KeyLabel(key graph.Key) string {
	return text.Line(strings.Join(slices.Delete(strings.SplitN(key.Public, " ", 3), 1, 2), " "))
}

// KeyState says whether a key works, and on what terms.
func KeyState(key graph.Key, now time.Time) string {
	var terms []string
	switch {
	case key.Revoked:
		return "revoked"
	case key.ExpiredAt(now):
		return "expired"
	case !key.Expires.IsZero():
		terms = append(terms, "until "+Time(key.Expires))
	}
	if key.EntriesOnly {
		terms = append(terms, "entries only")
	}
	return cmp.Or(strings.Join(terms, ", "), "active")
}

// Revocation says who revoked a key, and why; "" if nobody has.
func Revocation(ctx context.Context, k *kernel.Client, key graph.Key) (string, error) {
	if !key.Revoked {
		return "", nil
	}
	last, err := k.ListRevisions(ctx, kernel.RevisionFilter{Node: graph.NodeID(key.Fingerprint), Before: key.Changed + 1}, 1)
	if err != nil || len(last.Items) == 0 {
		return "", err
	}
	line := "revoked " + Authorship(last.Items[0])
	if reason := last.Items[0].Reason; reason != "" {
		line += ": " + text.QuoteProse(reason)
	}
	return line, nil
}

// Expiry says what is about to end.
func Expiry(e kernel.Expiry, now time.Time) string {
	what := "the role " + e.Role
	if e.Key != "" {
		what = "the key " + string(e.Key)
	}
	return fmt.Sprintf("%s loses %s in %s, at %s", e.Account, what, Span(e.At.Sub(now)), Time(e.At))
}
