package reach

import (
	"bytes"
	"crypto/sha1"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// environment keeps programs away from the settings of whoever runs the tests.
func environment(t testing.TB) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Ann", "GIT_AUTHOR_EMAIL=ann@a.test", "GIT_COMMITTER_NAME=Ann", "GIT_COMMITTER_EMAIL=ann@a.test",
	}
}

func run(t testing.TB, dir, line string) string {
	kgovtest.Need(t, "git")
	cmd := exec.Command(kgovtest.Need(t, "sh"), "-ec", line)
	cmd.Dir, cmd.Env = dir, environment(t)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", line, output)
	return strings.TrimSpace(string(output))
}

func checkout(t testing.TB) string {
	root := scratch(t)
	run(t, root, "git init -q -b main; git init -q --bare ../remote.git; git remote add origin ../remote.git; git add a.txt b.txt sub; git commit -qm one; git push -qu origin main")
	return root
}

func states(t testing.TB, root, line string) map[string]string {
	list, err := GitState(t.Context(), workspace.Workspace{Root: root}, analyse(t, command(root, "sh", "-c", line)), nil, []byte("key"), filetree.Patterns{".env"})
	require.NoError(t, err)
	byName := map[string]string{}
	for _, state := range list {
		byName[state.Name] = string(state.Text)
	}
	return byName
}

var narrowGit = [][2]string{
	{"git tag -a v1 -m one; git push origin main v1; git fetch -q; git push", ""},
	{"git -C sub log --oneline -3; git rev-parse HEAD; git describe --always; git branch --show-current", ""},
	{"git commit --allow-empty -F a.txt", "a.txt"},
	{"git status -s; git diff; git add README.md; git commit -m two", "."},
	{"git commit --allow-empty -am two; git push", "."},
}

func TestGitReach(t *testing.T) {
	root := checkout(t)
	for _, c := range append(narrowGit, [2]string{`git commit -S -m "$TOKEN"; git push git@a.test:x.git`, ""}) {
		result := analyse(t, command(root, "sh", "-c", c[0]))
		assert.Empty(t, result.Why, c[0])
		assert.Equal(t, c[1], strings.Join(bound(result), " "), c[0])
		assert.False(t, result.Git.IsZero())
	}
	for _, line := range []string{
		"git commit", "git tag -a v1", "git frob", "git -c core.sshCommand=x push", "git --git-dir=x push", "git push --receive-pack=x", "git push sub", "git push ext::x",
		"git push file://$PWD/sub", `git push "$TOKEN"`, "GIT_SSH=x git push", "git stash", "git pull", "git diff --ext-diff", "cp a.txt sub/HEAD; git -C sub push", "git push origin @{1}:x",
		"git add .; git status", "git add sub; git commit -m x", "git commit -am x; git diff", "while :; do git add -A; done", "git -c tag.gpgSign=true tag v1",
		"cp a.txt ../remote.git/hooks/pre-receive; git push",
	} {
		assert.Equal(t, statement.ReachWorkspace, analyse(t, command(root, "sh", "-c", line)).Reach, line)
	}
}

func TestRepositoriesThatWiden(t *testing.T) {
	for _, change := range []string{
		"touch .git/hooks/pre-push", "git config core.fsmonitor x", "git config include.path ../a.txt", "git config filter.x.clean x", "git config credential.helper '!x'",
		`printf '[user] name = x\n' >> .git/config`, `printf '[core]\npager = x\n' > .git/config.worktree`, "git remote set-url origin sub", "git config branch.main.pushRemote sub",
		"mkdir -p .git/remotes; touch .git/remotes/x", "echo x > .git/objects/info/alternates", "touch .gitmodules", "git init -q --bare other; echo ../other > .git/commondir",
		"git init -q --bare sub", "mv .git real; ln -s real .git", "mv .git ../moved; echo gitdir: ../moved > .git", "git update-index --split-index", "mkdir .git/reftable",
		"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),m", "rm -rf .git/hooks; ln -s ../jobs .git/hooks", "rm .git/config; mkfifo .git/config",
		"git rev-parse HEAD > .git/MERGE_AUTOSTASH", "echo $(git rev-parse HEAD) MERGE_AUTOSTASH > .git/packed-refs", "echo x > .git/MERGE_RR",
		`printf '[remote "sub"]\nurl = https://a.test\n' > .git/config.worktree; git config remote.pushDefault sub`,
		`printf '[remote]\npushDefault = %s/"ws"/sub\n' "${PWD%/*}" >> .git/config`, "git config receive.denyCurrentBranch updateInstead",
	} {
		root := checkout(t)
		run(t, root, change)
		const line = "cd sub; git commit -m x; git push"
		assert.Equal(t, statement.ReachWorkspace, analyse(t, command(root, "sh", "-c", line)).Reach, change)
		assert.GreaterOrEqual(t, len(states(t, root, line)), 4, change)
	}
}

