package storage

import (
	"bytes"
	"slices"
)

// maxDepth is beyond any real tree, since every branch has two children or more.
const maxDepth = 32

// A cursor is a place among the stored rows of one table.
type cursor struct {
	table *Table
	depth int
	path  [maxDepth]struct {
		page  page
		index int
	}
}

// descend goes to the last row at or before key. Every table starts with a row
// that is before any key.
func (c *cursor) descend(key []byte) row {
	c.depth = 0
	for p := c.table.root; ; p = c.child() {
		after := p.firstAfter(key)
		if after == 0 {
			c.disorder()
		}
		c.push(p, after-1)
		if p.leaf() {
			return c.row()
		}
	}
}

// step goes to the next row, or with -1 to the previous one. If there is none,
// it stays and returns the zero row.
func (c *cursor) step(by int) row {
	for level := c.depth - 1; level >= 0; level-- {
		at := &c.path[level]
		if at.index+by < 0 || at.index+by >= at.page.count() {
			continue
		}
		at.index, c.depth = at.index+by, level+1
		for p := at.page; !p.leaf(); {
			p = c.child()
			if by > 0 {
				c.push(p, 0)
			} else {
				c.push(p, p.count()-1)
			}
		}
		return c.row()
	}
	return row{}
}

func (c *cursor) push(p page, index int) {
	if c.depth == maxDepth {
		Abort("the pages of its %s table form a cycle", c.table.name)
	}
	if c.table.tx.careful {
		c.table.tx.checkWhole(p)
		c.checkEnd(p)
	}
	c.path[c.depth].page, c.path[c.depth].index = p, index
	c.depth++
}

// checkEnd makes sure that the page under the cursor ends before the next one starts.
func (c *cursor) checkEnd(p page) {
	for _, at := range slices.Backward(c.path[:c.depth]) {
		if at.index+1 < at.page.count() {
			if bytes.Compare(p.row(p.count()-1).key, at.page.row(at.index+1).key) >= 0 {
				c.disorder()
			}
			return
		}
	}
}

func (c *cursor) disorder() { Abort("its %s table is out of order", c.table.name) }

// child returns the page under the cursor's branch, which knows its first key.
func (c *cursor) child() page {
	at := c.path[c.depth-1]
	p := c.table.tx.pages.page(at.page.child(at.index))
	if !bytes.Equal(p.row(0).key, at.page.row(at.index).key) {
		c.disorder()
	}
	return p
}

func (c *cursor) row() row {
	at := c.path[c.depth-1]
	r := at.page.row(at.index)
	if len(r.value) < headerSize {
		corrupt()
	}
	return r
}

// checkSiblings vouches for the pages that a deletion here may merge with.
func (c *cursor) checkSiblings() {
	tx := c.table.tx
	for _, at := range c.path[:c.depth-1] {
		for i := max(at.index-1, 0); i < min(at.index+2, at.page.count()); i++ {
			tx.checkWhole(tx.pages.page(at.page.child(i)))
		}
	}
}
