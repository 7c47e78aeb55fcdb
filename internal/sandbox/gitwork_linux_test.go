package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGitAddsNoCoverThatHasMovedOrIsInAnInnerRepository(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("mkdir api inner; echo x > api/m.c; git add api; git commit -qm api; git init -q inner; echo " + secret + " | tee api/.env inner/.env")
	assert.Equal(t, "pkg/.env/a.py\n", s.inside("mkdir -p pkg/.env; echo a > pkg/.env/a.py; git add pkg; git ls-files pkg; git rm -qrf pkg"))
	assert.Equal(t, "api2/m.c\n", s.inside("git mv api api2; git add -A api2; git ls-files api2; cd inner; git add -A; git ls-files"))
}

func TestPruningInsideLeavesAWorktreeThatItCannotSee(t *testing.T) {
	s := newSite(t)
	s.initGit()
	const list = "find .git/worktrees .bare/worktrees | sort"
	s.outside("git commit -qm first --allow-empty; git worktree add -q ../elsewhere; cd .git/worktrees/elsewhere; for n in $(seq 40); do echo work > state$n; done")
	s.outside("git clone -q --bare . .bare; git -C .bare worktree add -q ../../beside; git -C .bare remote set-url origin https://me:" + secret + "@example.com/x")
	before := s.outside(list)
	s.inside("git worktree prune && git gc -q && git -C .bare worktree prune")
	assert.Equal(t, before, s.outside(list))
	assert.Equal(t, "https://example.com/x\n", s.inside("git -C .bare remote get-url origin"))
}

func TestAnEmptyTrackedFileNeedsNoCoverAndNewCodeIsNotReadAsEmpty(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("mkdir credentials; : > .env.example; echo a > credentials/a.c; git add .; git commit -qm first; echo b > credentials/b.c")
	assert.Empty(t, s.inside("git status --porcelain"))
	assert.Contains(t, s.inside("! cat credentials/b.c 2>&1"), "Permission denied")
}

func TestOnlyAMarkOutsideQuotesIsAComment(t *testing.T) {
	for config, has := range map[string]bool{
		`[branch "fix/#12"]` + "\n" + `merge = "refs/heads/a\"#;"`: false, "[core] # why": true, "a = \"open\n; b": true, `a = b\\" ; c`: false,
	} {
		assert.Equal(t, has, commentsIn([]byte(config)) != "", config)
	}
}
