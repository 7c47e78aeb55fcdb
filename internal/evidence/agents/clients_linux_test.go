package agents

import (
	"os"
	"path/filepath"
)

// A client is how to run one coding agent against the model, with no terminal.
type client struct {
	name string
	// program is a glob under node_modules.
	program   string
	args, env []string
	// trust stands in for its user's trusting the hook, if it asks for that.
	trust []string
	// files go in its home before kgov is installed.
	files map[string]string
	// shell and write make calls of its own tools.
	shell func(line string) turn
	write func(path, content string) turn
	// mcp calls a tool of kgov's server, which mcpArgs configure, or else the client's own command addsMCP.
	mcp              func(tool string, input object) turn
	mcpArgs, addsMCP []string
}

func clients(url string) []client {
	const key = "made-up"
	return []client{{
		// The package's own launcher is made by an install script, which is not run.
		name: "claude", program: "@anthropic-ai/claude-code-linux-*/claude",
		args:    []string{"-p", "go", "--permission-mode=default", "--allowedTools=Bash,Write,Edit"},
		env:     []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1"},
		mcp:     func(tool string, input object) turn { return turn{tool: "mcp__kgov__" + tool, input: input} },
		mcpArgs: []string{"--allowedTools=mcp__kgov", `--mcp-config={"mcpServers": {"kgov": {"command": "kgov", "args": ["mcp"]}}}`},
		shell:   func(line string) turn { return turn{tool: "Bash", input: object{"command": line}} },
		write: func(path, content string) turn {
			return turn{tool: "Write", input: object{"file_path": path, "content": content}}
		},
	}, {
		name: "codex", program: ".bin/codex",
		args:  []string{"exec", "--skip-git-repo-check", "--sandbox=danger-full-access", "go"},
		trust: []string{"--dangerously-bypass-hook-trust"},
		env:   []string{"SCRIPTED_KEY=" + key},
		files: map[string]string{".codex/config.toml": `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "` + url + `/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
`},
		mcp:     func(tool string, input object) turn { return turn{namespace: "mcp__kgov", tool: tool, input: input} },
		mcpArgs: []string{"-c", `mcp_servers.kgov={command="kgov", args=["mcp"], required=true, default_tools_approval_mode="approve"}`},
		shell:   func(line string) turn { return turn{tool: "exec_command", input: object{"cmd": line}} },
		write: func(path, content string) turn {
			return turn{tool: "apply_patch", input: "*** Begin Patch\n*** Add File: " + path + "\n+" + content + "\n*** End Patch\n"}
		},
	}, {
		name: "gemini", program: ".bin/gemini",
		args: []string{"--approval-mode=yolo", "--model=gemini-2.5-pro", "-p", "go"},
		env:  []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + key, "GEMINI_CLI_TRUST_WORKSPACE=true"},
		files: map[string]string{".gemini/settings.json": `{
  // Gemini allows comments here.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "privacy": {"usageStatisticsEnabled": false}
}
`},
		mcp:     func(tool string, input object) turn { return turn{tool: "mcp_kgov_" + tool, input: input} },
		addsMCP: []string{"mcp", "add", "--scope=user", "kgov", "kgov", "mcp"},
		shell:   func(line string) turn { return turn{tool: "run_shell_command", input: object{"command": line}} },
		write: func(path, content string) turn {
			return turn{tool: "write_file", input: object{"file_path": path, "content": content}}
		},
	}, {
		name: "copilot", program: ".bin/copilot",
		args:    []string{"--allow-all-tools", "--allow-all-paths", "-p", "go"},
		env:     []string{"COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_MODEL=scripted", "COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false"},
		mcp:     func(tool string, input object) turn { return turn{tool: "kgov-" + tool, input: input} },
		mcpArgs: []string{`--additional-mcp-config={"mcpServers": {"kgov": {"command": "kgov", "args": ["mcp"], "tools": ["*"]}}}`},
		shell: func(line string) turn {
			return turn{tool: "bash", input: object{"command": line, "description": "a step"}}
		},
		write: func(path, content string) turn {
			return turn{tool: "create", input: object{"path": path, "file_text": content}}
		},
	}}
}

// path returns "" if the client is not installed.
func (c client) path() string {
	found, _ := filepath.Glob(filepath.Join(os.Getenv(folderVariable), "node_modules", c.program))
	if len(found) == 0 {
		return ""
	}
	return found[0]
}
