package governor

import (
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
)

// The defaults are part of the rules: every genesis record starts from them.

func defaultSettings(project string) graph.Settings {
	const hour = graph.Seconds(time.Hour / time.Second)
	return graph.Settings{
		Project: project, Quorum: 1, Fallback: graph.FallbackAsk,
		VoteWindow: 24 * hour, UseWindow: hour, SessionIdle: 24 * hour,
		MaxOpenTickets: 25, RecordsPerHour: 10_000, BytesPerHour: 32 << 20,
	}
}

// bindingSettings came with approvalsBindCode.
var bindingSettings = []string{"stored_bytes", "keep_days", "volatile", "private", "carry_env", "max_lasting"}

func withBindingDefaults(s graph.Settings) graph.Settings {
	s.StoredBytes, s.KeepDays = 1<<30, 90
	s.MaxLasting = graph.Seconds(12 * time.Hour / time.Second)
	// Nothing here is loaded as code by the tools that write it. Git's part changes
	// with every fetch and status; what a git command goes by is bound as its state.
	s.Volatile = graph.List{
		"*.log", ".*.sw?", "*~", ".#*", "#*#", ".DS_Store", "Thumbs.db",
		"**/.git/index", "**/.git/*.lock", "**/.git/objects", "**/.git/lfs/objects", "**/.git/logs", "**/.git/refs/remotes", "**/.git/worktrees",
		"**/.git/FETCH_HEAD", "**/.git/ORIG_HEAD", "**/.git/AUTO_MERGE", "**/.git/COMMIT_EDITMSG", "**/.git/gc.pid", "**/.git/sharedindex.*",
		"**/.git/modules/**/index", "**/.git/modules/**/FETCH_HEAD", "**/.git/modules/**/ORIG_HEAD", "**/.git/modules/**/refs/remotes",
		// These are narrow since a submodule may be called objects or logs. Its hooks and config are bound as states too.
		"**/.git/modules/**/objects/??", "**/.git/modules/**/objects/pack", "**/.git/modules/**/logs/HEAD", "**/.git/modules/**/logs/refs",
	}
	s.Private = graph.List{
		".env*", "*.env", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.priv", "id_rsa", "id_dsa", "id_ecdsa*", "id_ed25519*",
		"*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", ".netrc", ".pgpass", ".npmrc", ".pypirc", ".git-credentials", "credentials", "credentials.json",
		"kubeconfig", "*.kubeconfig", "**/*.git/config", "**/.bare/config", "**/.git/modules/**/config", "**/.git/**/config.worktree",
		"**/git-crypt/keys", "**/.zqk/keystore",
		// Windows tools write these. Ignoring case everywhere would hide code, such as a folder named Credentials.
		"*.PEM", "*.KEY", "*.P12", "*.PFX",
	}
	s.CarryEnv = graph.List{
		"KUBECONFIG", "HELM_KUBECONTEXT", "HELM_NAMESPACE", "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL",
		"CLOUDSDK_ACTIVE_CONFIG_NAME", "CLOUDSDK_CORE_PROJECT", "GOOGLE_CLOUD_PROJECT", "ARM_SUBSCRIPTION_ID", "DOCKER_HOST", "DOCKER_CONTEXT",
		"TF_WORKSPACE", "VAULT_ADDR", "VAULT_NAMESPACE", "GH_HOST", "GH_REPO", "PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE",
	}
	return s
}
