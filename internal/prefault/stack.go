package prefault

func init() { GrowStack() }

// GrowStack gives the calling goroutine at once the stack that a decision needs. Growing it
// step by step, from deep inside the parsers, takes far longer.
func GrowStack() { reserve(-1) }

// reserve has a large frame, which it does not touch unless it is given an index.
//
//go:noinline
func reserve(i int) byte {
	if i < 0 {
		return 0
	}
	var room [48 << 10]byte
	room[i] = 1
	return room[len(room)-1-i]
}
