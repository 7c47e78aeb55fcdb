package graph

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Setting is one of the Settings, as people read and write it.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	About string `json:"about"`
	// IsList is set if Value is items with commas between them.
	IsList bool `json:"is_list,omitzero"`
}

// A settingValue is a field of Settings that can be read and set as text.
type settingValue interface {
	String() string
	// set returns what it would accept, if it does not accept value.
	set(value string) (accepted string)
}

type settingField struct {
	name, about string
	value       settingValue
}

func (s *Settings) fields() []settingField {
	return []settingField{
		{"quorum", "admins needed for a governance change or the fallback", count[int]{&s.Quorum, 1, statement.MaxApprovals}},
		{"fallback", "the answer when nothing else decides: ask or deny", &s.Fallback},
		{"vote_window", "time to gather a ticket's votes", &s.VoteWindow},
		{"use_window", "time to use an approved ticket", &s.UseWindow},
		{"max_lasting", "longest time for which an approval can last", &s.MaxLasting},
		{"session_idle", "time after which an idle ingest session ends", &s.SessionIdle},
		{"max_open_tickets", "open tickets for each account", count[int]{&s.MaxOpenTickets, 1, 1_000_000}},
		{"records_per_hour", "log records for each account in a clock hour", count[int64]{&s.RecordsPerHour, 1, 1 << 40}},
		{"bytes_per_hour", "logged bytes for each account in a clock hour", count[int64]{&s.BytesPerHour, 1, 1 << 50}},
		{"stored_bytes", "bytes of stored files for each account", count[int64]{&s.StoredBytes, 1, 1 << 50}},
		{"keep_days", "days for which an approved ticket's files outlive it", count[int]{&s.KeepDays, 1, 36_500}},
		{"volatile", "what a ticket's tree leaves out; a folder needs a slash", list{&s.Volatile, checkPattern}},
		{"private", "files that are bound, and never stored or shown", list{&s.Private, checkPattern}},
		{"carry_env", "variables that exec takes from its caller, and logs", list{&s.CarryEnv, checkCarried}},
	}
}

// List returns every setting that can be changed.
func (s Settings) List() (all []Setting) {
	for _, field := range s.fields() {
		_, isList := field.value.(list)
		all = append(all, Setting{field.name, field.value.String(), field.about, isList})
	}
	return all
}

// ListNamed returns a setting's items, and whether it is a list.
func (s Settings) ListNamed(name string) (items List, isList bool) {
	for _, field := range s.fields() {
		if value, ok := field.value.(list); ok && field.name == name {
			return *value.items, true
		}
	}
	return nil, false
}

// Set changes one setting of this copy, and reports whether its value differs.
func (s *Settings) Set(name, value string) (changed bool, err error) {
	var names []string
	for _, field := range s.fields() {
		names = append(names, field.name)
		if field.name != name {
			continue
		}
		before := field.value.String()
		if accepted := field.value.set(value); accepted != "" {
			return false, fault.New(statement.ErrMalformed, "use "+accepted, "%s cannot be %q", name, value)
		}
		return field.value.String() != before, nil
	}
	return false, fault.New(statement.ErrMalformed, "the settings are "+strings.Join(names, ", "), "%q is not a setting", name)
}

type count[N int | int64] struct {
	n           *N
	least, most N
}

func (c count[N]) String() string { return strconv.FormatInt(int64(*c.n), 10) }

func (c count[N]) set(value string) string {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < int64(c.least) || n > int64(c.most) || strconv.FormatInt(n, 10) != value {
		return "a whole number from " + count[N]{n: &c.least}.String() + " to " + count[N]{n: &c.most}.String()
	}
	*c.n = N(n)
	return ""
}

type list struct {
	items *List
	// check returns what it would accept, if it does not accept an item.
	check func(item string) (accepted string)
}

func (l list) String() string { return strings.Join(*l.items, ",") }

func (l list) set(value string) string {
	var items List
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if item == "" || slices.Contains(items, item) {
			continue
		}
		if accepted := l.check(item); accepted != "" {
			return accepted + ", with commas between them"
		}
		items = append(items, item)
	}
	*l.items = items
	return ""
}

// checkPattern is kgov's own, and not a glob library's, since a replay must accept
// for ever what it accepts today.
func checkPattern(pattern string) string {
	unsound := strings.ContainsAny(pattern, `[]{}\`) || strings.ContainsFunc(pattern, unicode.IsControl) || strings.Count(pattern, "*") > 6
	if parts := strings.Split(pattern, "/"); unsound || slices.Contains(parts, "..") || slices.Contains(parts, ".") {
		return "names or paths from the workspace root, such as *.log or web/dist, in which only *, ** and ? are special"
	}
	return ""
}

func checkCarried(name string) string {
	if statement.CheckVariable(name) != nil || strings.EqualFold(name, "PATH") {
		return "names of variables other than PATH"
	}
	return ""
}

func (f Fallback) String() string { return string(f) }

func (f *Fallback) set(value string) string {
	if Fallback(value) != FallbackAsk && Fallback(value) != FallbackDeny {
		return "ask or deny"
	}
	*f = Fallback(value)
	return ""
}

// String returns the shortest form that time.ParseDuration reads, such as "24h".
func (s Seconds) String() string {
	text := strings.Replace(s.Duration().String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

func (s *Seconds) set(value string) string {
	d, err := time.ParseDuration(value)
	if err != nil || d < time.Second || d > 90*24*time.Hour || d%time.Second != 0 {
		return "a length of time from 1s to 2160h, such as 30m or 24h"
	}
	*s = Seconds(d / time.Second)
	return ""
}
