//go:build linux

package soak

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/internal/rig"
)

// diskSize leaves room for a full task log, beside the data of some hours.
const diskSize = 512 << 20

// An estate is the servers and the nodes.
type estate struct {
	dir, xflow string
	rabbit     *rig.Rabbit
	vhost      string
	postgres   *rig.Postgres
	mariadb    *rig.MariaDB
	nodes      []*node
	// queues is how many the broker has when all is up, and wiped is set while some may be missing or new.
	queues int
	wiped  bool
}

// A node is a process as if on its own machine: with its own disk, keys and link.
type node struct {
	name, dir string
	argv      []string
	// steady is set if it is never killed, so that a leak in it has time to show.
	steady bool
	disk   *rig.Disk
	link   *rig.Proxy
	// busy is held by the fault that is on it.
	busy    sync.Mutex
	process atomic.Pointer[rig.Process]
}

func (e *estate) path(parts ...string) string { return filepath.Join(e.dir, filepath.Join(parts...)) }

func (s *soak) open() {
	s.estate = &estate{dir: s.TempDir()}
	// PostgreSQL does not run as root, and must reach its folder.
	s.must(errors.Join(os.Chmod(filepath.Dir(s.dir), 0o755), os.Chmod(s.dir, 0o755)))
	// The driver would log each connection that a restart has closed.
	s.must(mysql.SetLogger(&mysql.NopLogger{}))
	s.xflow = s.path("xflow")
	var failures [4]error
	var starting sync.WaitGroup
	starting.Go(func() { failures[0] = rig.Build("cmd/xflow", s.xflow) })
	starting.Go(func() { s.rabbit, failures[1] = rig.StartRabbit(s.path("rabbit"), 1) })
	starting.Go(func() { s.postgres, failures[2] = rig.StartPostgres(s.path("postgres"), rig.Fast, rig.Logical) })
	starting.Go(func() { s.mariadb, failures[3] = rig.StartMariaDB(s.path("mariadb"), rig.Logical) })
	starting.Wait()
	s.must(errors.Join(failures[:]...))
	s.Cleanup(s.rabbit.Close)
	s.Cleanup(s.postgres.Close)
	s.Cleanup(s.mariadb.Close)

	url := s.rabbit.URL()
	s.vhost = filepath.Base(url)
	var config strings.Builder
	for _, name := range []string{"centre", "station", "bureau", "depot"} {
		n := s.addNode(name, url, "--node", name)
		n.steady = name == "depot"
		key, err := exec.Command(s.xflow, "keygen", name, "--state", filepath.Join(n.dir, "state")).Output()
		s.must(err)
		hub := map[bool]string{false: `hub = "centre"`}[name == "centre"]
		fmt.Fprintf(&config, "node %q {\n%s\nbroker = env(\"BROKER\")\npublic_keys = [%q]\nwindow = \"8MiB\"\n}\n", name, hub, strings.TrimSpace(string(key)))
	}
	relay := s.addNode("relay", url, "--node", "centre", "--relay")
	relay.steady = true
	s.must(os.CopyFS(s.path("relay", "state", "keys"), os.DirFS(s.path("centre", "state", "keys"))))

	config.WriteString(s.addFiles() + s.addRows() + s.addChanges())
	s.must(os.WriteFile(s.path("main.hcl"), []byte(config.String()), 0o600))
	s.Cleanup(s.endNodes)
	for _, n := range s.nodes {
		s.must(n.start())
	}
	s.say("%d nodes are running; a disk fills by %s", len(s.nodes), relay.disk)
}

func (s *soak) addNode(name, broker string, args ...string) *node {
	n := &node{name: name, dir: s.path(name)}
	var err error
	n.disk, err = rig.NewDisk(n.dir, map[bool]int64{true: diskSize}[*tmpfs])
	s.must(err)
	s.Cleanup(n.disk.Close)
	n.link, err = rig.StartProxy(s.rabbit.Address)
	s.must(err)
	s.Cleanup(n.link.Close)
	n.argv = append([]string{
		"env", "BROKER=" + strings.Replace(broker, s.rabbit.Address, n.link.Address, 1),
		s.xflow, "run", s.path("main.hcl"), "--state", "state", "--plugin-deadline", "4s",
	}, args...)
	s.nodes = append(s.nodes, n)
	return n
}

func (n *node) start() error {
	p, err := rig.Start(n.dir, nil, n.argv...)
	if err == nil {
		n.process.Store(p)
	}
	return err
}

// started reports whether the node has opened its state, which it does before any socket to the broker.
func (n *node) started() bool { return n.link.Open.Load() > 0 || !n.process.Load().Running() }

// alive returns an error if the node has ended by itself. The caller holds busy.
func (n *node) alive() error {
	if p := n.process.Load(); !p.Running() {
		return fmt.Errorf("%s ended by itself, with status %d", n.name, p.Wait())
	}
	return nil
}

func (s *soak) stopNodes() {
	for _, n := range s.nodes {
		s.note(n.alive())
		if status := n.process.Load().Stop(); status != 0 {
			s.note(fmt.Errorf("%s stopped with status %d", n.name, status))
		}
	}
}

func (s *soak) endNodes() {
	if s.Failed() {
		s.Logf("the last faults:\n%s", s.history.last(40))
	}
	for _, n := range s.nodes {
		if p := n.process.Load(); p != nil {
			if p.Kill(); s.Failed() {
				s.Logf("the last output of %s:\n%s", n.name, p.Output()[max(0, len(p.Output())-6000):])
			}
		}
	}
}

func (e *estate) outboxesEmpty() error {
	for _, dir := range []string{"outbox", "spool"} {
		if files, _ := filepath.Glob(e.path("*", "state", "*", dir, "*")); len(files) > 0 {
			return fmt.Errorf("%d files are still kept, such as %s", len(files), files[0])
		}
	}
	return nil
}

// checkLeftovers looks, once the nodes have stopped, for what no fault should have caused.
func (s *soak) checkLeftovers() {
	s.note(s.await(func() error {
		if n := s.processes(); n > 0 {
			return fmt.Errorf("%d plugins have outlived their nodes", n)
		}
		return nil
	}))
	states, _ := filepath.Glob(s.path("*", "state", "*", "state.db"))
	for _, state := range states {
		db, err := sql.Open("sqlite", "file:"+state)
		s.must(err)
		// A doubt that has ended counts too, since healing would hide a change that was lost.
		var doubts int
		s.note(db.QueryRow(`SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'doubts_v1'`).Scan(&doubts))
		if doubts > 0 {
			s.note(fmt.Errorf("%s has had %d doubts", state, doubts))
		}
		var aside, resyncs int
		s.note(db.QueryRow(`SELECT count(*), (SELECT count(*) FROM log WHERE action = 'resync') FROM aside`).Scan(&aside, &resyncs))
		if s.note(db.Close()); aside+resyncs > 0 {
			s.note(fmt.Errorf("%s has %d items set aside, and %d fresh copies", state, aside, resyncs))
		}
	}
}

// processes counts those that run this soak's own build of xflow.
func (e *estate) processes() (n int) {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range links {
		if program, _ := os.Readlink(link); program == e.xflow {
			n++
		}
	}
	return n
}
