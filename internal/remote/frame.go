package remote

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A frame is one byte for the length of its name, four for that of its body, the name
// and the body. A connection carries one call at a time: a frame with the method's name,
// any notes in either direction, and the answer.
const headerBytes = 5

// The names of the frames that hold an answer. After a refusal the server hangs up.
const (
	answerFrame  = "answer"
	refusalFrame = "refusal"
)

// MaxNote bounds the body of a note to a server.
const MaxNote = 64 << 10

// A Note is what one end tells the other while a call is under way.
type Note struct {
	Name string
	Body []byte
}

// A wire is a connection that carries frames. One goroutine reads, and any may write.
type wire struct {
	net.Conn
	reader  *bufio.Reader
	writing sync.Mutex
}

func newWire(conn net.Conn) *wire { return &wire{Conn: conn, reader: bufio.NewReader(conn)} }

func (w *wire) send(name string, body []byte) error {
	header := binary.BigEndian.AppendUint32([]byte{byte(len(name))}, uint32(len(body)))
	w.writing.Lock()
	defer w.writing.Unlock()
	_, err := (&net.Buffers{append(header, name...), body}).WriteTo(w.Conn)
	return err
}

func (w *wire) readHeader() (name string, size int64, err error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(w.reader, header[:]); err != nil {
		return "", 0, err
	}
	spelled := make([]byte, header[0])
	_, err = io.ReadFull(w.reader, spelled)
	return string(spelled), int64(binary.BigEndian.Uint32(header[1:])), err
}

// readBody takes memory only as the bytes arrive.
func (w *wire) readBody(size int64) ([]byte, error) {
	var body bytes.Buffer
	_, err := io.CopyN(&body, w.reader, size)
	return body.Bytes(), err
}

func checkSize(name string, size int64, limit int) error {
	if size > int64(limit) {
		return fault.New(statement.ErrMalformed, "send less at a time", "%s is given %d bytes; the limit is %d", name, size, limit)
	}
	return nil
}
