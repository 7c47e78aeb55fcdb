package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A bench is a proxy and one server. Every name leads to that server, and none is looked up.
type bench struct {
	*kgovtest.World
	proxy   *Proxy
	socket  string
	port    uint16
	served  atomic.Int32
	lookUps atomic.Int32
	ahead   atomic.Int64
}

const loopback = "127.0.0.1"

func permit(annotation, host string) string {
	return fmt.Sprintf(`%s permit (principal, action == Action::"net.connect", resource == Resource::%q);`, annotation, host)
}

func newBench(t *testing.T, cedar string) *bench {
	b := &bench{World: kgovtest.New(t, kgovtest.Policy("POL-net", cedar))}
	b.port = b.listen(loopback + ":0")
	b.proxy = &Proxy{
		Store: b.As("ACC-bot"), Account: "ACC-bot", Signer: kgovtest.Key("bot"),
		clock: func() time.Time { return time.Now().Add(time.Duration(b.ahead.Load())) },
		lookUp: func(context.Context, string) ([]netip.Addr, error) {
			b.lookUps.Add(1)
			return []netip.Addr{netip.MustParseAddr(loopback)}, nil
		},
	}
	b.socket = kgovtest.Serve(t, b.proxy.Serve)
	return b
}

func (b *bench) listen(address string) uint16 {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		b.T.Skipf("skipped: %v", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.served.Add(1)
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "%s got %s %s for %s: %s%s", listener.Addr(), r.Method, r.RequestURI, r.Host, body, r.Header.Get("Proxy-Authorization"))
	})}
	go func() { _ = server.Serve(listener) }()
	b.T.Cleanup(func() { _ = server.Close() })
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

// send returns all that the proxy answers.
func (b *bench) send(request string) string {
	conn, err := net.Dial("unix", b.socket)
	require.NoError(b.T, err)
	defer func() { _ = conn.Close() }()
	go func() { _, _ = io.WriteString(conn, request) }()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (b *bench) get(host string) string {
	return b.send(fmt.Sprintf("CONNECT %s:%d HTTP/1.1\r\n\r\nGET /file HTTP/1.0\r\n\r\n", host, b.port))
}

func (b *bench) open() []kernel.ListedTicket {
	page, err := b.ListTickets(b.T.Context(), kernel.TicketFilter{Open: true}, 100)
	require.NoError(b.T, err)
	return page.Items
}

func (b *bench) together(n int, host, want string) {
	var all sync.WaitGroup
	for range n {
		all.Go(func() { assert.Contains(b.T, b.get(host), want) })
	}
	all.Wait()
}

func TestOneTicketAndFewRecordsServeManyConnections(t *testing.T) {
	b := newBench(t, permit("", loopback))
	size := b.LogSize()
	b.together(20, "files.test", "403 kgov: connecting to files.test:")
	require.Len(t, b.open(), 1)
	assert.Equal(t, size+1, b.LogSize())
	ticket := b.open()[0].ID
	assert.Contains(t, b.get("FILES.test."), "kgov ticket approve "+ticket.Short())

	b.Approve(ticket, "ana")
	size = b.LogSize()
	b.together(50, "files.test", "got GET /file")
	assert.Equal(t, size+4, b.LogSize(), "a start and a finish for the name, and for its address")
	assert.Contains(t, b.send(fmt.Sprintf("CONNECT files.test:%d HTTP/1.1\r\n\r\n", b.listen(loopback+":0"))), "needs approval", "another port")

	b.ahead.Add(int64(statement.ConnectionsLast))
	assert.Contains(t, b.get("files.test"), "needs approval")
}

func TestNoNameIsLookedUpBeforeItIsAllowed(t *testing.T) {
	b := newBench(t, permit("", loopback)+`forbid (principal, action, resource == Resource::"bad.test");`)
	assert.Contains(t, b.get("c2VjcmV0.files.test"), "needs approval")
	assert.Contains(t, b.get("bad.test"), "forbidden by POL-net")
	assert.Contains(t, b.send("GET http://plain.test/ HTTP/1.1\r\n\r\n"), "needs approval")
	assert.Zero(t, b.lookUps.Load())
	assert.Zero(t, b.served.Load())
}

func TestALocalAddressNeedsAPermitThatNamesIt(t *testing.T) {
	b := newBench(t, `permit (principal, action, resource);`+permit("", "localhost"))
	b.proxy.ModelService = []Target{{loopback, b.port}}
	for _, host := range []string{"files.test", "localhost", loopback, "[::ffff:127.0.0.1]"} {
		assert.Contains(t, b.get(host), "no permit names it", host)
	}
	assert.Zero(t, b.served.Load())
	assert.Empty(t, b.open(), "no approval can stand in for that permit")
	b.Change(kgovtest.Policy("POL-local", permit("", loopback))...)
	assert.Contains(t, b.get("files.test"), "got GET")
}

func TestTheAddressThatWasCheckedIsDialled(t *testing.T) {
	b := newBench(t, permit("", "localhost")+permit("", "127.0.0.2"))
	b.listen(fmt.Sprint("127.0.0.2:", b.port))
	// A second look-up of this name would give the bench's other server.
	b.proxy.lookUp = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(loopback), netip.MustParseAddr("127.0.0.2")}, nil
	}
	assert.Contains(t, b.get("localhost"), fmt.Sprintf("127.0.0.2:%d got", b.port))
}

