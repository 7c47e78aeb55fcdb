package statement

// A Binding is what a ticket holds a command to, beside its words and pins. Whoever
// starts the command works it out again, so a requester gains nothing by a false one.
// Each digest that is not keyed names a stored file.
type Binding struct {
	// Host is the machine's name. A snapshot has none.
	Host string `json:"host,omitempty"`
	// Tree is the root of a tree of the pinned files, or if Whole is set, of the
	// workspace. For a snapshot, it is all that the command's copy holds.
	Tree  Digest `json:"tree"`
	Whole bool   `json:"whole,omitzero"`
	// LeftOut are the patterns of what a whole tree leaves out.
	LeftOut []string `json:"left_out,omitempty"`
	Inputs  []Input  `json:"inputs,omitempty"`
	// Passed has a keyed digest of each of the entry's PassEnv that is set.
	Passed map[string]Digest `json:"passed,omitempty"`
}

// StandardInput is the Name of that Input.
const StandardInput = "standard input"

// An Input is something that a command reads, other than a workspace file.
type Input struct {
	// Name is StandardInput; a path such as /dev/fd/63, for what a shell's <(…) gave;
	// or a part of git's state, such as "git refs".
	Name string    `json:"name"`
	Kind InputKind `json:"kind"`
	// SHA256 is keyed for a private input, and absent for a terminal.
	SHA256 Digest `json:"sha256,omitempty"`
	// Partial is set on a state whose text leaves out something that may be code.
	Partial bool `json:"partial,omitzero"`
}

// An InputKind says what an approver gets to see of an input.
type InputKind string

// The kinds of input.
const (
	InputStream   InputKind = "stream"   // stored, shown whole, and played back
	InputState    InputKind = "state"    // stored, and shown by what has changed
	InputPrivate  InputKind = "private"  // never stored or shown
	InputTerminal InputKind = "terminal" // whatever the requester types
)

// Notes are what a requester adds for the approvers. Like its reason, they are
// only its word, and play no part in the decision.
type Notes struct {
	Branch      string       `json:"branch,omitempty"`
	Commit      string       `json:"commit,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Attributes is a stored file with the modes and times of a snapshot's files.
	Attributes Digest `json:"attributes,omitempty"`
	// Disabled names files of a snapshot that will not start or load, and MoreDisabled counts the rest.
	Disabled     []string `json:"disabled,omitempty"`
	MoreDisabled int      `json:"more_disabled,omitzero"`
}

// An Attachment is a stored file that a requester adds, such as a plan's text.
type Attachment struct {
	Name   string `json:"name"`
	SHA256 Digest `json:"sha256"`
}

func (b *Binding) check() error {
	if len(b.Inputs) > MaxInputs {
		return malformed("", "the command has %d inputs; the limit is %d", len(b.Inputs), MaxInputs)
	}
	err := firstError(checkText("the host", b.Host, MaxNameBytes), b.Tree.Check(), checkTexts("a pattern", b.LeftOut...))
	for _, input := range b.Inputs {
		err = firstError(err, input.check())
	}
	for name, digest := range b.Passed {
		err = firstError(err, CheckVariable(name), digest.Check())
	}
	return err
}

func (in Input) check() error {
	switch {
	case in.Kind == InputTerminal && in.SHA256 == "":
		return checkText("an input's name", in.Name, MaxNameBytes)
	case in.Kind == InputStream || in.Kind == InputState || in.Kind == InputPrivate:
		return firstError(checkText("an input's name", in.Name, MaxNameBytes), in.SHA256.Check())
	}
	return malformed("", "the input %.200q is of no known kind", in.Name)
}

func (n *Notes) check() error {
	if len(n.Attachments) > MaxAttachments {
		return malformed("", "the request has %d attachments; the limit is %d", len(n.Attachments), MaxAttachments)
	}
	if len(n.Disabled) > MaxDisabledNames || n.MoreDisabled < 0 {
		return malformed("", "the request names %d disabled files and counts %d more; it can name %d", len(n.Disabled), n.MoreDisabled, MaxDisabledNames)
	}
	err := firstError(checkText("the branch", n.Branch, MaxNameBytes), checkText("the commit", n.Commit, MaxIDBytes), checkTexts("a path", n.Disabled...))
	if n.Attributes != "" {
		err = firstError(err, n.Attributes.Check())
	}
	for _, attachment := range n.Attachments {
		err = firstError(err, checkText("an attachment's name", attachment.Name, MaxNameBytes), attachment.SHA256.Check())
	}
	return err
}

// Shown travels with a prepared statement, so that a signer with no store at hand
// can read what they sign. Nothing in it is trusted: each part must match a digest
// in the statement. The rules ignore it, and kgov leaves it out of what it signs.
type Shown struct {
	// Earlier is the subject that the vote's Since names, if that is a ticket's.
	Earlier *Subject          `json:"earlier,omitzero"`
	Files   map[Digest][]byte `json:"files,omitempty"`
}
