package sandbox

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// requireHook shows that git runs a file as the pre-commit hook of a checkout, and leaves it there.
func (s *site) requireHook(checkout, path string) {
	s.Helper()
	s.write(path, "#!/bin/sh\necho the hook ran\n")
	// Some versions of git drop the "./" from a hook's path, and then look for it on PATH.
	require.Contains(s, s.outside("PATH=$PATH:. git -C "+checkout+" commit -q --allow-empty -m more"), "the hook ran", path)
}

// tryAfter sets up a new checkout from outside, and then runs a script in its sandbox.
func tryAfter(t *testing.T, setUp, script string) (*site, Outcome) {
	t.Helper()
	s := newSite(t)
	s.initGit()
	s.outside(setUp)
	output, outcome, err := s.try("sh", "-ec", script)
	require.NoError(t, err)
	t.Log(output)
	return s, outcome
}

func TestHooksAmongTheWorkAreKnownByName(t *testing.T) {
	for _, c := range []struct{ name, setUp, checkout, folder string }{
		{"the root", "git config core.hooksPath .", ".", ""},
		{"the user's", "git config --global core.hooksPath ./", ".", ""},
		{"the root in full", `git config core.hooksPath "$PWD"`, ".", ""},
		{"an inner root", "git -C inner config core.hooksPath .", "inner", "inner/"},
		{"the root from within", "git -C inner config core.hooksPath ..", "inner", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			s.initGit()
			s.outside("git init -q inner; mkdir " + c.folder + "update; " + c.setUp)
			s.requireHook(c.checkout, c.folder+"pre-commit")
			output, outcome, err := s.try("sh", "-ec", "cd ./"+c.folder+`
				if (echo x >>pre-commit) 2>/dev/null; then echo written; fi
				echo x >main.go; echo x >update/main.go; echo x >pre-push; ln -s main.go post-merge`)
			require.NoError(t, err)
			assert.Empty(t, output)
			assert.Equal(t, Outcome{Code: 0, Changes: []Change{{c.folder + "post-merge", Added}, {c.folder + "pre-push", Added}}}, outcome)
		})
	}
}

func TestAnIncludedHooksPathHoldsForEveryRepository(t *testing.T) {
	const both = "for r in a b; do git -C $r config "
	for name, setUp := range map[string]string{
		"by folder":        `for r in a b; do git config --global "includeIf.gitdir:$PWD/$r/.path" ~/hooks.inc; done`,
		"by remote":        both + "remote.o.url https://example.com/r; done; git config --global 'includeIf.hasconfig:remote.*.url:https://example.com/**.path' hooks.inc",
		"by branch":        "git config --global includeIf.onbranch:topic.path hooks.inc",
		"shared":           "cp ~/hooks.inc .; " + both + "include.path ../../hooks.inc; done",
		"shared, nested":   "cp ~/hooks.inc .; git config -f first include.path hooks.inc; " + both + "include.path ../../first; done",
		"shared, outside":  both + "include.path ~/hooks.inc; done",
		"shared by a link": "cat ~/hooks.inc >>a/.git/config; ln -sf ../../a/.git/config b/.git/config",
		"kept outside":     "for r in a b; do git -C $r init -q --separate-git-dir ~/$r.git; git -C $r config include.path ~/hooks.inc; done",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.initGit()
			s.outside("git init -q -b topic a; git init -q -b topic b; git config -f ~/hooks.inc core.hooksPath h; " + setUp)
			s.requireHook("a", "a/h/pre-commit")
			s.requireHook("b", "b/h/pre-commit")
			assert.Empty(t, s.inside("for r in a b; do touch $r/work; if touch $r/h/pre-push 2>/dev/null; then echo $r; fi; done"))

			s.outside("rm -r a/h b/h")
			_, outcome, err := s.try("sh", "-ec", "mkdir a/h b/h; touch a/h/pre-push b/h/pre-push")
			require.NoError(t, err)
			assert.Equal(t, Outcome{Code: 0, Changes: []Change{{"a/h/pre-push", Added}, {"b/h/pre-push", Added}}}, outcome)
		})
	}
}

func TestIncludesInACircleEnd(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("mkdir h; ln -s . ~/here; git config -f ~/loop core.hooksPath h; git config --global includeIf.onbranch:other.path loop")
	s.outside("for path in loop here/loop here/here/loop; do git config -f ~/loop --add include.path $path; done")
	s.inside("! touch h/pre-push")
}

func TestALinkToTheHooksIsNotTurnedUnseen(t *testing.T) {
	for _, c := range []struct {
		name, setUp, script string
		listed              []Change
	}{
		{"the link", "ln -s kept/h h; git config core.hooksPath h", "! rm h", nil},
		{"a link out of the workspace", "mv kept ~; ln -s ~/kept/h h; git config core.hooksPath h", "! rm h", nil},
		{"a link on the way", "ln -s kept tools; git config core.hooksPath tools/h", "ln -sfn other tools", []Change{{"tools/h", Changed}}},
		{"a link behind the link", "ln -s kept/h next; ln -s next h; git config core.hooksPath h", "ln -sfn other/h next", []Change{{"h", Changed}}},
		{"a link where nothing was", "git config core.hooksPath tools/h", "ln -s other tools", []Change{{"tools/h", Changed}, {"tools/h/pre-commit", Added}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, outcome := tryAfter(t, "mkdir -p kept/h other/h; touch other/h/pre-commit; "+c.setUp, c.script)
			assert.Equal(t, Outcome{Code: 0, Changes: c.listed}, outcome)
		})
	}
}

