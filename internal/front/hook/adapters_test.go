//go:build unix

package hook_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/hook"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const patch = "*** Begin Patch\n*** Add File: a.txt\n+*** Add File: no\n*** Update File: b.txt\n*** Move to: sub/c.txt\n@@\n-x\n+y\n*** End Patch\n"

// summary is a request's action, with the resources or commands in it.
func summary(r statement.Request) string {
	names := []string{r.Resource}
	if r.Command != nil {
		names = []string{strings.Join(r.Command.Words(), " ") + " in /" + r.Command.Dir}
	} else if len(r.Parts) > 0 {
		names = nil
		for _, part := range r.Parts {
			names = append(names, part.Resource)
		}
	}
	return r.Action + " " + strings.Join(slices.Compact(names), ", ")
}

func TestEachToolBecomesItsRequest(t *testing.T) {
	type call struct {
		tool  string
		input any
		want  string
		more  object
	}
	for client, calls := range map[string][]call{
		"claude": {
			{"Bash", object{"command": "ls"}, "run bash -c ls in /", nil},
			{"Monitor", object{"command": "ls"}, "run bash -c ls in /", nil},
			{"Monitor", object{"ws": object{"url": "wss://example.test"}}, "tool.call Monitor", nil},
			{"PowerShell", object{"command": "ls"}, "run powershell -Command ls in /", nil},
			{"Read", object{"file_path": "main.go"}, "file.read main.go", nil},
			{"Glob", object{"pattern": "/usr/*"}, "file.read ., /usr/*", nil},
			{"Grep", object{"pattern": "x", "path": "sub", "glob": "*.pem"}, "file.read sub, sub/*.pem", nil},
			{"Edit", object{"file_path": "sub/../main.go", "old_string": "a", "new_string": "b"}, "file.write main.go", nil},
			{"NotebookEdit", object{"notebook_path": "n.ipynb", "new_source": "1"}, "file.write n.ipynb", nil},
			{"WebFetch", object{"url": "https://Docs.Example.test.:8443/a"}, "web.fetch docs.example.test", nil},
			{"mcp__a__b__ping", object{}, "mcp.call a__b/ping", object{"mcp_server": object{"name": "a__b"}}},
			{"mcp__a__b__ping", object{}, "tool.call mcp__a__b__ping", nil},
		},
		"codex": {
			{"apply_patch", object{"command": patch}, "file.write a.txt, b.txt, sub/c.txt", nil},
			{"apply_patch", object{"command": patch}, "tool.call apply_patch", object{"tool_target_is_remote": true}},
			{"view_image", object{"path": "a.png"}, "file.read a.png", nil},
			{"mcp__demo__ping", object{}, "mcp.call demo/ping", nil},
		},
		"gemini": {
			{"run_shell_command", object{"command": "ls", "dir_path": "sub"}, "run bash -c ls in /sub", nil},
			{"read_many_files", object{"include": []string{"a", "b/*"}}, "file.read ., a, b/*", nil},
			{"replace", object{"file_path": "a", "old_string": "a", "new_string": "b"}, "file.write a", nil},
			{"web_fetch", object{"prompt": "compare (https://a.test/x), [this](http://b.test)."}, "web.fetch a.test, b.test", nil},
			{"web_fetch", object{"prompt": "the news"}, "tool.call web_fetch", nil},
			{"mcp_my_db_ping", object{}, "mcp.call my_db/ping", object{"mcp_context": object{"server_name": "my_db", "tool_name": "ping"}}},
		},
		"copilot": {
			{"bash", `{"command":"ls"}`, "run bash -c ls in /", nil},
			{"grep", object{"pattern": "x", "paths": []string{"a", "b"}}, "file.read a, b", nil},
			{"create", object{"path": "a", "file_text": ""}, "file.write a", nil},
			{"apply_patch", patch, "file.write a.txt, b.txt, sub/c.txt", nil},
			{"demo-ping", object{}, "mcp.call demo/ping", nil},
			{"my-db-run-query", object{}, "mcp.call my-db/run-query", nil},
			{"other-db-query", object{}, "tool.call other-db-query", nil},
		},
		"cursor": {
			{"Shell", object{"command": "ls", "working_directory": "sub"}, "run bash -c ls in /sub", nil},
			{"Read", object{"path": "a"}, "file.read a", nil},
			{"Delete", object{"file_path": "a"}, "file.write a", nil},
			{"MCP:ping", object{}, "mcp.call ?/ping", nil},
		},
	} {
		t.Run(client, func(t *testing.T) {
			d := newDesk(t)
			d.write("shop/sub/file", "")
			d.write(".copilot/mcp-config.json", `{"mcpServers": {"my": {}, "my-db": {}}}`)
			d.asAna("hook", "install", client, "--wait", "0s", "--no-starter")
			for _, c := range calls {
				d.asks(client, with(d.payload(client, c.tool, c.input), c.more))
			}
			requests, _ := d.records()
			require.Len(t, requests, len(calls))
			for i, c := range calls {
				assert.Equal(t, c.want, summary(requests[i]))
				assert.Equal(t, client, requests[i].Params["client"])
			}
			d.kgov(0, "audit", "verify")
		})
	}
}

