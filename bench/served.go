package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A daemon is a server on loopback: kgov's, or a peer's.
type daemon struct {
	*site
	address string
	process *exec.Cmd
}

// startDaemon returns once the server answers at the path health. Its log goes to a file.
func (s *site) startDaemon(program, health string, args func(address string) []string) (*daemon, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := &daemon{site: s, address: free.Addr().String()}
	log, err := os.CreateTemp(s.home, "log-")
	if err := errors.Join(err, free.Close()); err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	d.process = exec.CommandContext(s.ctx, program, args(d.address)...)
	d.process.Dir, d.process.Stderr, d.process.Env = s.root, log, []string{"HOME=" + s.scratch, "XDG_STATE_HOME=" + os.Getenv("XDG_STATE_HOME")}
	if err := d.process.Start(); err != nil {
		return nil, err
	}
	if err := d.await(health, ""); err != nil {
		d.stop()
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%w: %.400s", err, said)
	}
	return d, nil
}

// serve starts `kgov serve`, with a rate that no row reaches.
func (s *site) serve() (*daemon, error) {
	return s.startDaemon(s.kgov, "/healthz", func(address string) []string { return []string{"serve", "--listen", address, "--rate", "1000000"} })
}

func (d *daemon) stop() {
	_ = d.process.Process.Kill()
	_ = d.process.Wait()
}

func (d *daemon) url() string { return "http://" + d.address }

// await returns once a page is served, and has some text.
func (d *daemon) await(path, want string) error {
	for began := time.Now(); time.Since(began) < 2*time.Minute && d.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		response, err := http.Get(d.url() + path)
		if err != nil {
			continue
		}
		page, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK && strings.Contains(string(page), want) {
			return nil
		}
	}
	return fmt.Errorf("%s never answered with %q", path, want)
}

// client has its own connections and its own login.
func (d *daemon) client(signer ssh.Signer) *kernel.Client {
	place := workspace.Workspace{Server: d.url(), DB: d.file("link")}
	return kernel.NewClient(overhttp.Dial(place, func() (ssh.Signer, error) { return signer, nil }), place)
}

// anonymous is the transport of a login.
type anonymous struct{ remote.Carrier }

func (a anonymous) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	reply, err := a.Carry(ctx, remote.Post{Method: method, Body: body})
	return reply.Body, err
}

// bearer logs an account in, and returns its header.
func (d *daemon) bearer(id statement.AccountID) (string, error) {
	transport := anonymous{overhttp.New(d.url())}
	defer func() { _ = transport.Close() }()
	challenge, err := remote.GetChallenge.Call(d.ctx, transport, remote.None{})
	if err != nil {
		return "", err
	}
	login, err := validation.Login{Server: d.url(), Store: challenge.Store, Challenge: challenge.Challenge}.SignedBy(signerOf(id))
	if err != nil {
		return "", err
	}
	token, err := remote.LogIn.Call(d.ctx, transport, login)
	return "Authorization: Bearer " + token.Token + "\r\n", err
}

func spellPost(path, headers string, body []byte) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n%s", path, headers, len(body), body)
}

// load sends requests that were spelled beforehand, so that the client, which shares the
// machine, takes little of it. It returns the time for each.
func (d *daemon) load(requests [][]byte, judge func(i int, answer []byte) error) (time.Duration, error) {
	return d.loadOn(writers, requests, judge)
}

func (d *daemon) loadOn(connections int, requests [][]byte, judge func(i int, answer []byte) error) (time.Duration, error) {
	took, err := timed("client", func() error {
		return inParallel(connections, connections, func(first int) error {
			conn, err := net.Dial("tcp", d.address)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }()
			answers := bufio.NewReader(conn)
			for i := first; i < len(requests); i += connections {
				if _, err := conn.Write(requests[i]); err != nil {
					return err
				}
				answer, err := readAnswer(answers)
				if err := errors.Join(err, judge(i, answer)); err != nil {
					return fmt.Errorf("%w: %.300s", err, answer)
				}
			}
			return nil
		})
	})
	return took / time.Duration(len(requests)), err
}

// readAnswer returns a response's body, which is good until the next read. It takes less
// of the machine than http.ReadResponse would.
func readAnswer(answers *bufio.Reader) ([]byte, error) {
	length := -1
	for {
		line, err := answers.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			break
		}
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length, _ = strconv.Atoi(string(value))
		}
	}
	body, err := answers.Peek(length)
	_, _ = answers.Discard(len(body))
	return body, err
}

// usage returns the server's CPU time so far, and its peak resident size. It needs Linux.
func (d *daemon) usage() (cpu time.Duration, peak megabytes, err error) {
	folder := "/proc/" + strconv.Itoa(d.process.Process.Pid)
	stat, noStat := os.ReadFile(folder + "/stat")
	status, noStatus := os.ReadFile(folder + "/status")
	if err := errors.Join(noStat, noStatus); err != nil {
		return 0, 0, err
	}
	var user, system, kibibytes int
	_, noTimes := fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	_, afterName, _ := strings.Cut(string(status), "VmHWM:")
	_, noPeak := fmt.Sscan(afterName, &kibibytes)
	const tick = 10 * time.Millisecond
	return time.Duration(user+system) * tick, megabytes(kibibytes) * 1024 / 1e6, errors.Join(noTimes, noPeak)
}
