// Command pad is a step of the build. It makes a Linux program's code and constants end where
// a large page does, since the kernel maps only whole ones. The linker has no option for that.
package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"log"
	"os"
)

func main() {
	for _, path := range os.Args[1:] {
		if err := padFile(path); err != nil {
			log.Fatalf("padding %s: %v", path, err)
		}
	}
}

// padFile leaves a padded program unopened for writing, since it may be running.
func padFile(path string) error {
	program, err := os.ReadFile(path) //nolint:gosec // the Makefile names it
	if err != nil {
		return err
	}
	padded, err := pad(program)
	if err != nil || bytes.Equal(padded, program) {
		return err
	}
	return os.WriteFile(path, padded, 0) //nolint:gosec // it keeps its mode
}

// pad changes only sizes in the table of segments. Each that is read-only takes in the zeros
// which the linker has left between it and the next.
func pad(program []byte) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil || file.Class != elf.ELFCLASS64 {
		return program, err
	}
	var header elf.Header64
	segments := make([]elf.Prog64, len(file.Progs))
	if _, err := binary.Decode(program, file.ByteOrder, &header); err != nil {
		return nil, err
	}
	if _, err := binary.Decode(program[header.Phoff:], file.ByteOrder, segments); err != nil {
		return nil, err
	}
	last := new(elf.Prog64)
	for i, next := range segments {
		if elf.ProgType(next.Type) != elf.PT_LOAD {
			continue
		}
		if size := next.Off - last.Off; last.Filesz > 0 && elf.ProgFlag(last.Flags)&elf.PF_W == 0 && size == next.Vaddr-last.Vaddr {
			if len(bytes.Trim(program[last.Off+last.Filesz:next.Off], "\x00")) > 0 {
				return nil, errors.New("something lies between its segments")
			}
			last.Filesz, last.Memsz = size, size
		}
		last = &segments[i]
	}
	padded := bytes.Clone(program)
	_, err = binary.Encode(padded[header.Phoff:], file.ByteOrder, segments)
	return padded, err
}
