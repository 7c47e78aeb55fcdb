package sandbox

import (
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
			assert.Equal(t, Outcome{0, []Change{{c.folder + "post-merge", Added}, {c.folder + "pre-push", Added}}}, outcome)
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
			assert.Equal(t, Outcome{0, []Change{{"a/h/pre-push", Added}, {"b/h/pre-push", Added}}}, outcome)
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
			s := newSite(t)
			s.initGit()
			s.outside("mkdir -p kept/h other/h; touch other/h/pre-commit; " + c.setUp)
			_, outcome, err := s.try("sh", "-c", c.script)
			require.NoError(t, err)
			assert.Equal(t, Outcome{0, c.listed}, outcome)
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
			s := newSite(t)
			s.initGit()
			s.outside(setUp)
			_, outcome, err := s.try("sh", "-c", "echo '[core]' >team.inc")
			require.NoError(t, err)
			assert.Equal(t, Outcome{0, []Change{{"team.inc", Added}}}, outcome)
			s.inside("! (echo x >>team.inc) && ! rm team.inc")
		})
	}
}
