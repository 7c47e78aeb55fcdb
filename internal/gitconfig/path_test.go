package gitconfig

import (
	"os/user"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadings(t *testing.T) {
	me, err := user.Current()
	require.NoError(t, err)
	for value, want := range map[string][]string{
		"h/../i":                 {"h/../i"},
		"~":                      {"/my"},
		"~/h/../i":               {"/my/h/../i"},
		"~" + me.Username + "/h": {me.HomeDir + "/h"},
		"~no-such-user/h":        {"~no-such-user/h"},
		"%(prefix)//work/h":      {"/work/h", "%(prefix)//work/h"},
		"%(prefix)/share/h":      {"/usr/share/h", "%(prefix)/share/h"},
		":(optional)~/h":         {"/my/h", ":(optional)~/h"},
	} {
		assert.Equal(t, want, Readings("/my", value), value)
	}
}
