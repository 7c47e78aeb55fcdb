package statement

import (
	"path"
	"slices"
	"strings"
)

// The limits on a request's parts. A request with more has PartsCut set.
const (
	MaxParts     = 256
	MaxPartBytes = 128 << 10 // of all their words together
)

// A Part is one of several things that a request does: a simple command of a shell
// line, or a file of a patch. Policy decides each, and the strictest answer wins.
type Part struct {
	// Words and Dir are a command's, as a policy is to see them. Dir is from the root,
	// or absolute, or UnknownDir.
	Words []string `json:"words,omitempty"`
	Dir   string   `json:"dir,omitempty"`
	// Env names the variables that the line or a wrapper sets for it.
	Env []string `json:"env,omitempty"`
	// Resource is for any other action.
	Resource string `json:"resource,omitempty"`
	// Effects include those of whatever it starts.
	Effects []Effect `json:"effects,omitempty"`
	// Inner is set if a wrapper such as env starts it. A policy can forbid it or ask
	// for approvals, and it needs no permit of its own.
	Inner bool `json:"inner,omitzero"`
}

// UnknownDir is the Dir of a part whose folder is only known at run time.
const UnknownDir = "?"

// A PartVerdict is what policy says of one part.
type PartVerdict struct {
	// Verdict is empty if no policy matches the part.
	Verdict  Verdict    `json:"decision,omitempty"`
	Policies []PolicyID `json:"policies,omitempty"`
}

// AllEffects returns the effects of a request, whether or not it is a command. A use
// of a file always has some, so if it gives none, nobody has looked at the file.
func (r *Request) AllEffects() []Effect {
	switch {
	case r.Command != nil:
		return r.Command.Effects
	case len(r.Effects) == 0 && (r.Action == ActionRead || r.Action == ActionWrite):
		return []Effect{EffectUnknown}
	}
	return r.Effects
}

// AllInputs returns the inputs that a request binds, whether or not it is a command.
func (r *Request) AllInputs() []Input {
	if r.Command != nil && r.Command.Bound != nil {
		return r.Command.Bound.Inputs
	}
	return r.Inputs
}

// AsPart returns the request as it would be if it did only what one part does.
func (r *Request) AsPart(part Part) *Request {
	alone := &Request{Action: r.Action, Resource: part.Resource, Params: r.Params, For: r.For, Effects: part.Effects}
	if c := r.Command; c != nil {
		entry := Entry{Argv: part.Words[1:], Env: c.Entry.Env, PassEnv: slices.Concat(c.Entry.PassEnv, part.Env), Secrets: c.Entry.Secrets}
		alone.Command = &Command{Program: part.Words[0], Dir: part.Dir, Entry: entry, Effects: part.Effects, Carried: c.Carried, Brokered: c.Brokered}
	}
	return alone
}

func (r *Request) checkParts() error {
	isCommand, ownParts := r.Command != nil, 0
	err := checkEffects(r.Effects)
	for _, input := range r.Inputs {
		err = firstError(err, input.check())
	}
	for _, part := range r.Parts {
		if isCommand != (len(part.Words) > 0) || isCommand != (part.Resource == "") {
			return malformed("", "a command's parts have words, and any other request's have a resource")
		}
		if !part.Inner {
			ownParts++
		}
		err = firstError(err, checkText("a part's resource", part.Resource, MaxNameBytes), checkTexts("a part's word", part.Words...),
			checkTexts("a part's folder", part.Dir), checkTexts("a part's variable", part.Env...), checkEffects(part.Effects))
	}
	switch {
	case len(r.Parts) > MaxParts || len(r.Inputs) > MaxInputs:
		return malformed("split it into several", "the request has %d parts and %d inputs; the limits are %d and %d", len(r.Parts), len(r.Inputs), MaxParts, MaxInputs)
	case isCommand && len(r.Effects)+len(r.Inputs) > 0:
		return malformed("", "a command's effects and inputs go in the command")
	case r.OnlyParts && ownParts == 0:
		return malformed("", "the request is only its parts, and has none")
	}
	return err
}

func checkEffects(effects []Effect) (err error) {
	for _, effect := range effects {
		err = firstError(err, checkName("an effect", string(effect)))
	}
	return err
}

// SystemProgram returns the bare name of a program that is written as a path in one of the system's own folders.
func SystemProgram(written string) (name string, isSystems bool) {
	folder, name := path.Split(written)
	// After a link, ".." need not lead where its text says.
	if strings.Contains(folder, "..") {
		return name, false
	}
	folders := []string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/usr/local/sbin/", "/opt/homebrew/bin/"}
	return name, slices.Contains(folders, path.Clean(folder)+"/")
}
