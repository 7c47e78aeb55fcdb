package policy

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The sandbox's proxy and the hooks write each host and file in one way. A rule that
// writes it in another would pass `kgov check`, and never match what they ask.

// checkResources refuses such a name in a rule whose scope has only those actions.
func (r *Rule) checkResources() error {
	var check func(name string) error
	switch {
	case r.onlyFor(statement.ActionConnect, statement.ActionFetch):
		check = checkHost
	case r.onlyFor(statement.ActionRead, statement.ActionWrite):
		check = checkFile
	default:
		return nil
	}
	for _, entity := range r.entities {
		if entity.Type != resourceType {
			continue
		}
		if err := check(string(entity.ID)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rule) onlyFor(actions ...string) bool {
	return !slices.ContainsFunc(r.scopes, func(scope graph.Scope) bool { return !slices.Contains(actions, scope.Action) })
}

func checkHost(name string) error {
	if strings.Contains(name, "*") {
		return never("name each host", "a host is compared whole, and %q is no pattern", name)
	}
	if meant := bareHost(name); meant != name {
		return never(fmt.Sprintf("write %q; a port or a URL is in context.params", meant), "a host is never written %q", name)
	}
	return nil
}

func bareHost(written string) string {
	if address, err := netip.ParseAddr(written); err == nil {
		return address.Unmap().String()
	}
	if _, rest, hasScheme := strings.Cut(written, "://"); hasScheme {
		written = rest
	}
	if parsed, err := url.Parse("//" + strings.TrimSpace(written)); err == nil {
		written = parsed.Hostname()
	}
	return strings.ToLower(strings.Trim(written, "."))
}

func checkFile(name string) error {
	switch clean := path.Clean(name); {
	case strings.Contains(name, "*") || strings.HasSuffix(name, "/") && name != "/":
		return never("name each file; or add a pattern to the setting private, and test context.effects", "a path is compared whole, and %q stands for no other", name)
	case strings.HasPrefix(name, "~/"):
		return never("write the home folder out", "a path is never written %q", name)
	case clean != name:
		return never(fmt.Sprintf("write %q", clean), "a path is never written %q", name)
	}
	return nil
}
