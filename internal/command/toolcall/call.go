// Package toolcall decides the calls that a coding agent makes of its own tools, and
// logs how they ended. It knows no client: an adapter gives it a [Call].
//
// Start at [Locate], then [Open] and [Gate.Decide].
package toolcall

// A Call is one use of a tool.
type Call struct {
	Client, Tool string
	// Session names the conversation, if the client does. ID is the same before and
	// after the call.
	Session, ID string
	// Origins are the folders in which the session began, if the client says.
	Origins []string
	// Dir is the absolute folder in which the tool works.
	Dir string
	// Reason is the agent's own word on the call.
	Reason string
	Does   Deed
}

// A Deed is what a call does: one of the types below.
type Deed interface{ isDeed() }

type (
	// Shell runs a line, as bash would read it unless it is for PowerShell.
	Shell struct {
		Line       string
		PowerShell bool
	}
	// Read reads files or folders.
	Read struct{ Paths []string }
	// Write makes, changes or removes files.
	Write struct {
		Files   []File
		Carries []Text
	}
	// Fetch gets web pages.
	Fetch struct{ URLs []string }
	// MCP calls a tool of an MCP server.
	MCP struct {
		Server, Tool string
		Carries      []Text
	}
	// Other is any other tool. A harmless one changes nothing outside its client.
	Other struct {
		Harmless bool
		Carries  []Text
	}
)

func (Shell) isDeed() {}
func (Read) isDeed()  {}
func (Write) isDeed() {}
func (Fetch) isDeed() {}
func (MCP) isDeed()   {}
func (Other) isDeed() {}

// A File is one that a Write touches. Its path is absolute, or from the call's Dir.
type File struct {
	Path    string
	Removed bool
}

// A Text is something that a call carries, as an approver is to read it.
type Text struct {
	Name    string
	Content []byte
}

// An Outcome is how a call ended.
type Outcome struct {
	// ExitCode is nil unless the client gives one.
	ExitCode *int
	Failed   bool
}
