package zqk_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/pkg/zqk"
)

func TestClassesOfArgv(t *testing.T) {
	type classes struct{ readOnly, privileged, mayDeleteGovernance bool }
	// Words are parted by spaces, and ~ is a space inside a word.
	for want, lines := range map[classes][]string{
		{readOnly: true}: {
			"object list", "object list bug --filter status=open -f json", "object list --format=json", "object get POL-1",
			"object list --filter status=purge", "tray list", "tray explain reap", "scheduler status", "system check", "whats-next", "status",
		},
		{}: {
			"", "intake", "object create bug", "Object list", "object~list", "system check --auto-fix", "system check fix", "status reset",
			"object list --output x", "object list --filter --auto-fix", "object list -- x", "--format json object list",
			"cache clear --forced", "cache clear --FORCE", "system x shutdown", "object rm BUG-1", "object remove BUG-1 TSK-2 --unlink-references",
		},
		{privileged: true}: {
			"cache clear --force", "x --force=false", "x --override", "x --override=why", "x --clear-cache", "object list --internal",
			"system shutdown", "system~shutdown", "io reap", "-v io reap", "object delete BUG-1", "object delete BUG-1 --force",
		},
		{mayDeleteGovernance: true}: {
			"object rm POL-1", "object del ACC-ana", "object remove KEY-001", "object rm PER-X", "object rm pol-1", "object rm BUG-1 POL-1",
			"object rm BUG-1,POL-1", "object rm", "object rm --file ids.txt", "object rm BUG-1 --cascade", "object rm Some~title",
			"object bulk-delete", "object DELETE BUG-1", "-v object rm BUG-1", "object~rm POL-1", "tray run anything",
		},
		{privileged: true, mayDeleteGovernance: true}: {
			"delete", "object delete POL-1", "object~delete BUG-1", "object list delete", "system purge", "object rm POL-1 --force",
		},
	} {
		for _, line := range lines {
			argv := strings.Fields(line)
			for i, word := range argv {
				argv[i] = strings.ReplaceAll(word, "~", " ")
			}
			assert.Equal(t, want, classes{zqk.ReadOnly(argv), zqk.Privileged(argv), zqk.MayDeleteGovernance(argv)}, "%q", argv)
		}
	}
}

func TestIsProgram(t *testing.T) {
	for program, want := range map[string]bool{
		"zqk": true, "./bin/zqk": true, `C:\tools\ZQK.EXE`: true, "zqk-dev": true, "zqkit": false, "zqk/sh": false, "": false,
	} {
		assert.Equal(t, want, zqk.IsProgram(program), program)
	}
}

func TestSignedBytesUseZQKsEscapes(t *testing.T) {
	assert.Equal(t, `{"argv":["\u003ca\u003e\u0026","\u2028\u2029","é\"\n"],"name":"x"}`,
		string(zqk.SignedBytes("x", []string{"<a>&", "\u2028\u2029", "é\"\n"})))
}
