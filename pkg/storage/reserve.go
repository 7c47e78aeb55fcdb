package storage

import "os"

// bbolt grows its file without writing to the new part. The first write to each page there makes the
// file system find it a block, and the commit's sync then waits for that bookkeeping too. So
// the commit that enters a stretch of new pages fills the rest of it, and later ones only overwrite.
const stretchBytes = 256 << 10

// reserveAhead writes zeros past the pages in use, given the commits before and after a write.
func reserveAhead(file *os.File, before, after *meta) error {
	was, used := int64(before.usedBytes()), int64(after.usedBytes())
	// Large commits would pass through the stretch at once.
	if was/stretchBytes == used/stretchBytes || used-was > stretchBytes/8 {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	end := min(used-used%stretchBytes+stretchBytes, info.Size())
	_, err = file.WriteAt(make([]byte, max(end-used, 0)), used)
	return err
}