func TestWhatMakesGitStale(t *testing.T) {
	root := checkout(t)
	for _, step := range []struct {
		line, change string
		stale        bool
	}{
		{"git push", "echo edit > a.txt; git add a.txt; git pack-refs --all; git update-ref refs/remotes/origin/x HEAD", false},
		{"git push origin origin/x:prod", "git commit -qm two; git update-ref refs/remotes/origin/x HEAD; git reset -q --soft HEAD~", true},
		{"git push --force-with-lease", "git update-ref -d refs/remotes/origin/x", true},
		{"git push origin logs/x:prod", "git rev-parse HEAD > .git/logs/x", true},
		{"git merge", "git update-ref refs/remotes/origin/y HEAD", true},
		{"git rebase", "git update-ref -d refs/remotes/origin/y", true},
		{"git rebase --continue; git switch main; git push origin HEAD", "git update-ref -d refs/remotes/origin/main; git update-ref refs/remotes/origin/HEAD HEAD", false},
		{"git switch next/2", "git update-ref refs/remotes/origin/next/2 HEAD", true},
		{"git rebase --onto origin/y main", "git update-ref refs/remotes/origin/y HEAD", true},
		{"git restore -s origin/y a.txt", "git update-ref -d refs/remotes/origin/y", true},
		{"git reset --hard main@{1}", "git reflog delete main@{1}", true},
		{"git reset --hard @{1}", "git reflog delete main@{0}", true},
		{"git rebase -x true", "git update-ref refs/remotes/origin/z HEAD", true},
		{"git merge --strategy ort", "git update-ref -d refs/remotes/origin/z", true},
		{"git checkout -", "git checkout -q --detach; git checkout -q main", true},
		{"git stash", "for n in 1 2 3; do echo $n > b.txt; git stash -q; done", true},
		{"git stash drop 1", "git stash drop -q 1", true},
		{"git commit -m x", "touch -t 200001010000 b.txt; git status; git write-tree; git update-index --index-version 4", false},
		{"git commit -m x", "git add README.md", true},
		{"git push", "git commit -qm two", true},
		{"git push", "git checkout -qb topic", true},
		{"git push", "git remote set-url origin https://a.test/x", true},
		{"git push", "echo true > .git/hooks/pre-push", true},
	} {
		before := states(t, root, step.line)
		run(t, root, step.change)
		assert.Equal(t, step.stale, !assert.ObjectsAreEqual(before, states(t, root, step.line)), step.change)
	}
	assert.Equal(t, []string{".git/hooks/pre-push"}, analyse(t, command(root, "git", "push")).LoadsFirst)
	assert.Equal(t, strings.ReplaceAll(run(t, root, "git ls-files -s"), " 0\t", " ")+"\n", states(t, root, "git commit -m x")["git staged entries"])
}

func TestConfigIsMasked(t *testing.T) {
	root := checkout(t)
	run(t, root, `git remote set-url origin 'https://ann:hush@a.test/x?key=hush'; git config http.extraHeader 'X-Key: hush'
		git config url.https://hush@a.test/.insteadOf x; git config credential.helper '!echo password=hush'; echo '# hush' >> .git/config
		git config filter.crypt.clean 'openssl enc -k hush7'`)
	config := states(t, root, "git push")["git config"]
	assert.Contains(t, config, "remote.origin.url = https://***@a.test/x")
	assert.NotContains(t, config, "hush")
	assert.Regexp(t, "keyed digest [0-9a-f]{32}\n$", config)
}

func TestLinkedWorktree(t *testing.T) {
	main := checkout(t)
	run(t, main, "git worktree add -q ../topic")
	root := filepath.Join(filepath.Dir(main), "topic")
	assert.Empty(t, analyse(t, command(root, "git", "push", "origin", "topic")).Why)
	branch, commit := Head(root)
	assert.Equal(t, "topic "+run(t, root, "git rev-parse HEAD"), branch+" "+commit)

	run(t, main, "echo 'echo checked' > .git/hooks/pre-push")
	assert.Contains(t, states(t, root, "make")["git hooks"], "echo checked")
	assert.Empty(t, states(t, root, "true"))
	assert.NotContains(t, states(t, main, "make"), GitRefs)

	// A folder that only claims to be a worktree is shown nothing of the repository.
	write(t, root, "../claim/.git", "gitdir: "+main+"/.git\n")
	for name, text := range states(t, filepath.Join(filepath.Dir(main), "claim"), "git push") {
		assert.Contains(t, text, "is not shown", name)
	}
}

