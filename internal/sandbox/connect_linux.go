package sandbox

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A connector keeps the program from sockets that were made outside, on a kernel whose
// Landlock cannot. No namespace does that: a socket's file works wherever it is shown.
//
// A filter cannot read an address, and one that was checked could be changed before the
// kernel reads it. So the first process makes every connection itself, with a copy of the
// address and of the socket. It lets through only the files that were listened on inside.
//
// A datagram socket can also name an address in each message. Sending those for the program
// would repeat a message whenever a signal restarts its call, so it gets no such socket.
type connector struct {
	// served is set if the network is the machine's.
	served bool

	// latest has each thread's latest connection. Only serve uses it.
	latest map[uint32]*connection

	mutex sync.Mutex
	// inside has the files that were listened on. They stay open, so that no other gets their numbers.
	inside map[fileID]int
	// tidyAt is how many there may be before the removed ones are closed.
	tidyAt int
}

type fileID struct{ device, inode uint64 }

func idOf(fd int) (fileID, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return fileID{uint64(stat.Dev), stat.Ino}, err //nolint:unconvert // its type depends on the processor
}

// A connection is one call of connect.
type connection struct {
	socket  fileID
	address string
	// err is set once done is closed.
	done chan struct{}
	err  error
}

const (
	// maxAddressBytes is the size of struct sockaddr_storage.
	maxAddressBytes = 128
	// maxThreads is how many threads' connections are kept in mind.
	maxThreads = 4096
	// socketTypeBits are those of a socket's type that are not flags.
	socketTypeBits = 0xf
	// openBoundFile is the request SIOCUNIXFILE.
	openBoundFile = unix.SIOCPROTOPRIVATE

	ptraceScope = "/proc/sys/kernel/yama/ptrace_scope"
	noPtrace    = "3"
)

// start passes the calling thread's connections, and those of whatever it starts, to the connector.
func (k *connector) start() error {
	scope, _ := os.ReadFile(ptraceScope)
	if strings.TrimSpace(string(scope)) == noPtrace {
		return unix.EPERM
	}
	filter, err := newFilter()
	if err != nil {
		return err
	}
	notify := verdict(unix.SECCOMP_RET_USER_NOTIF)
	// A raw Unix socket is a datagram socket too.
	ifDatagrams := func(then unix.SockFilter) []unix.SockFilter {
		return []unix.SockFilter{
			load(atFirstArgument), test(unix.BPF_JEQ, unix.AF_UNIX, 0, 5),
			load(atSecondArgument), {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: socketTypeBits},
			test(unix.BPF_JEQ, unix.SOCK_DGRAM, 1, 0), test(unix.BPF_JEQ, unix.SOCK_RAW, 0, 1), then, allow(),
		}
	}
	filter.on([]uint32{unix.SYS_CONNECT, unix.SYS_LISTEN}, notify)
	filter.on([]uint32{unix.SYS_SOCKET}, ifDatagrams(failWith(unix.ESOCKTNOSUPPORT))...)
	filter.on([]uint32{unix.SYS_SOCKETPAIR}, ifDatagrams(notify)...)
	// The newest listener gets the calls. The kernel refuses a second only while the first is
	// open, and the program can end the connector, or this process a moment before itself.
	filter.on([]uint32{unix.SYS_SECCOMP}, load(atSecondArgument),
		test(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1), failWith(unix.EBUSY), allow())
	notices, err := filter.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		return err
	}
	go k.serve(notices)
	return nil
}

func (k *connector) serve(notices int) {
	defer closeFd(notices) // the calls then fail
	for {
		c, err := nextCaller(notices)
		if err != nil {
			return
		}
		switch c.call {
		case unix.SYS_CONNECT:
			k.connect(c)
		case unix.SYS_SOCKETPAIR:
			c.answer(makePair(c))
		case unix.SYS_LISTEN:
			// Whichever socket has that number by now, it is the sandbox's own.
			socket, err := c.file(int32(c.args[0]))
			if err == nil {
				k.admit(socket)
				closeFd(socket)
			}
			c.goOn()
		}
	}
}

