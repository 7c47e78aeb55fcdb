package hook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/toolcall"
)

// patchedFiles lists the files of an apply_patch text. Clients forgive spaces around a
// header, so a line of context that looks like one counts too.
func patchedFiles(patch string) (files []toolcall.File, _ error) {
	for line := range strings.Lines(patch) {
		header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !isHeader {
			continue
		}
		verb, name, _ := strings.Cut(header, ":")
		file := toolcall.File{Path: strings.TrimSpace(name), Removed: verb == "Delete File"}
		switch verb {
		case "Begin Patch", "End Patch", "End of File":
			continue
		case "Add File", "Update File", "Delete File":
		case "Move to":
			if len(files) > 0 { // what was written to is also removed
				files = append(files, toolcall.File{Path: files[len(files)-1].Path, Removed: true})
			}
		default:
			if strings.HasPrefix(line, " ") && (verb == header || !strings.HasSuffix(verb, " File")) { // the file's own text
				continue
			}
			return nil, fmt.Errorf("its patch has the header %.40q, which is not known", verb)
		}
		if file.Path == "" {
			return nil, fmt.Errorf("its patch has a header %q with no path", verb)
		}
		files = append(files, file)
	}
	if len(files) == 0 {
		return nil, errors.New("its patch names no file")
	}
	return files, nil
}
