package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNothingIsCommittedPastAFilterThatIsOutOfSight(t *testing.T) {
	const (
		crypt   = ` filter.crypt.clean "openssl enc -base64 -aes-256-cbc -k '` + secret + `'"`
		program = `printf '#!/bin/sh\nrev\n' > ~/crypt; chmod +x ~/crypt; `
	)
	for name, setUp := range map[string]string{
		"with a password":    "git config" + crypt + `; git config filter.crypt.required false; git config diff.crypt.textconv "/usr/bin/gpg --passphrase ` + secret + ` -d"`,
		"with a login":       "git config filter.crypt.clean 'sed s,x,https://" + secret + "@a.test,'",
		"included":           "git config -f .git/more" + crypt + "; git config include.path more",
		"included outside":   "git config -f ~/more" + crypt + "; git config include.path ~/more",
		"included by branch": "git config -f ~/more" + crypt + "; git config --global 'includeIf.onbranch:**.path' ~/more",
		"the user's":         "git config --global filter.crypt.clean 'sed s/" + secret + "/x/'",
		"the user's choice":  "git config --global" + crypt + "; mkdir -p ~/.config/git; mv .gitattributes ~/.config/git/attributes",
		"required":           "git config --global filter.crypt.clean not-installed-here; git config --global filter.crypt.required true",
		"by a builtin":       "git config --global filter.crypt.clean 'set -e; rev'",
		"off elsewhere":      "git config --global" + crypt + "; git config -f ~/more filter.crypt.clean cat; git config --global includeIf.gitdir:/public/.path ~/more",
		"its program":        program + "git config filter.crypt.clean ~/crypt",
		"a worktree's":       program + "git config extensions.worktreeConfig true; git config --worktree filter.crypt.clean ~/crypt",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.initGit()
			s.write(".gitattributes", "*.vault filter=crypt\n*.txt filter=upper\n")
			s.outside(setUp + "; git config filter.upper.clean 'tr a-z A-Z'")
			assert.NotContains(t, s.inside("git config -l"), secret)
			assert.Equal(t, "PLAIN\n", s.inside("echo plain | tee a.txt >a.vault; ! git add a.vault 2>/dev/null && git add a.txt && rm a.txt && git checkout -q a.txt && cat a.txt"))
		})
	}
}

func TestAFilterThatDoesNothingOutsideIsNoObstacle(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.write(".gitattributes", "a filter=off\nb filter=absent\n")
	s.outside("git config --global filter.off.clean rev; git config filter.off.clean ''; git config filter.absent.clean not-installed-here")
	assert.Equal(t, "plain\nplain\n", s.inside("echo plain | tee a >b; git add a b 2>/dev/null && git show :a :b"))
}

func TestAMergeDriverOfTheUsersRunsOrLeavesAConflictWithBothSides(t *testing.T) {
	for driver, want := range map[string]string{"true": "mine\n", "touch %A": "conflict\nmine\nmore\n"} {
		s := newSite(t)
		s.initGit()
		s.write(".gitattributes", "host merge=ours\n")
		s.outside("git config --global merge.ours.driver '" + driver + `'; printf 'base\n\n\n\nend\n' > host; git add .; git commit -qm base
			git checkout -qb other; echo more >> host; git commit -qam other; git checkout -q -; sed -i s/base/mine/ host; git commit -qam mine`)
		assert.Equal(t, want, s.inside("git merge other >/dev/null 2>&1 || echo conflict; grep -e mine -e more host"), driver)
	}
}

func TestARepositorysFiltersHoldOnlyInItAndItsWorktrees(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.write(".gitattributes", "*.vault filter=crypt\n")
	s.outside(`git add .; git commit -qm attributes; git config -f ~/more filter.crypt.clean rev; git config include.path ~/more
		git init -q 'in[n]er'; git -C 'in[n]er' config include.path ~/more; git clone -q . plain; git clone -q . off; git -C off config filter.crypt.clean ''`)
	assert.Equal(t, "plain\noff\n", s.inside(`git worktree add -q tree; cp .gitattributes in?n?er
		for r in . tree in?n?er plain off; do echo text > $r/a.vault; if git -C $r add a.vault 2>/dev/null; then echo $r; fi; done`))
}
