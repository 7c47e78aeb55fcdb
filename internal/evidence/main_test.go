package evidence

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// scale picks a figure for the quick run or for the soak.
func scale(quick, soak int) int {
	if os.Getenv("KGOV_SOAK") == "1" {
		return soak
	}
	return quick
}

func seeded(stream int) *rand.Rand {
	seed, _ := strconv.ParseUint(os.Getenv("KGOV_SEED"), 10, 64)
	return rand.New(rand.NewPCG(seed, uint64(stream)))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
