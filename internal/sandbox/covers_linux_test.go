package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/gitconfig"
)

func TestALostCoverStopsTheSandbox(t *testing.T) {
	for _, c := range []struct{ outside, lost string }{
		{"echo new >draft; mv draft a/.env", "a/.env"},
		{"mv a/.env a/old", "a/.env"},
		{"rm a/.env", "a/.env"},
		{"git config user.name Other", ".git/config"},
		{"mv .git/hooks .git/old", ".git/hooks"},
	} {
		t.Run(c.outside, func(t *testing.T) {
			s := newSite(t)
			s.initGit()
			s.write("a/.env", secret)
			agent := s.session()
			agent.do("touch .envrc a/other; mv a/other a/.env.new; mv a b; mv b a")
			s.outside("echo more >>a/.env; touch a/x; rm a/x")
			require.Empty(t, agent.do("cat a/.env"), "neither of those loses it")
			s.outside(c.outside)
			outcome, err := agent.Wait()
			require.ErrorIs(t, err, ErrCoverLost)
			assert.ErrorContains(t, err, s.root+"/"+c.lost)
			assert.Contains(t, outcome.Changes, Change{".envrc", Added})
		})
	}
}

func TestChangesToWhatRunsByItselfAreListed(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside(`mkdir -p .vscode .claude .husky; echo a >.vscode/tasks.json; echo a >.vscode/launch.json; echo a >.mcp.json; echo a >check.sh
		ln -s ../../check.sh .git/hooks/pre-commit`)
	_, outcome, err := s.try("sh", "-ec", `
		echo ../evil >.git/commondir; mkdir -p deep/er; echo x >deep/er/.envrc; echo x >.claude/settings.local.json
		touch -r .vscode/tasks.json /tmp/time; echo b >.vscode/tasks.json; touch -r /tmp/time .vscode/tasks.json
		rm .mcp.json; echo b >check.sh; echo x >main.go; echo x >.git/refs/heads/config
		mkdir -p new/.git/hooks bare/refs; touch new/.git/config new/.git/hooks/post-checkout bare/HEAD bare/config
		mkdir hidden; touch hidden/.envrc; chmod 100 hidden; kill -9 $$`)
	require.NoError(t, err)
	assert.Equal(t, Outcome{Code: 128 + 9, Changes: []Change{
		{".claude/settings.local.json", Added}, {".git/commondir", Added}, {".git/hooks/pre-commit", Changed}, {".mcp.json", Removed},
		{".vscode/tasks.json", Changed}, {"bare/config", Added}, {"check.sh", Changed}, {"deep/er/.envrc", Added}, {"hidden", Unreadable},
		{"new/.git/config", Added}, {"new/.git/hooks/post-checkout", Added},
	}}, outcome)
}

func TestAnEmptyHooksPathFreezesNothing(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("git init -q inner; git config core.hooksPath ''; git config --global core.hooksPath ''")
	assert.Equal(t, "written\n", s.inside("touch inner/a .git/a && echo written"))
}

func TestKillingTheFirstProcessHidesNoChange(t *testing.T) {
	_, outcome, err := newSite(t).try("sh", "-c", "touch .envrc; kill -ABRT 1; sleep 600")
	require.ErrorContains(t, err, "was killed")
	assert.Equal(t, []Change{{".envrc", Added}}, outcome.Changes)
}

func TestWhatIsNoSecretIsNotCovered(t *testing.T) {
	s := newSite(t)
	s.initGit()
	public := map[string]string{
		".env.example": "A=\n", "pkg/credentials/a.go": "package a\n",
		".venv/certifi/cacert.pem": certificate, "CA.PEM": certificate, "node_modules/a/credentials/index.js": "code\n", "py/.env/pyvenv.cfg": "home\n", "py/.env/lib/a.py": "code\n",
	}
	for path, content := range public {
		s.write(path, content)
	}
	s.outside("git add .env.example pkg; git commit -qm public; git branch credentials")
	for _, path := range []string{"pkg/credentials/local.json", "node_modules/a/credentials/.env", "py/.env/key.pem"} {
		s.write(path, secret)
	}
	for path, content := range public {
		assert.Equal(t, content, s.inside("cat "+path))
	}
	assert.Empty(t, s.inside("git diff credentials; ! grep -rs "+secret+" ."))
}

func TestTheIndexSparesOnlyFoldersThatAreUnchanged(t *testing.T) {
	s := newSite(t)
	s.outside("mkdir -p a/b c; touch c/.env")
	time.Sleep(settleTime)
	found := func() (paths []string, saved int) {
		search, err := newSearch(s.root, "", s.spec.Private)
		require.NoError(t, err)
		saved = len(search.listings)
		finds, err := search.run(t.Context())
		require.NoError(t, err)
		require.NoError(t, search.save())
		for _, f := range finds {
			paths = append(paths, f.path)
		}
		return paths, saved
	}
	found()
	s.outside("touch -r a/b ../time; touch a/b/.env; touch -r ../time a/b")
	paths, saved := found()
	assert.Equal(t, 4, saved)
	assert.ElementsMatch(t, []string{"a/b/.env", "c/.env"}, paths)

	s.outside("for f in ~/.local/state/kgov/sandbox/index/*; do sed -i s/.env/.vne/ $f; done")
	paths, saved = found()
	assert.Zero(t, saved, "a damaged index is not believed")
	assert.ElementsMatch(t, []string{"a/b/.env", "c/.env"}, paths)
}

func TestOneSandboxCannotHideAFileFromTheNextOnesSearch(t *testing.T) {
	s := newSite(t)
	s.write("a/secrets/.env", secret)
	for i := range 200 {
		require.NoError(t, os.MkdirAll(fmt.Sprintf("%s/b/%d", s.root, i), 0o755))
	}
	mover := s.session()
	mover.do(playing("shuttle", "a/secrets", "b/secrets") + " &")
	for range 20 {
		output, _, err := s.try("sh", "-c", "for i in $(seq 20); do cat a/secrets/.env b/secrets/.env; done")
		if err != nil {
			require.ErrorIs(t, err, errMoved)
		}
		require.NotContains(t, output, secret)
	}
}

func TestGitsConfigIsReadAsGitReadsIt(t *testing.T) {
	s := newSite(t)
	s.initGit()
	config := "\uFEFF# note\n[User]name = \" A \\\"B\\\" #\" C  ; note\r\n\tflag\n[remote \"A ]\\\\\"]\n url=one\\\ntwo\\n\n[a.b]\nc =\n"
	var ours strings.Builder
	for _, setting := range gitconfig.Parse(config) {
		ours.WriteString(setting.Key() + "=" + setting.Value + "\n")
	}
	s.write("written", config)
	s.write("copied", gitconfig.Format(gitconfig.Parse(config)))
	assert.Equal(t, strings.Replace(s.outside("git config -lf written"), "flag", "flag=true", 1), ours.String())
	assert.Equal(t, s.outside("git config -lf copied"), ours.String())
}

func TestRootsSecretsAreThoseThatNotAllCanRead(t *testing.T) {
	s := newSite(t)
	s.outside("mkdir private; touch passwd shadow private/key; chmod 644 passwd; chmod 640 shadow; chmod 700 private")
	assert.Equal(t, []string{s.root + "/private", s.root + "/shadow"}, notForAll(s.root))
}
