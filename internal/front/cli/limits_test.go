//go:build linux

package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/tray"
)

func TestPastALimitComesARefusalInLittleMemory(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	var bomb strings.Builder
	bomb.WriteString("accounts:\n- {id: ACC-0, kind: agent, roles: &r [" + strings.Repeat("role,", 20_000) + "]}\n")
	for i := range 20_000 {
		fmt.Fprintf(&bomb, "- {id: ACC-n%d, kind: agent, roles: *r}\n", i)
	}
	condition := func(body string) string { return "permit (principal, action, resource) when { " + body + " };" }
	for name, content := range map[string]string{
		"aliases.yaml":    bomb.String(),
		"nested.yaml":     "accounts: " + strings.Repeat("[", 1_000_000),
		"nested.cedar":    condition(strings.Repeat("(", 30_000) + "true" + strings.Repeat(")", 30_000)),
		"negated.cedar":   condition(strings.Repeat("!", 60_000) + "true"),
		"ifs.cedar":       condition(strings.Repeat("if ", 20_000)),
		"terms.cedar":     condition(strings.Repeat("1+", 30_000) + "1 > 0"),
		"doubling.cedar":  condition(strings.Repeat("(", 30) + "context" + strings.Repeat(" has a.b)", 30)),
		"long.cedar":      condition("true") + strings.Repeat(" ", 70_000),
		"nested.json":     `{"body":{"request":{"params":` + strings.Repeat("[", 1_000_000),
		"empty.json":      `{"body":{"change":{"changes":[` + strings.Repeat("{},", 5_000_000) + `{}]}}}`,
		"frames.hex":      strings.Repeat("D3A75CE19B0203000A\n", 257),
		tray.ManifestPath: strings.Repeat("#", tray.MaxManifestBytes+1),
	} {
		w.Write(name, content)
	}
	for line, cause := range map[string]string{
		"apply /dev/zero":                                     "longer than the limit",
		"apply aliases.yaml":                                  "aliases make the file",
		"apply nested.yaml":                                   "not valid YAML",
		"policy test /dev/zero":                               "longer than the limit",
		"policy put POL-p /dev/zero":                          "longer than the limit",
		"policy put POL-p nested.cedar":                       "nest more than",
		"policy put POL-p negated.cedar":                      "negated.cedar",
		"policy put POL-p ifs.cedar":                          "ifs.cedar",
		"policy put POL-p terms.cedar":                        "terms",
		"policy put POL-p doubling.cedar":                     "without dots",
		"policy put POL-p long.cedar":                         "the limit is 65536",
		"key add ACC-bot /dev/zero":                           "longer than the limit",
		"status --key /dev/zero --db /dev/zero":               "is not a file",
		"request a r --key /dev/zero":                         "longer than the limit",
		"sign /dev/zero":                                      "longer than the limit",
		"sign nested.json":                                    "not a valid statement",
		"sign empty.json":                                     "not a governance operation",
		"submit /dev/zero":                                    "longer than the limit",
		"audit verify --checkpoint /dev/zero":                 "longer than the limit",
		"audit verify - </dev/zero":                           "longer than the limit",
		"ingest --from hex --lines frames.hex":                "from 1 to 256 frames",
		"ingest /dev/zero":                                    "VQX_FRAME_SIZE",
		"vqx negotiate --session s /dev/zero":                 "longer than the limit",
		"tray list":                                           "longer than the limit",
		"request a r --reason " + strings.Repeat("x", 70_000): "the limit is 65536",
	} {
		command := w.Command("ana")
		command.Path, command.Args = "/bin/sh", []string{"sh", "-c", `ulimit -d 1048576; exec "$0" ` + line, command.Path}
		output := kgovtest.Capture(t, command)
		assert.Equal(t, 1, output.Code, "%.60s: %.300s", line, output.Stderr)
		assert.Contains(t, output.Stderr[:min(len(output.Stderr), 2000)], cause, "%.60s", line)
	}
	assert.EqualValues(t, 1, w.LogSize())
}

func TestALongChangeSetIsCheckedToItsEnd(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	var file strings.Builder
	file.WriteString("policies:\n")
	for i := range 1001 {
		fmt.Fprintf(&file, "- {id: POL-n%d, cedar: 'permit (principal, action == Action::\"a%[1]d\", resource);'}\n", i)
	}
	fmt.Fprintf(&file, "- {id: POL-last, cedar: 'forbid (principal, action == Action::\"file.read\", resource == Resource::%q);'}\n", w.Write("keys", ""))
	w.Write("long.yaml", file.String())
	for _, flag := range []string{"--yes", "--dry-run"} {
		assert.Contains(t, w.Kgov(2, "ana", "apply", "long.yaml", flag).Stderr, `which requests write as "keys"`)
	}
}
