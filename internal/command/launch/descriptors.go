package launch

import (
	"os"
	"runtime"
	"strconv"
)

// playBack returns a command's descriptors from 3 on: a pipe that gives each content,
// and nil, which is closed, for every other that this process has open.
func playBack(contents map[int][]byte) (files []*os.File, err error) {
	highest := 2
	var open []os.DirEntry
	if runtime.GOOS != "windows" { // where nothing is inherited
		open, _ = os.ReadDir("/dev/fd")
	}
	for _, entry := range open {
		n, _ := strconv.Atoi(entry.Name())
		highest = max(highest, n)
	}
	for n := range contents {
		highest = max(highest, n)
	}
	files = make([]*os.File, highest-2)
	for n, content := range contents {
		reader, writer, err := os.Pipe()
		if err != nil {
			return files, err
		}
		files[n-3] = reader
		go func() {
			_, _ = writer.Write(content) // a command need not read it all
			_ = writer.Close()
		}()
	}
	return files, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // nil is harmless
	}
}
