package bind

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file is about programs that are installed outside as links to where an agent can write.

// agentsProgram returns the path at which a program is found, if that leads into OffPath's folders, or else "".
// The requester's own shell has a PATH that kgov cannot see.
func (r *resolver) agentsProgram(program string) string {
	path, seen := r.agentsPrograms[program]
	if seen || r.command.OwnShell {
		return path
	}
	switch {
	case program == r.command.Program:
		path = r.command.Path
	case slices.ContainsFunc(r.Roots, func(root string) bool { return workspace.Within(root, program) }): // which is not outside
	case filepath.IsAbs(program):
		path = program
	default:
		path = lookPath(r.offPath, program)
	}
	if !filepath.IsAbs(path) || !r.offPath.Follow(path).Controlled {
		path = ""
	}
	r.agentsPrograms[program] = path
	return path
}

// refuseUnboundPrograms refuses one that could be swapped after an approval.
func (r *resolver) refuseUnboundPrograms() error {
	if r.command.Entry.Run == statement.RunSandbox {
		return nil // whatever it runs is confined
	}
	for _, path := range slices.Sorted(maps.Values(r.agentsPrograms)) {
		if path == "" {
			continue
		}
		route := r.Follow(path)
		switch {
		case !route.Controlled || !r.Touches(route.Real) && r.offPath.Touches(route.Real):
			return fault.New(ErrOutside, "use a copy of it in the workspace, or run the command with --run sandbox", "%s leads to a file that a sandbox has been able to write, which no approval can cover", text.Word(path))
		case r.command.Entry.Run == statement.RunSnapshot:
			return fault.New(statement.ErrMalformed, "name the workspace's program like ./tool, or install a copy in place of the link",
				"%s is a link into the workspace, and a snapshot must use only its own copy", text.Word(path))
		}
	}
	return nil
}
