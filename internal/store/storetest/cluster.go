package storetest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A Cluster is a PostgreSQL server of one test's own, on loopback.
type Cluster struct {
	URL string

	t        testing.TB
	bin, dir string
	port     int
	running  bool
}

// NewCluster starts a server, or skips the test if PostgreSQL is not installed.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if initdb, err := exec.LookPath("initdb"); err == nil {
		found = append(found, initdb)
	}
	if len(found) == 0 {
		t.Skip("PostgreSQL's initdb is not installed")
	}
	if _, err := exec.LookPath("runuser"); err != nil && os.Geteuid() == 0 {
		t.Skip("starting PostgreSQL as root needs runuser on PATH")
	}
	dir, err := os.MkdirTemp("", "castellan-postgres") //nolint:usetesting // the server's user could not enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir}
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		if c.running {
			c.Crash()
		}
	})
	if os.Geteuid() == 0 {
		c.must(exec.Command("chown", "nobody", dir))
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c.port = free.Addr().(*net.TCPAddr).Port
	c.URL = fmt.Sprintf("postgres://castellan@127.0.0.1:%d/postgres?sslmode=disable", c.port)
	c.run("initdb", "--username", "castellan", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
	free.Close()
	c.Start()
	return c
}

// Start returns once the server takes connections. Its own default is to lose the
// latest commits in a crash, which the store has to override.
func (c *Cluster) Start() {
	c.t.Helper()
	c.running = true
	c.run("pg_ctl", "start", "--wait", "--log", filepath.Join(c.dir, "log"), "--options",
		fmt.Sprintf("-c listen_addresses=127.0.0.1 -c port=%d -c unix_socket_directories= -c fsync=off -c synchronous_commit=off", c.port))
}

// Crash stops the server with no checkpoint, so that it has to recover from its log.
func (c *Cluster) Crash() {
	c.t.Helper()
	c.running = false
	c.run("pg_ctl", "stop", "--wait", "--mode", "immediate")
}

func (c *Cluster) run(program string, args ...string) {
	c.t.Helper()
	args = append([]string{filepath.Join(c.bin, program), "--pgdata", filepath.Join(c.dir, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL will not run as root
		args = append([]string{"runuser", "-u", "nobody", "--"}, args...)
	}
	c.must(exec.Command(args[0], args[1:]...))
}

func (c *Cluster) must(cmd *exec.Cmd) {
	c.t.Helper()
	cmd.Dir = c.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		c.t.Fatalf("%s: %v\n%s%s", cmd, err, out, log)
	}
}