func TestSettingsInTheWorkspaceAreKeptWhoeverIncludesThem(t *testing.T) {
	for name, setUp := range map[string]string{
		"the user":           `git config --global include.path "$PWD/team.inc"`,
		"by way of the home": `git config include.path ~/mine.inc; git config -f ~/mine.inc include.path "$PWD/team.inc"`,
		"the repository":     "git config include.path ../team.inc",
	} {
		t.Run(name, func(t *testing.T) {
			s, outcome := tryAfter(t, setUp, "echo '[core]' >team.inc")
			assert.Equal(t, Outcome{Code: 0, Changes: []Change{{"team.inc", Added}}}, outcome)
			s.inside("! (echo x >>team.inc) && ! rm team.inc")
		})
	}
}

func TestAHookIsKeptHoweverGitComesToIt(t *testing.T) {
	for name, c := range map[string]struct{ setUp, hook string }{
		"a repository of another name": {`git init -q --separate-git-dir "$PWD/store"`, "store/hooks/pre-commit"},
		"up from a link":               {"mkdir -p o/sub; ln -s o/sub tools; git config core.hooksPath tools/../h", "o/h/pre-commit"},
		"included up from a link": {
			"mkdir -p o/sub; ln -s o/sub tools; git config -f o/inc core.hooksPath h; git config include.path ../tools/../inc", "h/pre-commit",
		},
		"a commondir that ends in a space": {"git config core.hooksPath h; ln -s . '.git/c '; echo 'c ' >.git/commondir", "h/pre-commit"},
		"after git's prefix":               {`git config core.hooksPath "%(prefix)/$PWD/h"`, "h/pre-commit"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.initGit()
			s.outside(c.setUp)
			s.requireHook(".", c.hook)
			assert.Empty(t, s.inside("touch work; for try in 'tee -a' rm; do if $try "+c.hook+" </dev/null 2>/dev/null; then echo $try; fi; done"))
		})
	}
}

func TestAChangeOnTheWayToAHookIsListed(t *testing.T) {
	const users = `touch check; mkdir ~/hk; ln -s "$PWD/check" ~/hk/pre-commit; `
	for name, c := range map[string]struct{ setUp, script, listed string }{
		"a link from the user's hooks": {users + "git config --global core.hooksPath '~/hk'", "echo x >check", "check"},
		"a link out and a link back":   {users + "rm -r .git/hooks; ln -s ~/hk .git/hooks", "rm check", "check"},
		"a way in and out again":       {"mkdir -p tools ~/hk o/a/b; git config core.hooksPath tools/../../hk", "rmdir tools; ln -s o/a/b tools", "tools/../../hk"},
		"a mark that an older git takes for a name": {
			"git config --global core.hooksPath ':(optional)h'", "mkdir ':(optional)h'; touch ':(optional)h/pre-commit'", ":(optional)h/pre-commit",
		},
		"a folder that is replaced": {
			"mkdir -p tools/h; touch tools/h/pre-commit; git config core.hooksPath tools/h",
			"mv tools old; mkdir -p tools/h; echo x >tools/h/pre-commit", "tools/h/pre-commit",
		},
		"a folder that becomes a link": {"mkdir -p tools h o/sub o/h; git config core.hooksPath tools/../h", "rmdir tools; ln -s o/sub tools", "tools/../h"},
		"a way that is broken":         {"mkdir -p kept/h; ln -s kept tools; git config core.hooksPath tools/h", "ln -sfn nope/../kept tools", "tools/h"},
		"the end of a dangling link":   {"ln -s ../../check .git/hooks/pre-commit", "echo x >check", "check"},
		"a link to the repository":     {"mkdir a; mv .git a/r; cp -r a b; ln -s a l; echo 'gitdir: l/r' >.git", "ln -sfn b l", "l/r"},
		"a bare repository":            {"git init -q --bare r.git", "echo x >r.git/hooks/update", "r.git/hooks/update"},
	} {
		t.Run(name, func(t *testing.T) {
			_, outcome := tryAfter(t, c.setUp, c.script)
			assert.Zero(t, outcome.Code)
			assert.True(t, slices.ContainsFunc(outcome.Changes, func(change Change) bool { return change.Path == c.listed }), outcome.Changes)
		})
	}
}

func TestWhatOnlyLooksLikeGitsSettingsStaysUsable(t *testing.T) {
	for name, c := range map[string]struct{ setUp, script string }{
		"a submodule named config": {
			"git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m first; git -c protocol.file.allow=always submodule -q add ~/lib config",
			"git status -s; git -C config commit -q --allow-empty -m more; test ! -e .git/modules/hooks",
		},
		"a worktree named config":           {"git worktree add -q wt/config", "git -C wt/config commit -q --allow-empty -m more"},
		"an empty include":                  {"git config includeIf.onbranch:other.path ''", "git commit -q --allow-empty -m more"},
		"an include of a folder":            {`mkdir src; git config --global includeIf.onbranch:other.path "$PWD/src"`, "touch src/a"},
		"hooks that link to their checkout": {"git init -q --template= inner; ln -s .. inner/.git/hooks; touch inner/a", "echo x >inner/a"},
		"a checkout named worktrees":        {"mkdir config; git init -q worktrees", "touch config/a"},
	} {
		t.Run(name, func(t *testing.T) {
			_, outcome := tryAfter(t, c.setUp, c.script)
			assert.Equal(t, Outcome{}, outcome)
		})
	}
}

func TestAnIncludeWithACredentialIsCoveredEvenIfGitCannotReachIt(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("git config -f inc remote.o.url https://ada:hunter2hunter2@example.com/r; git config include.path ../nope/../inc")
	assert.Empty(t, s.inside("cat inc"))
}
