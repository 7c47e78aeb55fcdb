package sandbox

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/proxy"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/sandbox"
)

// A client is what a coding agent needs to reach its model.
type client struct {
	// name is its name for hooks too, and is empty for any other program.
	name string
	// hosts serve its model and its sign-in, on port 443.
	hosts string
	// baseURL is the variable that names another service, and variables are its others.
	baseURL, variables string
}

func clientOf(program string) client {
	switch filepath.Base(program) {
	case "claude":
		return client{"claude", "api.anthropic.com platform.claude.com console.anthropic.com", "ANTHROPIC_BASE_URL",
			"ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_MODEL"}
	case "codex":
		return client{"codex", "api.openai.com auth.openai.com chatgpt.com", "OPENAI_BASE_URL", "OPENAI_API_KEY CODEX_API_KEY"}
	case "gemini":
		return client{"gemini", "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"}
	case "copilot":
		// It signs in with GitHub, and a token for that can push, so neither comes unasked.
		return client{"copilot", "api.githubcopilot.com api.individual.githubcopilot.com api.business.githubcopilot.com api.enterprise.githubcopilot.com", "COPILOT_PROVIDER_BASE_URL", "COPILOT_MODEL"}
	case "cursor-agent":
		return client{"cursor", "api2.cursor.sh", "", "CURSOR_API_KEY"}
	}
	return client{}
}

func (c client) passed() []string { return strings.Fields(c.baseURL + " " + c.variables) }

func (c client) modelService() (targets []proxy.Target) {
	base, err := url.Parse(os.Getenv(c.baseURL))
	if err != nil || base.Host == "" {
		for host := range strings.FieldsSeq(c.hosts) {
			targets = append(targets, proxy.Target{Host: host, Port: 443})
		}
		return targets
	}
	if target, err := proxy.ParseTarget(base.Host, map[string]uint16{"http": 80, "https": 443}[base.Scheme]); err == nil {
		return []proxy.Target{target}
	}
	return nil
}

// checkReachable refuses a model service that the client would look for inside the sandbox,
// where it would fail with no word from kgov.
func (c client) checkReachable() error {
	for _, target := range c.modelService() {
		if slices.Contains(strings.Split(sandbox.OwnHosts, ","), target.Host) {
			return fault.WithHint(fmt.Errorf("%s names %s, which in the sandbox is the sandbox itself", c.baseURL, target.Host),
				"have that service listen on 127.0.0.2, name that address, and permit net.connect to it")
		}
	}
	return nil
}