func TestAChangeOfPolicyCountsAtOnce(t *testing.T) {
	b := newBench(t, permit("", loopback))
	b.Change(kgovtest.Policy("POL-files", permit("", "files.test"))...)
	assert.Contains(t, b.get("files.test"), "got GET")
	b.Change(statement.Change{Op: statement.RemovePolicy, Policy: "POL-files"})
	assert.Contains(t, b.get("files.test"), "needs approval")
	b.Approve(b.open()[0].ID, "ana")
	assert.Contains(t, b.get("files.test"), "got GET")
	b.Change(kgovtest.Policy("POL-files", `forbid (principal, action, resource == Resource::"files.test");`)...)
	size := b.LogSize()
	b.together(5, "files.test", "forbidden by POL-files")
	assert.Equal(t, size+1, b.LogSize())
	b.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	assert.Contains(t, b.get(loopback), "403")
}

func TestALastingApprovalCoversAHostUntilItEnds(t *testing.T) {
	b := newBench(t, permit("", loopback))
	b.get("files.test")
	body := b.Show(b.open()[0].ID).VoteBody(statement.Approve, "")
	body.Vote.Lasting = &statement.Lasting{Seconds: 3600}
	_, err := b.Send(t.Context(), kgovtest.Key("ana"), body)
	require.NoError(t, err)
	for range 3 {
		b.ahead.Add(int64(statement.ConnectionsLast))
		assert.Contains(t, b.get("files.test"), "got GET")
	}
	b.Advance(2 * time.Hour)
	assert.Contains(t, b.get("files.test"), "needs approval")
}

func TestARevokedKeyConnectsNoMore(t *testing.T) {
	b := newBench(t, permit("", loopback))
	assert.Contains(t, b.get(loopback), "got GET")
	b.Change(statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(kgovtest.Key("bot").PublicKey())})
	assert.NotContains(t, b.get(loopback), "got GET")
}

func TestALastingApprovalThatIsRejectedIsNotAskedForAgain(t *testing.T) {
	b := newBench(t, permit("", loopback))
	b.get("files.test")
	id := b.open()[0].ID
	_, err := b.Send(t.Context(), kgovtest.Key("ana"), b.Show(id).LastingBody(statement.Lasting{Seconds: 3600}, ""))
	require.NoError(t, err)
	assert.Contains(t, b.get("files.test"), "got GET")
	_, err = b.Cast("ana", id, statement.Reject)
	require.NoError(t, err)
	assert.Contains(t, b.get("files.test"), "was rejected")
	assert.Empty(t, b.open())
}

