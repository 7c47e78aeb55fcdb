// Package pgtest runs a real PostgreSQL for tests and benchmarks, in a scratch folder and on a
// socket of its own. Start at [Launch].
package pgtest

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Program returns the path of PostgreSQL's server, or its bare name if there is none.
func Program() string {
	if path, err := exec.LookPath("postgres"); err == nil {
		return path
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres"); len(debian) > 0 {
		return debian[len(debian)-1]
	}
	return "postgres"
}

// A Cluster is a PostgreSQL with its default settings, and so with fsync on.
type Cluster struct {
	// Folder has its socket and its data.
	Folder string

	// host is empty unless it listens on TCP. The port is in its socket's name too.
	host, port string

	process *exec.Cmd
	exited  chan struct{}
	schemas atomic.Int64
}

// Launch makes a cluster under a folder, or "" for the system's temporary one, and starts it.
func Launch(under string) (*Cluster, error) {
	folder, err := os.MkdirTemp(under, "kgov-pg-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Folder: folder, port: "5432"}
	err = handOver(folder)
	if err == nil {
		_, err = run(c.command("initdb", "--no-sync", "--auth=trust", "--username=kgov", "--encoding=UTF8", "--locale=C", c.Data()))
	}
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

// Data is the cluster's data directory.
func (c *Cluster) Data() string { return filepath.Join(c.Folder, "data") }

// Socket is the path on which it listens.
func (c *Cluster) Socket() string { return c.socketIn(c.Folder) }

// Port is in its socket's name, and is where it listens after RestartOnLoopback.
func (c *Cluster) Port() string { return c.port }

func (c *Cluster) socketIn(folder string) string { return filepath.Join(folder, ".s.PGSQL."+c.port) }

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	server, _ := filepath.EvalSymlinks(Program())
	command := exec.Command(filepath.Join(filepath.Dir(server), program), args...)
	command.Dir, command.Env, command.SysProcAttr = c.Folder, []string{"HOME=" + c.Folder, "PGPORT=" + c.port}, asOwner()
	return command
}

func run(command *exec.Cmd) (string, error) {
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command.Path, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

// Start returns once the cluster takes connections.
func (c *Cluster) Start() error {
	log, err := os.Create(filepath.Join(c.Folder, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	process, exited := c.command("postgres", "-D", c.Data(), "-k", c.Folder, "-h", c.host, "-N", "300"), make(chan struct{})
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	c.process, c.exited = process, exited
	go func() {
		_ = process.Wait() // Stop kills it
		close(exited)
	}()
	for c.command("pg_isready", "-h", c.Folder, "-U", "kgov", "-d", "postgres").Run() != nil {
		select {
		case <-exited:
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("PostgreSQL did not start:\n%s", said)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Crash stops the cluster with no checkpoint, so that the next start must recover.
func (c *Cluster) Crash() { c.signal(syscall.SIGQUIT) }

// Stop shuts the cluster down cleanly.
func (c *Cluster) Stop() { c.signal(syscall.SIGINT) }

func (c *Cluster) signal(signal syscall.Signal) {
	if c.process != nil {
		_ = c.process.Process.Signal(signal) // it may have ended
		<-c.exited
	}
}

// RestartAsStandby makes the cluster a standby of no primary, until it is promoted.
func (c *Cluster) RestartAsStandby() error {
	c.Stop()
	if err := os.WriteFile(filepath.Join(c.Data(), "standby.signal"), nil, 0o600); err != nil {
		return err
	}
	if err := handOver(filepath.Join(c.Data(), "standby.signal")); err != nil {
		return err
	}
	return c.Start()
}

// RestartOnLoopback makes the cluster listen on a free TCP port as well, which changes its URLs.
func (c *Cluster) RestartOnLoopback() error {
	c.Stop()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.host = "127.0.0.1,::1" // it does without the second if IPv6 is off
	_, c.port, err = net.SplitHostPort(free.Addr().String())
	if err := errors.Join(err, free.Close()); err != nil {
		return err
	}
	return c.Start()
}

// Remove ends the cluster and deletes its files.
func (c *Cluster) Remove() error {
	c.Crash()
	return os.RemoveAll(c.Folder)
}

// SQL runs statements as the superuser, and returns their rows, with | between columns.
func (c *Cluster) SQL(statements ...string) (string, error) {
	args := []string{"-XAtq", "-v", "ON_ERROR_STOP=1", "-h", c.Folder, "-U", "kgov", "postgres"}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	return run(c.command("psql", args...))
}

// A Schema serves as an empty database, and is far quicker to make.
type Schema struct {
	Cluster *Cluster
	Name    string
	// Key is a file with a key for its servers, for a test that does not have the first one make that.
	Key string
}

// NewSchema makes a schema.
func (c *Cluster) NewSchema() (Schema, error) {
	name := fmt.Sprintf("log%d", c.schemas.Add(1))
	s := Schema{c, name, filepath.Join(c.Folder, name+".key")}
	_, err := c.SQL("CREATE SCHEMA " + s.Name)
	key := base64.StdEncoding.EncodeToString([]byte(rand.Text() + rand.Text()))
	return s, errors.Join(err, os.WriteFile(s.Key, []byte(key), 0o600))
}

// URL is the schema's address.
func (s Schema) URL() string { return s.URLThrough(s.Cluster.Folder) }

// URLThrough is its address by way of the socket in another folder, such as a Proxy's.
func (s Schema) URLThrough(folder string) string {
	return "postgres://kgov@/postgres?" + url.Values{"host": {folder}, "port": {s.Cluster.port}, "search_path": {s.Name}}.Encode()
}

// SQL is the cluster's SQL, in this schema.
func (s Schema) SQL(statements ...string) (string, error) {
	return s.Cluster.SQL(append([]string{"SET search_path = " + s.Name}, statements...)...)
}
