package powercut

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// A cut is the loss of power after so many steps.
type cut struct {
	*recording
	after int
	// unsynced are the steps that may or may not have reached the disk.
	unsynced []int
}

// noStep stands for no sync being left out.
const noStep = -1

// cutAfter takes the sync at one step as never made.
func (r *recording) cutAfter(after, without int) cut {
	c, synced := cut{recording: r, after: after}, map[node]bool{}
	for i, s := range slices.Backward(r.steps[:after]) {
		switch {
		case s.kind == sync:
			synced[s.node] = synced[s.node] || i != without
		case !synced[s.node]:
			c.unsynced = append(c.unsynced, i)
		}
	}
	slices.Reverse(c.unsynced)
	return c
}

// callEnds yields the places from one step to another at which no system call is half done.
// A cut within a call leaves nothing that one after it cannot.
func (r *recording) callEnds(from, to int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for after := from; after <= to; after++ {
			if (after == len(r.steps) || r.steps[after].call != r.steps[after-1].call) && !yield(after) {
				return
			}
		}
	}
}

// A luck says which unsynced steps reach the disk.
type luck func(s step) bool

// leaves returns what is there when the power comes back.
func (c cut) leaves(survives luck) tree {
	d := newDisk()
	for folder := range c.now.folders {
		d.folders[folder] = map[string]node{}
	}
	unsynced := c.unsynced
	for i, s := range c.steps[:c.after] {
		inDoubt := len(unsynced) > 0 && unsynced[0] == i
		if inDoubt {
			unsynced = unsynced[1:]
		}
		if !inDoubt || survives(s) {
			d.apply(s)
		}
	}
	return d.tree()
}

// extremes yields the luck of nothing, of everything, of names alone, of contents alone, and of the last
// call alone. With each, it adds that of all but one call, for each call.
func (c cut) extremes(each bool) iter.Seq[luck] {
	last := c.steps[c.after-1].call
	all := []luck{
		func(step) bool { return false },
		func(step) bool { return true },
		func(s step) bool { return s.kind == rename },
		func(s step) bool { return s.kind != rename },
		func(s step) bool { return s.call == last },
	}
	for n, i := range c.unsynced {
		if lost := c.steps[i].call; each && (n == 0 || c.steps[c.unsynced[n-1]].call != lost) {
			all = append(all, func(s step) bool { return s.call != lost })
		}
	}
	return slices.Values(all)
}

// randomLuck keeps a share of whole calls, or of single sectors, which tears writes.
func randomLuck(random *rand.Rand) luck {
	share, wholeCalls, calls := random.Float64(), random.IntN(3) == 0, map[int]bool{}
	return func(s step) bool {
		if _, decided := calls[s.call]; !decided || !wholeCalls {
			calls[s.call] = random.Float64() < share
		}
		return calls[s.call]
	}
}