// admit lets the program connect to the file that a socket is bound to, if there is one.
func (k *connector) admit(socket int) {
	family, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if family != unix.AF_UNIX {
		return
	}
	file, err := ioctl[byte](socket, openBoundFile, nil)
	if err != nil {
		return
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	id, err := idOf(file)
	_, known := k.inside[id]
	if known || err != nil {
		closeFd(file)
		return
	}
	if len(k.inside) >= k.tidyAt {
		k.tidy()
	}
	k.inside[id] = file
}

func (k *connector) tidy() {
	kept := map[fileID]int{}
	for id, file := range k.inside {
		var stat unix.Stat_t
		if unix.Fstat(file, &stat) == nil && stat.Nlink > 0 {
			kept[id] = file
		} else {
			closeFd(file)
		}
	}
	k.inside, k.tidyAt = kept, 2*len(kept)
}

func (k *connector) isInside(file int) bool {
	if k.served {
		// The kernel names a socket's file only in a network of one's own. But here nobody
		// else uses the folders that can be written.
		var stat unix.Statfs_t
		return unix.Fstatfs(file, &stat) == nil && stat.Flags&unix.ST_RDONLY == 0
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	id, err := idOf(file)
	_, known := k.inside[id]
	return known && err == nil
}

// connect answers in the background, since a connection may have to wait.
func (k *connector) connect(c *caller) {
	socket, err := c.file(int32(c.args[0]))
	if err != nil {
		c.answer(err)
		return
	}
	this, err := readConnection(c, socket)
	if err != nil {
		closeFd(socket)
		c.answer(err)
		return
	}
	// A call that a signal has restarted must get the answer that it missed.
	earlier := k.latest[c.thread]
	again := earlier != nil && earlier.socket == this.socket && earlier.address == this.address
	if again && earlier.stands() {
		closeFd(socket)
		go func() {
			<-earlier.done
			c.answer(earlier.err)
		}()
		return
	}
	if k.latest == nil || len(k.latest) >= maxThreads {
		k.latest = map[uint32]*connection{}
	}
	k.latest[c.thread] = this
	go func() {
		this.err = k.dial(c, socket, this.address)
		closeFd(socket)
		switch {
		case again && this.err == unix.EISCONN:
			this.err = nil
		case again && this.err == unix.EALREADY:
			this.err = unix.EINPROGRESS
		}
		close(this.done)
		c.answer(this.err)
	}()
}

func readConnection(c *caller, socket int) (*connection, error) {
	size := uint32(c.args[2])
	if size > maxAddressBytes {
		return nil, unix.EINVAL
	}
	address := make([]byte, size)
	err := c.read(c.args[1], address)
	if err != nil {
		return nil, err
	}
	if !c.waits() {
		return nil, unix.EINTR
	}
	id, err := idOf(socket)
	return &connection{socket: id, address: string(address), done: make(chan struct{})}, err
}

// stands reports whether a connection is under way, or is a Unix one that was made. To make
// that again would wait for room in the server's queue, and only then fail.
func (c *connection) stands() bool {
	select {
	case <-c.done:
		return c.err == nil && strings.HasPrefix(c.address, unixFamily())
	default:
		return true
	}
}

// unixFamily is how a Unix socket's address starts.
func unixFamily() string { return string(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX)) }

func (k *connector) dial(c *caller, socket int, address string) error {
	name, isUnix := strings.CutPrefix(address, unixFamily())
	path, _, _ := strings.Cut(name, "\x00")
	switch {
	case isUnix && path == "" && k.served:
		return unix.EPERM // abstract sockets belong to the network
	case !isUnix || path == "":
		return unprivileged(func() error { return connectRaw(socket, address) })
	}
	from, path, err := startOf(c, path)
	if err != nil {
		return err
	}
	defer closeFd(from)
	return unprivileged(func() error {
		file := from
		if path != "" {
			file, err = unix.Openat2(from, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
			if err != nil {
				return err
			}
			defer closeFd(file)
		}
		if !k.isInside(file) {
			return unix.ECONNREFUSED // as for a file that a server has left behind, which it may be
		}
		return connectRaw(socket, unixFamily()+pathOf(file)+"\x00")
	})
}

// startOf opens the folder from which a caller's path leads, and returns the rest of the path.
func startOf(c *caller, path string) (folder int, rest string, err error) {
	// That is how programs get round the limit on an address's length.
	rest, byDescriptor := strings.CutPrefix(path, "/proc/self/fd/")
	if !byDescriptor {
		folder, err = unix.Open(c.procFolder()+"/cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
		return folder, path, err
	}
	digits, rest, _ := strings.Cut(rest, "/")
	fd, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return -1, "", unix.ENOENT
	}
	folder, err = c.file(int32(fd))
	return folder, rest, err
}

func connectRaw(socket int, address string) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(unsafe.StringData(address))), uintptr(len(address)))
		if errno == 0 {
			return nil
		}
		if errno != unix.EINTR {
			return errno
		}
	}
}

// makePair gives a caller that wants a pair of datagram sockets one of sequenced packets.
// Those keep messages apart too, and ignore any address.
func makePair(c *caller) error {
	memory, err := c.openMemory()
	if err != nil {
		return err
	}
	defer closeFd(memory)
	kind := uint32(c.args[1])
	pair, err := unix.Socketpair(unix.AF_UNIX, int(kind&^socketTypeBits)|unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, int(int32(c.args[2])))
	if err != nil {
		return err
	}
	defer closeFd(pair[0])
	defer closeFd(pair[1])
	var numbers []byte
	for _, end := range pair {
		given, err := c.give(end, kind&unix.SOCK_CLOEXEC)
		if err != nil {
			return err
		}
		numbers = binary.NativeEndian.AppendUint32(numbers, uint32(given))
	}
	if !c.waits() {
		return unix.EINTR // it may have another use for that place by now
	}
	n, _ := unix.Pwrite(memory, numbers, int64(c.args[3]))
	if n < len(numbers) {
		return unix.EFAULT
	}
	return nil
}
