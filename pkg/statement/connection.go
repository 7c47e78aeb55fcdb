package statement

import "time"

// ActionConnect is the action of a connection from a sandbox. Its resource is a host's
// name or address, and its parameter "port" is the port.
const ActionConnect = "net.connect"

// The actions of a coding agent's tools, other than its shell.
const (
	ActionRead  = "file.read"
	ActionWrite = "file.write"
	ActionFetch = "web.fetch"
	ActionMCP   = "mcp.call"
	ActionTool  = "tool.call"
)

// ConnectionsLast is how long one allow lets a sandbox open connections to its host and port.
const ConnectionsLast = 15 * time.Minute

// A Connection is what the sandbox's proxy has found out about a host. Only the proxy acts
// on such a request, and it makes its own, so a requester gains nothing by a false one.
type Connection struct {
	// Local is set for an address of this machine or of a private network. Only a permit
	// that names the address counts for it.
	Local bool `json:"local,omitzero"`
	// ModelService is set for the host that the confined client was started to use. It
	// needs no permit.
	ModelService bool `json:"model_service,omitzero"`
}
