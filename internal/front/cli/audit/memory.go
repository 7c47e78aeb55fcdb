package audit

// A replay's heap may reach replayMemory before it is collected, and three bytes more for
// each that is live beyond ordinaryLive.
const (
	replayMemory = 116 << 20
	ordinaryLive = 104 << 20
)

// replayHeap goes by a target and not by growth, since a replay makes much garbage and keeps
// little. But a huge change set is live all at once, and against a target that it has outgrown
// the collector would never rest. So the target stays ahead of what is live.
func replayHeap(live int64) int64 { return replayMemory + 3*max(0, live-ordinaryLive) }
