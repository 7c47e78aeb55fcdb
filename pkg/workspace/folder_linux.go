package workspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID returns what a folder keeps when it is renamed, or "". A new folder can get a
// removed one's inode, so the time of birth is needed. A device's number does not outlast a restart.
func folderID(path string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
