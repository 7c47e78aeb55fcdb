package notify_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/notify"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func TestURLsAndSecretsComeFromAFileOrTheEnvironment(t *testing.T) {
	inEachHost(t, func(t *testing.T, h host) {
		w := kgovtest.New(t)
		own, shared := "whsec_"+strings.Repeat("A", 32), "whsec_"+strings.Repeat("B", 32)
		first, second, third := newReceiver(t), newReceiver(t), newReceiver(t)
		file := filepath.Join(w.Home, "receivers")
		require.NoError(t, os.WriteFile(file, []byte("\ufeff# from Notepad\r\n"+first.url("")+" "+own+"\r\n\r\n  "+second.url("")+" # CI"), 0o600))
		for _, args := range [][]string{{"--notify-file", file}, nil} {
			command := h.command(w)
			command.Args = append(command.Args, args...)
			command.Env = append(command.Env, "KGOV_NOTIFY="+third.url(""), "KGOV_WEBHOOK_SECRET="+shared)
			h.start(t, command)
		}
		ask(w, "bot", "q3")
		signed := first.next()
		require.NoError(t, verify(t, own, signed))
		require.Error(t, verify(t, shared, signed))
		require.NoError(t, verify(t, shared, second.next()))
		require.NoError(t, verify(t, shared, third.next()))
	})
}

func TestBadReceiversAreRefusedAndNotRepeated(t *testing.T) {
	inEachHost(t, func(t *testing.T, h host) {
		w := kgovtest.New(t)
		url := newReceiver(t).url("")
		file := func(folder, name, content string, mode os.FileMode) []string {
			path := filepath.Join(folder, name)
			require.NoError(t, os.WriteFile(path, []byte(content), mode))
			require.NoError(t, os.Chmod(path, mode))
			return []string{"--notify-file", path}
		}
		for complaint, args := range map[string][]string{
			"URL 1 of --notify: that is not a URL":  {"--notify", url + "%zz"},
			"scheme is unknown":                     {"--notify", "teams+" + url},
			"does not end in a topic":               {"--notify", "ntfy+" + url + "/"},
			"that is several URLs":                  {"--notify", url + ",slack+" + url},
			"--notify: that is several URLs":        {"--notify", url + "/a, slack+" + url},
			"1 of --notify: that is several URLs":   {"--notify", url + "/a slack+" + url},
			"has a hidden character":                {"--notify", url + "\u200b"},
			"repeats URL 1":                         {"--notify", url, "--notify", url},
			"was given a URL":                       {"--notify-file", url},
			"chmod 600":                             file(w.Home, "open", url, 0o644),
			"is in the workspace":                   file(w.Root, "inside", url, 0o600),
			"names no receiver":                     file(w.Home, "empty", "# none\n", 0o600),
			"line 2 of --notify-file: the signing":  file(w.Home, "short", "\n"+url+" whsec_"+credential, 0o600),
			"only a webhook takes a signing secret": file(w.Home, "two", "slack+"+url+" "+url, 0o600),
		} {
			command := h.command(w)
			command.Args = append(command.Args, args...)
			output := kgovtest.Capture(t, command)
			assert.Equal(t, 1, output.Code, complaint)
			assert.Contains(t, output.Stderr, complaint)
			assert.NotContains(t, output.Stdout+output.Stderr, credential)
		}
	})
}

// This only reads URLs, so nothing is sent to them.
func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for url, good := range map[string]bool{
		"http://localhost/x": true, "ntfy+http://[::1]/x": true, "slack+https://chat.invalid/x": true,
		"http://chat.invalid/x": false, "slack+http://127.0.0.1.invalid/x": false, "http://localhost@chat.invalid/": false,
	} {
		_, err := notify.Receivers(workspace.Workspace{}, []string{url}, "")
		assert.Equal(t, good, err == nil, url)
	}
}
