package web

import (
	"maps"
	"net/url"
	"slices"
)

const (
	pageRows = 50
	// longestTrail is how many pages back a list's address remembers.
	longestTrail = 20
)

// A pager has the links between a list's pages. Each is empty if it leads nowhere.
type pager struct{ First, Previous, Next string }

// pager is for a list whose place is one value of the query, and next at the following page.
// A list can only be read forwards, so each address carries the places before it.
func (v visit) pager(place, next string) (p pager) {
	here, trail := v.FormValue(place), v.Form["back"]
	link := func(at string, trail []string) string {
		query := maps.Clone(v.Form)
		query["back"] = trail[max(0, len(trail)-longestTrail):]
		query.Set(place, at)
		return address(query)
	}
	if here != "" {
		p.First = link("", nil)
	}
	if here != "" && len(trail) > 0 {
		p.Previous = link(trail[len(trail)-1], trail[:len(trail)-1])
	}
	if next != "" {
		p.Next = link(next, append(slices.Clip(trail), here))
	}
	return p
}

// refiltered returns the first page of this list, with one value of its query replaced.
func (v visit) refiltered(name, value string) string {
	query := maps.Clone(v.Form)
	query.Del("before")
	query.Del("back")
	query.Set(name, value)
	return address(query)
}

// address leaves out the fields of a form that were not filled in.
func address(query url.Values) string {
	maps.DeleteFunc(query, func(name string, values []string) bool { return name != "back" && slices.Equal(values, []string{""}) })
	return "?" + query.Encode()
}
