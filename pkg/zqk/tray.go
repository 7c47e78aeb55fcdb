package zqk

import (
	"encoding/json"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// SignedBytes returns what ZQK's tray signature covers. It is the one signed
// form that follows encoding/json, whose escapes ZQK's bytes contain.
func SignedBytes(name string, argv []string) []byte {
	// Strings always encode; text that is not UTF-8 is refused before this.
	encoded, _ := json.Marshal(struct {
		Argv []string `json:"argv"`
		Name string   `json:"name"`
	}{argv, name})
	return encoded
}

// A BuiltIn is an entry that every ZQK workspace has without declaring it.
type BuiltIn struct {
	Entry       statement.Entry
	Description string
}

// BuiltIns returns ZQK's built-in entries, in its order. They are unsigned, and
// decided like any other entry.
func BuiltIns() []BuiltIn {
	entry := func(name, description string, argv ...string) BuiltIn {
		return BuiltIn{statement.Entry{Name: name, Argv: argv}, description}
	}
	return []BuiltIn{
		entry("scheduler-status", "Whether the scheduler is running", "scheduler", "status"),
		entry("scheduler-activity", "What the scheduler did lately", "scheduler", "activity"),
		entry("priority-in-progress", "Priority plans in progress",
			"object", "list", "priority_plan", "--filter", "status=in_progress", "--format", "json"),
		entry("active-convergence", "Active convergence sessions",
			"object", "list", "convergence_session", "--filter", "status=active", "--format", "json"),
		entry("system-check", "Check the workspace's health", "system", "check"),
		entry("whats-next", "What to work on next", "workflow", "whats-next"),
		entry("test-dashboard", "The state of the tests", "test", "dashboard"),
		entry("intake", "Take in new work", "intake"),
	}
}
