package sandbox

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A verb says what a message asks or reports. The comments give its arguments.
type verb string

// The steps of a plan.
const (
	doSealDescriptors verb = "seal descriptors"
	doForbidNesting   verb = "forbid nested user namespaces"
	doRoot            verb = "make a root"
	doProc            verb = "mount processes" // path
	doTerminals       verb = "mount terminals" // path
	doScratch         verb = "mount scratch"   // path
	doDevice          verb = "show device"     // path
	doShow            verb = "show"            // path
	doHome            verb = "mount home"      // path, source
	doWorkspace       verb = "mount workspace" // path
	doCache           verb = "mount cache"     // path, the folder for its changes
	doLink            verb = "link"            // path, target
	doWrite           verb = "write"           // path, content, mode
	doEnter           verb = "enter the root"
	doListen          verb = "listen"
	doCover           verb = "cover"          // path, inode, what with
	doFreeze          verb = "make read-only" // path, inode
	doPin             verb = "pin"            // path, inode
	doServeHolds      verb = "serve holds"    // files: the listener, the record
	doStartHeld       verb = "start held"     // files: a hold's record
	doTerminal        verb = "open a terminal"
	doDropPrivileges  verb = "drop privileges"
	doFilterCalls     verb = "filter system calls"
	doFenceSockets    verb = "fence off sockets"
	doScopeSockets    verb = "fence off abstract sockets"
	doConnectForIt    verb = "take over connecting" // whether the network is the machine's
	doRun             verb = "run"                  // folder, the streams, the number of words, words, variables
	doSignal          verb = "signal"
)

// What another kgov asks of a live sandbox.
const (
	doHold      verb = "hold"
	doKeep      verb = "keep" // from here on, the holder sends doRelease unless it is killed
	doRelease   verb = "release"
	doCoverMore verb = "cover more" // for each: a verb, path, inode, what with
	doStop      verb = "stop"       // why
)

// What the first process reports.
const (
	saidListening verb = "listening" // files: the broker's listener, the proxy's
	saidTerminal  verb = "terminal"  // files: its master
	saidStarting  verb = "starting"  // files: its /proc
	saidStarted   verb = "started"
	saidFailed    verb = "failed" // the step, its path, the error's text, its number
	saidStopped   verb = "stopped"
	saidEnded     verb = "ended" // the code, why it was stopped
	saidHeld      verb = "held"
	saidDone      verb = "done"
	saidBusy      verb = "busy" // who writes what
)

// A message passes between kgov and a sandbox's first process.
type message struct {
	verb  verb
	args  []string
	files []*os.File
}

func say(v verb, args ...string) message { return message{verb: v, args: args} }

func (m message) with(files ...*os.File) message {
	m.files = files
	return m
}

func (m message) arg(i int) string {
	if i < len(m.args) {
		return m.args[i]
	}
	return ""
}

func (m message) number(i int) int {
	n, _ := strconv.Atoi(m.arg(i))
	return n
}

// maxFiles is the most that one message carries.
const maxFiles = 3

// pack joins strings, each after its length. JSON would spoil a name that is not UTF-8.
func pack(b []byte, fields ...string) []byte {
	for _, field := range fields {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return b
}

// unpack undoes pack, and returns nothing if the text is cut short.
func unpack(text string) (fields []string) {
	for text != "" {
		size, n := binary.Uvarint([]byte(text[:min(len(text), binary.MaxVarintLen64)]))
		if n <= 0 || size > uint64(len(text)-n) {
			return nil
		}
		fields, text = append(fields, text[n:n+int(size)]), text[n+int(size):]
	}
	return fields
}

// A channel carries messages. One goroutine at a time may send.
type channel struct{ *net.UnixConn }

// channelOn takes over a connected socket.
func channelOn(socket *os.File) (channel, error) {
	defer closeAll(socket)
	conn, err := net.FileConn(socket)
	if err != nil {
		return channel{}, err
	}
	return channel{conn.(*net.UnixConn)}, nil
}

func (c channel) send(m message) error {
	packet := pack(pack(make([]byte, 4, 256), string(m.verb)), m.args...)
	binary.BigEndian.PutUint32(packet, uint32(len(packet)-4))
	var rights []byte
	if len(m.files) > 0 {
		var fds []int
		for _, file := range m.files {
			fds = append(fds, descriptor(file))
		}
		rights = unix.UnixRights(fds...)
	}
	n, _, err := c.WriteMsgUnix(packet, rights, nil)
	runtime.KeepAlive(m.files)
	if err == nil && n < len(packet) {
		_, err = c.Write(packet[n:])
	}
	return err
}

func (c channel) receive() (m message, err error) {
	header, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsSize, _, _, err := c.ReadMsgUnix(header, rights)
	if err == nil {
		_, err = io.ReadFull(c, header[n:])
	}
	if err != nil {
		return m, err
	}
	controls, _ := unix.ParseSocketControlMessage(rights[:rightsSize])
	for _, control := range controls {
		fds, _ := unix.ParseUnixRights(&control)
		for _, fd := range fds {
			m.files = append(m.files, os.NewFile(uintptr(fd), "received"))
		}
	}
	body := make([]byte, binary.BigEndian.Uint32(header))
	_, err = io.ReadFull(c, body)
	fields := unpack(string(body))
	if err != nil || len(fields) == 0 {
		closeAll(m.files...)
		return message{}, errors.Join(io.ErrUnexpectedEOF, err)
	}
	m.verb, m.args = verb(fields[0]), fields[1:]
	return m, nil
}

// descriptor is File.Fd, but never turns the file to blocking mode.
func descriptor(file syscall.Conn) int {
	fd := -1
	raw, err := file.SyscallConn()
	if err == nil {
		_ = raw.Control(func(open uintptr) { fd = int(open) })
	}
	return fd
}

// closeAll closes what has nothing to flush.
func closeAll[C io.Closer](all ...C) {
	for _, c := range all {
		_ = c.Close()
	}
}

func closeFd(fd int) { _ = unix.Close(fd) }

// pathOf names an open file, however long its own path is or wherever it has moved.
func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
