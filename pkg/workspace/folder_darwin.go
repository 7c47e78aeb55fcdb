package workspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID returns what a folder keeps when it is renamed, or "".
func folderID(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d-%d.%09d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
