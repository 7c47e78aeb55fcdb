package govfile

import (
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// keepingPrivate returns the file's setting private, with the store's patterns that it leaves out.
// Someone who lists one more secret does not mean to uncover .env: only an exception does that.
func (c *ChangeSet) keepingPrivate(setting item, stored graph.List, prune bool) item {
	var wanted graph.Settings
	_, _ = wanted.Set(setting.Name, setting.Value) // which Parse has checked
	defaults := kernel.FirstSettings(statement.Genesis{}).Private
	// A pattern that someone added comes after the file's exceptions, which are for the defaults.
	var before, after, listed, prunable []string
	for _, pattern := range stored {
		isDefault := slices.Contains(defaults, pattern)
		switch {
		case slices.Contains(wanted.Private, pattern):
			listed = append(listed, pattern)
			continue
		case isException(pattern) || !isDefault && (prune || slices.Contains(wanted.Private, "!"+pattern)):
			continue
		case !isDefault || slices.ContainsFunc(listed, isException):
			after = append(after, pattern)
		default:
			before = append(before, pattern)
		}
		if !isDefault {
			prunable = append(prunable, pattern)
		}
	}
	if len(prunable) > 0 {
		c.notef(setting.line, "private keeps %s, which the file leaves out; --prune drops that", text.Words(prunable))
	}
	all := slices.Concat(before, wanted.Private, after)
	if len(all) == len(stored) && slices.Equal(listed, wanted.Private) {
		all = stored // it has the file's patterns already, in their order
	}
	setting.Value = strings.Join(all, ",")
	return setting
}

func isException(pattern string) bool { return strings.HasPrefix(pattern, "!") }
