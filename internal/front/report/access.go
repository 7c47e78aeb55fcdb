package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

type holding = kernel.Holding

// Access is the document of a roster's answer.
func Access(source Source, access kernel.Access) Document[holding] {
	holders := access.Holders
	access.Holders = nil // the facts go before the list
	return Document[holding]{
		Title: "Who had access: " + text.Line(source.Log.Project), About: slices.Concat(moment(source.Log, access), source.Fields),
		Facts: struct {
			Log Log `json:"log"`
			kernel.Access
		}{source.Log, access},
		Key: "accounts",
		Items: func(yield func(holding, error) bool) {
			for _, holder := range holders {
				if !yield(holder, nil) {
					return
				}
			}
		},
		Brief: []Column[holding]{
			words("ACCOUNT", func(h holding) string { return string(h.ID) }),
			words("KIND", func(h holding) string { return string(h.Kind) }),
			words("STATUS", func(h holding) string { return string(h.Status) }),
			words("ROLES", roles), words("KEYS", keys),
		},
		spreadsheet: slices.Concat([]Column[holding]{
			words("account", func(h holding) string { return string(h.ID) }),
			words("name", func(h holding) string { return text.ProseLine(h.Name) }),
			words("kind", func(h holding) string { return string(h.Kind) }),
			words("status", func(h holding) string { return string(h.Status) }),
			words("roles", roles), words("keys", keys),
			figure("last_signed", func(h holding) string { return stamp(h.LastSigned) }),
			everyRow[holding]("at", stamp(access.At)),
		}, logColumns[holding](source.Log)),
		page: []pageColumn[holding]{
			{"Account", 18, accountCell}, {"Status", 9, statusCell}, {"Roles", 22, rolesCell}, {"Keys", 37, keysCell}, {"Last signed", 14, lastSignedCell},
		},
		legend: accessLegend(),
	}
}

func moment(log Log, access kernel.Access) (f present.Fields) {
	var at lines
	at.add(present.Strong, "", present.Time(access.At))
	switch {
	case access.Records == 0:
		at.add(present.Warning, "", "the store was not made until "+present.Time(log.Began))
	case access.At.After(log.Ended):
		at.add(present.Warning, "", pastTheEnd(log))
	default:
		at.add(present.Plain, "after record ", number(access.Records-1))
	}
	f.AddLines("At", at)
	if access.Records > 0 {
		f.Add("Quorum", present.Plain, text.Count(access.Quorum, "admin"))
	}
	return f
}

func roles(h holding) string { return text.Join(present.Roles(h.Account)) }

func keys(h holding) string {
	all := make([]string, len(h.Keys))
	for i, key := range h.Keys {
		all[i] = fmt.Sprintf("%s (%s)", key.Fingerprint, keyState(key))
	}
	return text.Join(all)
}

func keyState(key kernel.StandingKey) string {
	state := strings.ReplaceAll(string(key.State), "_", " ")
	switch {
	case key.State == kernel.KeyExpired:
		return state + " at " + present.Time(key.Expires)
	case key.State != kernel.KeyRevoked && !key.Expires.IsZero():
		return state + ", expires " + present.Time(key.Expires)
	}
	return state
}

func accountCell(h holding) (l lines) {
	l.add(present.Strong, "", string(h.ID))
	l.add(present.Plain, "", text.ProseLine(h.Name))
	l.add(quiet, "", string(h.Kind))
	return l
}

func statusCell(h holding) lines {
	if h.Status != graph.Active {
		return lines{{Text: string(h.Status), Tone: present.Removed}}
	}
	return lines{{Text: string(h.Status)}}
}

func rolesCell(h holding) (l lines) {
	for _, role := range present.Roles(h.Account) {
		l.add(present.Plain, "", role)
	}
	if len(l) == 0 {
		l.add(quiet, "", "none")
	}
	return l
}

func keysCell(h holding) (l lines) {
	for _, key := range h.Keys {
		tone := present.Warning
		if key.State == kernel.KeyWorking {
			tone = quiet
		}
		l.add(code, "", string(key.Fingerprint))
		l.add(tone, "", keyState(key))
	}
	if len(l) == 0 {
		l.add(quiet, "", "none")
	}
	return l
}

func lastSignedCell(h holding) lines {
	if h.LastSigned.IsZero() {
		return lines{{Text: "never", Tone: quiet}}
	}
	return lines{{Text: present.Time(h.LastSigned)}}
}

func accessLegend() (f present.Fields) {
	f.Add("Roles", present.Plain, "Those that had not ended by then. A suspended account keeps its roles and keys, and can use none of them.")
	f.Add("Keys", present.Plain, "Every key enrolled by then. Only a working one could ask, vote or propose a change.")
	f.Add("Last signed", present.Plain, "The account's last request, vote or other statement by then.")
	f.Add("To check this page", present.Plain, checkAdvice)
	return f
}
