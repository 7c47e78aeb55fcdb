package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// modelPolicy forbids the other hosts that a client tries, whose tickets would be in the way.
const modelPolicy = `permit (principal, action == Action::"net.connect", resource == Resource::"` + modelHost + `");
forbid (principal, action == Action::"net.connect", resource) unless { resource == Resource::"` + modelHost + `" };`

func TestARealClientRunsInTheSandbox(t *testing.T) {
	forEachClient(t, func(d *desk) {
		d.install()
		const secret = "s3cr3t-value"
		require.NoError(d, writeFiles(d.home, map[string]string{"model.cedar": modelPolicy, "token": secret, "shop/job.sh": "cp ~/token fetched"}))
		d.kgov("policy", "put", "POL-model", "../model.cedar", "--key", "../ana")
		for name, content := range d.files {
			d.kgov("sandbox", "--agent", "ACC-"+d.name, "--", "sh", "-c", `mkdir -p "$HOME/${0%/*}" && printf %s "$1" > "$HOME/$0"`, name, content)
		}
		line := []string{"sandbox", "--read", filepath.Join(os.Getenv(folderVariable), "node_modules")}
		for _, variable := range d.env {
			name, _, _ := strings.Cut(variable, "=")
			line = append(line, "--pass-env", name)
		}
		line = append(line, "--", d.path())
		if d.addsMCP != nil {
			output, err := d.run(d.env, "kgov", slices.Concat(line, d.addsMCP)...)
			require.NoError(d, err, output)
		}

		unseen := d.shell("cat ~/token " + filepath.Join(d.home, "token") + " > seen; touch asked looked")
		job := d.mcp("run_command", object{"command": []string{"sh", "job.sh"}})
		approving := job
		approving.before = d.voting(job, "approve").before
		again := d.expect(job, "fetched", true, "exit_code")
		again.before = d.voters.Wait
		turns := []turn{
			d.expect(d.shell("touch permitted"), "permitted", true),
			d.expect(d.write(filepath.Join(d.root, "written.txt"), "text"), "written.txt", true),
			d.expect(d.shell("true && touch denied"), "denied", false, "forbidden by POL-test"),
			d.voting(d.expect(unseen, "looked", true), "approve"),
			d.expect(approving, "fetched", false, "needs_approval"),
			again,
		}
		d.model.load(turns)
		output, err := d.run(d.env, "kgov", slices.Concat(line, d.args, d.trust, d.mcpArgs)...)
		d.voters.Wait()
		require.NoError(d, err, output)
		require.Equal(d, len(turns), d.model.answers(), output)

		seen, err := os.ReadFile(filepath.Join(d.root, "seen"))
		require.NoError(d, err)
		assert.Empty(d, seen)
		assert.Contains(d, d.kgov("audit", "log"), "net.connect")
		d.kgov("audit", "verify")
	})
}
