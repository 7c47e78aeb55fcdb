//go:build !linux && !darwin

package workspace

// folderID returns "": only a hook must notice a move, and hooks do not run here.
func folderID(string) string { return "" }