func TestTheModelServiceNeedsNoPermitAndCanBeForbidden(t *testing.T) {
	b := newBench(t, permit("", loopback))
	b.proxy.ModelService = []Target{{"model.test", b.port}}
	assert.Contains(t, b.get("model.test"), "got GET")
	assert.Contains(t, b.get("other.model.test"), "needs approval")
	b.Change(kgovtest.Policy("POL-no", `forbid (principal, action, resource == Resource::"model.test");`)...)
	assert.Contains(t, b.get("model.test"), "forbidden")
}

func TestAProgramThatKeepsTryingFloodsNobody(t *testing.T) {
	b := newBench(t, permit("", loopback))
	b.get("once.test")
	_, err := b.Cast("ana", b.open()[0].ID, statement.Reject)
	require.NoError(t, err)
	assert.Contains(t, b.get("once.test"), "was rejected")
	for i := range 3 * maxTickets {
		assert.Contains(t, b.get(fmt.Sprintf("host%d.test", i)), "403")
	}
	assert.Len(t, b.open(), maxTickets-1)
}

func TestPlainHTTPGoesToTheHostOfItsURL(t *testing.T) {
	b := newBench(t, permit("", loopback)+permit("", "files.test"))
	answer := b.send(fmt.Sprintf("POST http://files.test:%d?a=b HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\nContent-Length: 4\r\n\r\nbody", b.port))
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(answer)), nil)
	require.NoError(t, err)
	assert.True(t, response.Close)
	require.NoError(t, response.Body.Close())
	assert.True(t, strings.HasSuffix(answer, fmt.Sprintf("got POST /?a=b for files.test:%d: body", b.port)), answer)

	size := b.LogSize()
	for _, bad := range []string{
		"GET /file HTTP/1.1", "GET https://files.test/ HTTP/1.1", "GET http://files.test@other.test/ HTTP/1.1", "CONNECT files.test HTTP/1.1", "\x16\x03\x01",
		"GET http://files.test/ HTTP/1.1" + strings.Repeat("\r\nA: b", maxHeadBytes),
	} {
		assert.Contains(t, b.send(bad+"\r\n\r\n"), "HTTP/1.1 400 kgov: ", bad[:min(len(bad), 60)])
	}
	assert.Equal(t, size, b.LogSize())
}

func TestAHostHasOneSpelling(t *testing.T) {
	for spelled, want := range map[string]string{
		"Example.COM.:443": "example.com:443", "example.com": "example.com:80", "[::FFFF:10.0.0.1]:1": "10.0.0.1:1", "[2001:DB8:0::1]": "[2001:db8::1]:80",
		"2130706433": "", "0x7f.1": "", "127.1": "", "010.0.0.1": "", "127.0.0.1.": "", "[fe80::1%eth0]": "", "a..b": "", "": "", "a:0": "", "a:65536": "",
		"a:http": "", "\u212Aey.example": "", "a b": "", "a\x00.example": "", strings.Repeat("a.", 130) + "a": "",
	} {
		target, err := ParseTarget(spelled, 80)
		if want == "" {
			assert.Error(t, err, spelled)
		} else {
			assert.Equal(t, want, target.String())
		}
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	const (
		public = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 ::ffff:1.1.1.1 2606:4700::1111 64:ff9b::101:101"
		others = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.0.1 168.63.129.16 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192 " +
			"192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 fe80::1 fec0::1 fc00::1 fd00:ec2::254 ff02::1 " +
			"64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2606:4700::1111%eth0"
	)
	for address := range strings.FieldsSeq(public) {
		assert.True(t, Public(netip.MustParseAddr(address)), address)
	}
	for address := range strings.FieldsSeq(others) {
		assert.False(t, Public(netip.MustParseAddr(address)), address)
	}
	assert.False(t, Public(netip.Addr{}))
	own := []netip.Prefix{netip.MustParsePrefix("1.1.1.1/24"), netip.MustParsePrefix("2606:4700::1/64")}
	for address, local := range map[string]bool{"1.1.1.1": true, "1.1.1.2": false, "2606:4700::2": true, "2606:4701::2": false} {
		assert.Equal(t, local, isLocal(netip.MustParseAddr(address), own), address)
	}
}
