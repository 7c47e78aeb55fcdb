package web

import (
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// linkFuncs let a template make a link of whatever it names:
//
//	{{link .Requester}}        an account, policy, ticket, intent or key, by its whole id
//	{{roleLink .Role}}         a role
//	{{linked .Approvals}}      a sentence of kgov's own, with all that it names
//	{{fieldLine .Label .Text}} a line of a present.Field, linked unless it is a requester's text
//	{{pageOf .ID}}             only the address
func linkFuncs() template.FuncMap {
	return template.FuncMap{
		"pageOf":    func(id any) string { return pageOf(fmt.Sprint(id)) },
		"link":      func(id any) template.HTML { return anchor(pageOf(fmt.Sprint(id)), fmt.Sprint(id)) },
		"roleLink":  func(role string) template.HTML { return anchor(pageOf(string(graph.RoleNode(role))), role) },
		"linked":    func(sentence any) template.HTML { return linked(fmt.Sprint(sentence)) },
		"fieldLine": fieldLine,
	}
}

// pageOf returns the page of a node of the graph, or "" if there is none. A policy's
// takes "&at=RECORD", for the text that it had then.
func pageOf(id string) string {
	switch kind := graph.NodeID(id).Type(); {
	case id == string(statement.Guest):
		return "log?account=" + id
	case id == string(graph.SettingsNode):
		return "policies#settings"
	case kind == "role":
		_, name, _ := strings.Cut(id, ":")
		return "role?name=" + url.QueryEscape(name)
	case kind == "entry" || kind == "settings":
		return ""
	default:
		return kind + "?id=" + url.QueryEscape(id)
	}
}

func entryPage(name string) string { return "log?entry=" + url.QueryEscape(name) }

// anchor escapes both the address and the label.
func anchor(page, label string) template.HTML {
	markup := template.HTMLEscapeString(label)
	if page != "" {
		markup = `<a href="` + template.HTMLEscapeString(page) + `">` + markup + "</a>"
	}
	return template.HTML(markup)
}

// mentions finds what a sentence names. Each group is the name of one kind of thing. The
// first alternative has none: it passes over what is quoted, which is someone else's text.
var mentions = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"?` +
		`|(?P<id>\bACC-[\w-]+|\bPOL-[\w.-]*[\w-]|\b(?:TKT|INT)-[0-9a-f-]{36}|\bSHA256:[\w+/]{43})` +
		`|(?:^|\b[Tt]icket )(?P<ticket>[0-9a-f]{8})\b` +
		`|\b(?P<record>[Rr]ecord \d+)\b` +
		`|(?:\b\d+ of \d+ from|^grant|^take) (?P<role>[a-z0-9_.-]*[a-z0-9_-])`)
})

// linked escapes a sentence of kgov's own, and makes a link of each thing that it names.
func linked(sentence string) template.HTML { return linkMatches(mentions(), sentence) }

// linkMatches escapes a line, and makes a link of each named group that matches in it.
func linkMatches(names *regexp.Regexp, line string) template.HTML {
	var markup strings.Builder
	done := 0
	for _, match := range names.FindAllStringSubmatchIndex(line, -1) {
		for group, kind := range names.SubexpNames() {
			from, to := match[2*group], match[2*group+1]
			if kind == "" || from < 0 {
				continue
			}
			markup.WriteString(template.HTMLEscapeString(line[done:from]))
			markup.WriteString(string(anchor(mentionedPage(kind, line[from:to]), line[from:to])))
			done = to
		}
	}
	markup.WriteString(template.HTMLEscapeString(line[done:]))
	return template.HTML(markup.String())
}

func mentionedPage(kind, name string) string {
	switch kind {
	case "ticket":
		return "ticket?id=" + name
	case "record":
		return "record?seq=" + name[len("record "):]
	case "entry":
		return entryPage(name)
	case "role":
		return pageOf(string(graph.RoleNode(name)))
	}
	return pageOf(name)
}

// fieldLine is linked for the fields that are kgov's own words. In any other, a name is
// only what a requester wrote, and a link would seem to vouch for it.
func fieldLine(label, line string) template.HTML {
	switch label {
	case "Entry":
		return anchor(entryPage(line), line)
	case "Approvals", "Asked", "Asked by", "Before", "Can still vote", "Cannot be used", "Compared with", "Earlier votes", "Ended", "Intent", "Outcome", "Policies", "Policy then", "Replaces", "Result",
		"Sent by", "Signed by", "Started", "Status", "Ticket now", "Ticket's votes", "Tickets ended", "Vote", "Votes", "Why it waits", "Withdraw":
		return linked(line)
	}
	return anchor("", line)
}
