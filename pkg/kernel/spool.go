package kernel

import (
	"bufio"
	"encoding/binary"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
)

// A spool keeps values in a temporary file, each after its length. Its zero value is empty.
type spool struct {
	file *os.File
	// named is set where an open file cannot be removed. Elsewhere it goes with the process, however that ends.
	named  bool
	writer *bufio.Writer
	size   int64
	buffer []byte
}

const lengthBytes = 4

func spoolFailure(err error) error {
	return fault.WithHint(fault.Wrap(err, "keeping the report's rows in a temporary file"), "set TMPDIR to a folder with room for about the size of the report")
}

// put returns the offset by which get finds the value, after a flush.
func (s *spool) put(value any) (offset int64, err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "kgov-report-")
		if err != nil {
			return 0, spoolFailure(err)
		}
		s.named, s.writer = os.Remove(s.file.Name()) != nil, bufio.NewWriterSize(s.file, batchBytes)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	offset = s.size
	s.buffer = append(binary.BigEndian.AppendUint32(s.buffer[:0], uint32(len(encoded))), encoded...)
	s.size += int64(len(s.buffer))
	_, err = s.writer.Write(s.buffer)
	return offset, spoolFailure(err)
}

func (s *spool) flush() error {
	if s.file == nil {
		return nil
	}
	return spoolFailure(s.writer.Flush())
}

func (s *spool) get(offset int64, value any) error {
	var prefix [lengthBytes]byte
	if _, err := s.file.ReadAt(prefix[:], offset); err != nil {
		return spoolFailure(err)
	}
	length := int(binary.BigEndian.Uint32(prefix[:]))
	s.buffer = slices.Grow(s.buffer[:0], length)[:length]
	if _, err := s.file.ReadAt(s.buffer, offset+lengthBytes); err != nil {
		return spoolFailure(err)
	}
	return json.Unmarshal(s.buffer, value)
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.named {
		err = fault.Combine(err, os.Remove(s.file.Name()))
	}
	*s = spool{}
	return err
}