func TestOutcomesAreLoggedAsTheClientGivesThem(t *testing.T) {
	const none = statement.NoExitCode
	type ending struct {
		payload object
		code    int
		failed  bool
	}
	for client, endings := range map[string][]ending{
		"claude": {
			{object{"hook_event_name": "PostToolUse", "tool_response": object{"stdout": "Exit code 4"}}, none, false},
			{object{"hook_event_name": "PostToolUseFailure", "error": "Exit code 3\nhunter2"}, 3, false},
			{object{"hook_event_name": "PostToolUseFailure", "error": "hunter2"}, none, true},
		},
		"codex": {{object{"hook_event_name": "PostToolUse", "tool_response": "Exit code: 0"}, none, false}},
		"gemini": {
			{object{"hook_event_name": "AfterTool", "tool_response": object{"llmContent": "Output: a\nExit Code: 3\nProcess Group PGID: 9\n"}}, 3, false},
			{object{"hook_event_name": "AfterTool", "tool_response": object{"llmContent": "Output: a", "error": object{"message": "no"}}}, none, true},
		},
		"copilot": {
			{object{"toolResult": object{"resultType": "success", "textResultForLlm": "a\n<shellId: 0 completed with exit code 0>"}}, 0, false},
			{object{"error": "no"}, none, true},
		},
		"cursor": {
			{object{"hook_event_name": "postToolUse", "tool_output": `{"exitCode":3}`}, 3, false},
			{object{"hook_event_name": "postToolUseFailure", "error_message": "no"}, none, true},
		},
	} {
		t.Run(client, func(t *testing.T) {
			d := newDesk(t)
			d.install(client)
			call := d.shell(client, "ls")
			for _, e := range endings {
				d.passes(client, call)
				d.passes(client, with(call, e.payload))
				d.passes(client, with(call, e.payload)) // a second report logs nothing
			}
			_, finishes := d.records()
			require.Len(t, finishes, len(endings))
			for i, e := range endings {
				assert.Equal(t, e.code, finishes[i].ExitCode)
				assert.Equal(t, e.failed, finishes[i].Error != "")
			}
			assert.NotContains(t, d.kgov(0, "audit", "export"), "hunter2")
			if client == "codex" {
				assert.Contains(t, d.kgov(0, "audit", "log"), "ended: no exit code")
			}
		})
	}
}

func TestAPayloadThatCannotBeReadBlocks(t *testing.T) {
	d := newDesk(t)
	for _, client := range hook.Names() {
		d.install(client)
		for _, payload := range []any{"", "{", "[]", "null", "{}", `{"cwd":1}`, d.shell(client, ""),
			d.payload(client, shellTools[client], object{"command": []string{"ls"}}), d.payload(client, shellTools[client], nil)} {
			d.blocks(client, payload, "cannot read this call")
		}
	}
	d.blocks("claude", with(d.shell("claude", "ls"), object{"hook_event_name": "Later"}), "not one that kgov hooks")
	d.blocks("claude", with(d.shell("claude", "ls"), object{"cwd": "."}), "no absolute folder")
	d.blocks("claude", strings.Replace(encode(d.shell("claude", "ls")), `"command"`, `"command":"rm -r .","command"`, 1), "duplicate")
	d.blocks("claude", d.payload("claude", "WebFetch", object{"url": `https://a.test\@b.test/`}), "host of the page")
	d.blocks("codex", d.payload("codex", "apply_patch", object{"command": "*** Begin Patch\n*** Copy File: a\n*** End Patch"}), "not known")
	d.blocks("cursor", d.payload("cursor", "Write", object{"path": "a", "file_path": "b"}), "they differ")
	var huge strings.Builder
	for i := range statement.MaxParts + 1 {
		fmt.Fprintf(&huge, "*** Add File: f%d\n", i)
	}
	d.blocks("codex", d.payload("codex", "apply_patch", object{"command": huge.String()}), "split it")
	requests, _ := d.records()
	assert.Empty(t, requests)
	d.passes("codex", d.payload("codex", "apply_patch", object{"command": "*** Begin Patch\n*** Update File: a\n@@\n *** WARNING: generated\n+x\n*** End Patch"}))
}

func TestCursorRunsClaudeCodesHookToo(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.passes("claude", d.shell("cursor", "ls"))
	d.asks("claude", d.shell("cursor", "frobnicate"))
	d.install("cursor")
	d.passes("claude", d.shell("cursor", "frobnicate"))
	d.asks("cursor", d.shell("cursor", "frobnicate"))
}

// The payloads that the real clients sent are kept beside the checkout.
func TestRecordedPayloadsAreUnderstood(t *testing.T) {
	for _, client := range []string{"claude", "codex", "gemini", "copilot"} {
		t.Run(client, func(t *testing.T) {
			recorded, err := os.ReadFile(kgovtest.Upstream(t, filepath.Join("agents", "payloads", client+".jsonl")))
			require.NoError(t, err)
			d := newDesk(t)
			d.install(client)
			d.policy(`permit (principal, action in [Action::"mcp.call", Action::"web.fetch"], resource);`)
			for line := range strings.Lines(strings.ReplaceAll(string(recorded), "/home/ana", d.home)) {
				d.passes(client, line)
			}
			requests, finishes := d.records()
			assert.Equal(t, strings.Count(string(recorded), "\n"), len(requests)+len(finishes))
		})
	}
}
