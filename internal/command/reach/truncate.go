package reach

// This file finds `sort f > f`: the shell empties the file first, so its content is lost unread.

// truncating is what an analysis keeps for that.
type truncating struct {
	// readCount counts the reads of files, and lastRead has its value after each file's last.
	readCount int
	lastRead  map[string]int
	// truncations are those of the statements that are being followed, and lastTruncations
	// those of the one that has just ended.
	truncations, lastTruncations []truncation
}

// A truncation is a file that is emptied to take a statement's output.
type truncation struct {
	dir    string
	target word
	by     *record
	// began is readCount as the statement's redirections began.
	began int
}

func (a *analysis) noteRead(p place) {
	a.readCount++
	a.lastRead[p.real] = a.readCount
}

func (a *analysis) truncate(dir string, target word, began int) {
	a.truncations = append(a.truncations, truncation{dir, target, a.current, began})
}

// endTruncations is for a statement's end, given how many there were at its start.
func (a *analysis) endTruncations(earlier int) {
	a.truncations, a.lastTruncations = a.truncations[:earlier:earlier], a.truncations[earlier:]
	for _, t := range a.lastTruncations {
		a.checkTruncation(t, t.began)
	}
}

// checkTruncation notes a loss if the file has been read since some count.
func (a *analysis) checkTruncation(t truncation, since int) {
	if a.readCount == since {
		return
	}
	outer := a.current
	a.current = t.by
	p, found := a.guessOrLocate(t.dir, t.target)
	if found && a.lastRead[p.real] > since {
		a.empty(t.dir, t.target)
	}
	a.current = outer
}

func tee(c *call) {
	if c.marks["-a"] || c.marks["--append"] {
		return
	}
	for _, target := range c.operands {
		c.truncate(c.scope.dir, target, c.readCount)
	}
}
