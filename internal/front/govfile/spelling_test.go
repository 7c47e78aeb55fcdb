package govfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestCaseMeansNothingInAFixedWord(t *testing.T) {
	w := kgovtest.New(t)
	const file = "fallback: deny\naccounts: [{id: ACC-dee, kind: human, status: suspended, roles: [sre]}]"
	typed := strings.NewReplacer("deny", "Deny", "human", "Human", "suspended", "SUSPENDED", "sre", "SRE").Replace(file)
	assert.Equal(t, diff(w, file, false).Changes(), diff(w, typed, false).Changes())
}

func TestAListSettingIsNotMisread(t *testing.T) {
	w := kgovtest.New(t)
	for file, want := range map[string]string{"volatile: [a, b]": "a,b", "volatile: a, b": "a,b", "volatile: []": ""} {
		changes := diff(w, file, false).Changes()
		require.Len(t, changes, 1, file)
		assert.Equal(t, want, strings.ReplaceAll(changes[0].Value, " ", ""), file)
	}
	for file, cause := range map[string]string{"private:": "has no value", "private: null": "has no value", `volatile: ["old,src"]`: "has a comma"} {
		_, err := govfile.Parse("governance.yaml", []byte(file))
		assert.ErrorContains(t, err, cause, file)
	}
}

func TestACommentSwallowsNothingThatWasTypedBelowIt(t *testing.T) {
	const permit, forbid = `permit (principal, action, resource)`, `forbid (principal, action, resource);`
	for cedar, swallows := range map[string]bool{
		">\n// ask\n@approvals(\"1\")\n\n" + permit + ";":                                 true,
		">-\n" + permit + "; // but\n" + forbid:                                           true,
		">\npermit (principal // only\nis Account\n\n, action, resource);":                true,
		"\n" + permit + "; // but\n" + forbid:                                             true,
		"'" + permit + "; // but\n" + forbid + "'":                                        true,
		`"` + permit + `;\n// but` + "\n" + forbid + `"`:                                  true,
		"&a >\n" + permit + "; // but\n" + forbid:                                         true,
		"'// a comment that\nwas wrapped; see \"x\"\n\n// and a && b\n\n" + permit + ";'": false,
		">\n// one that\nwraps\n\n" + permit + "; // but\n" + forbid:                      true,
		"|\n" + permit + "; // but\n" + forbid:                                            false,
		">\n// all\n\n" + permit + "\nwhen { true };":                                     false,
		"'" + permit + "; // was " + forbid + "'":                                         false,
		`"// a comment that a` + "\n" + `program wrapped\n` + permit + `;"`:               false,
		">\n" + permit + " when { context.command == \"a //b\nc\" };":                     false,
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			file := "policies:\n- id: POL-p\n  cedar: " + strings.ReplaceAll(cedar, "\n", "\n    ") + "\nquorum: 1\n"
			_, err := govfile.Parse("governance.yaml", []byte(strings.ReplaceAll(file, "\n", end)))
			if swallows {
				assert.ErrorContains(t, err, "would swallow", file)
			} else {
				assert.NoError(t, err, file)
			}
		}
	}
}