func TestCachedTreeMustMatchTheEntries(t *testing.T) {
	root := checkout(t)
	index, err := os.ReadFile(filepath.Join(root, ".git", "index"))
	require.NoError(t, err)
	entries, err := parseIndex(index, sha1.New)
	require.NoError(t, err)
	_, err = parseIndex(bytes.Replace(index, entries[0].id, entries[1].id, 1), sha1.New)
	assert.ErrorIs(t, err, errIndex)
}

func FuzzIndex(f *testing.F) {
	root := checkout(f)
	for _, version := range []string{"2", "4"} {
		run(f, root, "git update-index --index-version "+version)
		index, err := os.ReadFile(filepath.Join(root, ".git", "index"))
		require.NoError(f, err)
		f.Add(index)
	}
	f.Fuzz(func(t *testing.T, index []byte) {
		entries, _ := parseIndex(index, sha1.New)
		require.LessOrEqual(t, len(entries), len(index)/60)
	})
}

func TestGitsSettingsOutsideAreTrustedUnlessTheyLeadIn(t *testing.T) {
	root, home := checkout(t), t.TempDir()
	write(t, root, ".hooks/pre-push", "#!/bin/sh\n")
	write(t, home, "work.inc", "[core]\nhooksPath = .hooks\n")
	require.NoError(t, os.Symlink(root, home+"/project"))
	push := command(root, "git", "push")
	push.Env["HOME"], push.Home = home, filepath.Dir(home)
	for config, leadsIn := range map[string]bool{
		"[core]\nhooksPath = ~/hooks\neditor = code --wait\nexcludesFile = ~/.ignore\nsshCommand = ssh -i ~/.ssh/work\n[safe]\ndirectory = " + root: false,
		"[alias]\nship = !./deploy.sh\n[credential]\nhelper = !/usr/bin/gh auth git-credential\n[url \"git@a.test:\"]\ninsteadOf = https://a.test/": false,
		"[credential]\nhelper = !$HOME/bin/token get 2>/dev/null\n[filter \"lfs\"]\nclean = git-lfs clean -- %f":                                    false,
		"[core]\npager = perl /usr/share/diff-highlight | bat -p\n[diff \"x\"]\ntextconv = python3 ~/bin/show.py":                                   false,

		"[core]\nhooksPath = /var/tmp/hooks":                true,
		"[credential]\nhelper = !npx token":                 true,
		"[credential]\nhelper = !/usr/bin/make -s token":    true,
		"[filter \"x\"]\nclean = env A=1 uv run strip":      true,
		"[filter \"x\"]\nclean = prettier":                  true,
		"[filter \"x\"]\nclean = python3 -u -m strip":       true,
		"[core]\nsshCommand = node -r setup ~/bin/ssh.js":   true,
		"[Core] hooksPath = \".hooks\" # mine":              true,
		"[credential]\nhelper = !sh a.txt":                  true,
		"[core]\nsshCommand = ssh -Fa.txt":                  true,
		"[credential]\nhelper = !$PWD/token.sh":             true,
		"[credential]\nhelper = !$HOME/project/token.sh":    true,
		"[filter \"x\"]\nclean = /usr/bin/python3 -m strip": true,
		"[trailer \"x\"]\ncmd = ./sign-off":                 true,
		"[includeIf\t\"gitdir:~/\"]\npath = work.inc":       true,
		"[core]\nhooksPath = :(optional)~/project/.hooks":   true,
		"[include]\npath = %(prefix)/" + root + "/a.txt":    true,
		"[core]\nhooksPath = :(optional)/opt/hooks":         true,
		"[core]\nhooksPath = not-there-yet":                 true,
		"[core]\nhooksPath = ~/project/.hooks":              true,
		"[includeIf \"gitdir:~/\"]\npath = work.inc":        true,
		"[include]\npath = " + root + "/a.txt":              true,
		"[core]\nfsmonitor = .git/hooks/query-watchman":     true,
		"[credential]\nhelper = \"!sh ./token.sh\"":         true,
	} {
		write(t, home, ".gitconfig", config)
		assert.Equal(t, leadsIn, analyse(t, push).Reach == statement.ReachWorkspace, config)
	}

	write(t, home, ".gitconfig", "[core]\nhooksPath = .hooks\n")
	result := analyse(t, push)
	assert.Equal(t, []string{".hooks/pre-push"}, result.LoadsFirst)
	assert.Contains(t, result.Effects, statement.EffectRunsCode)

	require.NoError(t, os.Remove(home+"/.gitconfig"))
	require.NoError(t, os.Symlink(root+"/a.txt", home+"/.gitconfig"))
	assert.Equal(t, statement.ReachWorkspace, analyse(t, push).Reach, "as in a repository of dotfiles")
}
