package audit

import "github.com/zqk-governance/kgov/internal/front/cli/collector"

// A replay may fill replayMemory before it collects, and three bytes more for each that
// is live beyond ordinaryLive.
const (
	replayMemory = 144 << 20
	ordinaryLive = 104 << 20
)

// replayPace goes by a target and not by growth, since a replay makes much garbage and keeps
// little. But a huge change set is live all at once, and against a target that it has outgrown
// the collector would never rest. So the target stays ahead of what is live.
func replayPace(live int64) collector.Pace {
	return collector.Pace{Percent: 600, Limit: replayMemory + 3*max(0, live-ordinaryLive)}
}
