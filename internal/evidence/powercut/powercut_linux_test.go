package powercut

import (
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// An examiner opens each disk once for each set of promises.
type examiner struct {
	*story
	seed     maphash.Seed
	disks    map[uint64]bool
	verdicts map[examined]error
}

type examined struct {
	disk uint64
	promises
}

// examine counts disks as the same if they differ only in scratch files and empty folders.
func (e *examiner) examine(c cut, survives luck) error {
	files, sum := c.leaves(survives), new(maphash.Hash)
	sum.SetSeed(e.seed)
	for _, path := range files.paths() {
		if files[path] != nil && !scratch.MatchString(path) {
			_, _ = fmt.Fprintln(sum, path, len(files[path]))
			_, _ = sum.Write(files[path])
		}
	}
	key := examined{sum.Sum64(), e.promisesAt(c.after)}
	verdict, known := e.verdicts[key]
	if !known {
		verdict = e.check(files, key.promises)
		e.disks[key.disk], e.verdicts[key] = true, verdict
	}
	return verdict
}

func (e *examiner) requireSound(c cut, survives luck) {
	require.NoError(e.t, e.examine(c, survives), "a cut after step %d, during %s", c.after, e.during(c.after-1).name)
}

// cutEverywhere tries the extremes after each system call, and then chance until it has seen enough disks.
func (e *examiner) cutEverywhere(random *rand.Rand, thorough bool, disks int) {
	var cuts []cut
	for after := range e.callEnds(e.begins+1, len(e.steps)) {
		c := e.cutAfter(after, noStep)
		cuts = append(cuts, c)
		for survives := range c.extremes(thorough) {
			e.requireSound(c, survives)
		}
	}
	for tries := 0; len(e.disks) < disks && tries < 20*disks; tries++ {
		e.requireSound(cuts[random.IntN(len(cuts))], randomLuck(random))
	}
}

// missed returns a promise that is broken if the sync at a step is left out, or nil if there
// is none. The next sync of the same thing makes up for it.
func (e *examiner) missed(at int) error {
	end := len(e.steps)
	if next := slices.IndexFunc(e.steps[at+1:], func(s step) bool { return s.kind == sync && s.node == e.steps[at].node }); next >= 0 {
		end = at + 1 + next
	}
	for _, each := range []bool{false, true} {
		for _, after := range slices.Backward(slices.Collect(e.callEnds(at+1, end))) {
			c := e.cutAfter(after, at)
			for survives := range c.extremes(each) {
				if err := e.examine(c, survives); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// excuse says why no promise needs a sync, or is empty if one should.
func (s *story) excuse(at int) string {
	about := s.steps[at].about
	switch {
	case about == "fdatasync of .kgov.tmp", about == "fdatasync of store.db.migrating":
		return "bbolt syncs the first pages of a draft"
	case s.growsAt(at - 1):
		return "bbolt syncs after it grows the file"
	case s.growsAt(s.pastSeal(at + 1)):
		return "the next commit grows the file, and so syncs before it writes"
	case !strings.HasPrefix(about, "fsync of the folder"):
		return ""
	}
	for _, later := range s.steps[at+1 : s.during(at).answered] {
		if later.kind == sync && later.node == s.steps[at].node {
			return "the same folder is synced again before the answer"
		}
	}
	return ""
}

func (s *story) growsAt(at int) bool {
	return at+1 < len(s.steps) && s.steps[at].kind == resize && s.steps[at+1].about == "fsync of "+storeName
}

// pastSeal skips the one sector that follows a commit.
func (s *story) pastSeal(at int) int {
	if at < len(s.steps) && s.steps[at].kind == writeSector {
		return at + 1
	}
	return at
}

func TestPowerCuts(t *testing.T) {
	soak := os.Getenv("KGOV_SOAK") == "1"
	seed, _ := strconv.ParseUint(os.Getenv("KGOV_SEED"), 10, 64)
	disks, syncs := 0, map[string]int{}
	for name, tell := range stories {
		t.Run(name, func(t *testing.T) {
			e := &examiner{tell(t), maphash.MakeSeed(), map[uint64]bool{}, map[examined]error{}}
			perCommand := 40
			if soak {
				perCommand = 520
			}
			e.cutEverywhere(rand.New(rand.NewPCG(seed, 0)), soak, perCommand*len(e.commands))
			disks += len(e.disks)
			t.Logf("%d commands, %d system calls, %d disks", len(e.commands), len(slices.Collect(e.callEnds(e.begins+1, len(e.steps)))), len(e.disks))

			for at := e.begins; at < len(e.steps); at++ {
				if e.steps[at].kind != sync {
					continue
				}
				outcome := "missed when it is left out"
				if e.missed(at) == nil {
					outcome = "needless: " + e.excuse(at)
					assert.NotEmpty(t, e.excuse(at), "nothing misses the %s during %s", e.steps[at].about, e.during(at).name)
					t.Logf("%s: the %s is %s", e.during(at).name, e.steps[at].about, outcome)
				}
				syncs[outcome]++
			}
		})
	}
	t.Logf("%d distinct disks", disks)
	for _, outcome := range slices.Sorted(maps.Keys(syncs)) {
		t.Logf("%d syncs are %s", syncs[outcome], outcome)
	}
	require.True(t, !soak || disks >= 10_000)
}
