package e2e

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A world is a folder with a configuration, and the processes run in it.
type world struct {
	*testing.T
	dir string
	// broker is empty for the embedded transport.
	broker    string
	env       []string
	processes []*rig.Process
	// databases are the URLs of its own on the shared PostgreSQL.
	databases []string
}

const threeNodes = `
node "centre" {}
node "station" { hub = "centre" }
node "bureau" { hub = "centre" }
`

// relayed is a pipeline from station/in to bureau/out, with more of each block.
func relayed(pipeline, extract string) string {
	return threeNodes + fmt.Sprintf(`
pipeline "p" {
  %s
  extract "folder" {
    at     = "station"
    path   = "in"
    settle = "50ms"
    %s
  }
  load "folder" {
    at   = "bureau"
    path = "out"
  }
}`, pipeline, extract)
}

const (
	smallBatches = "batch { bytes = \"64KiB\" }\n"
	sealed       = "compress \"lz4\" {}\nencrypt \"xchacha20\" {}\n"
)

func newWorld(t *testing.T, config string) *world {
	w := &world{T: t, dir: t.TempDir()}
	w.write("main.hcl", config)
	w.check(os.Mkdir(w.path("in"), 0o755))
	t.Cleanup(func() {
		for _, p := range w.processes {
			if t.Failed() && *stacks {
				p.Signal(syscall.SIGQUIT)
				p.Wait()
			}
			p.Kill()
			if strings.Contains(p.Output(), rig.RabbitPassword) || strings.Contains(p.Output(), rig.DatabasePassword) {
				t.Error("a password was printed")
			}
			if strings.Contains(p.Output(), "WARNING: DATA RACE") {
				t.Error("the race detector found a data race")
			}
			if t.Failed() {
				t.Logf("output of a process:\n%s", p.Output())
			}
		}
		// A node that still ran would make its slot again.
		for _, address := range w.databases {
			w.check(postgres.DropSlots(address))
		}
	})
	return w
}

func onRabbit(t *testing.T, config string) *world {
	w := newWorld(t, config)
	w.broker = rabbit.URL()
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, content string) {
	w.Helper()
	w.check(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.check(os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// noise returns seeded bytes that do not compress.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// start starts `xflow run`. A later --broker in args overrides the world's.
func (w *world) start(args ...string) *rig.Process {
	w.Helper()
	p, err := rig.Start(w.dir, w.env, append([]string{xflow, "run", "--log-level", "debug", "--plugin-dir", pluginDir, "--broker", w.broker}, args...)...)
	w.check(err)
	w.processes = append(w.processes, p)
	return p
}

func (w *world) node(name string, args ...string) *rig.Process {
	w.Helper()
	return w.start(append([]string{"--node", name}, args...)...)
}

// once runs `xflow run --once` to its end, and returns its output.
func (w *world) once(status int, args ...string) string {
	w.Helper()
	p := w.start(append([]string{"--once"}, args...)...)
	w.exits(p, status)
	return p.Output()
}

// command runs a command other than run to its end, and returns its output.
func (w *world) command(status int, args ...string) string {
	w.Helper()
	p, err := rig.Start(w.dir, w.env, append([]string{xflow}, args...)...)
	w.check(err)
	w.processes = append(w.processes, p)
	w.exits(p, status)
	return p.Output()
}

// slowly paces a poll that costs something.
func slowly(ok bool) bool {
	if !ok {
		time.Sleep(50 * time.Millisecond)
	}
	return ok
}

func (w *world) exits(p *rig.Process, status int) {
	w.Helper()
	select {
	case <-p.Exited:
	case <-time.After(*patience):
		w.Fatal("xflow did not exit")
	}
	if got := p.Wait(); got != status {
		w.Fatalf("exit status %d, want %d", got, status)
	}
}

func (w *world) await(what string, ok func() bool) {
	w.Helper()
	if !rig.Eventually(*patience, ok) {
		w.Fatalf("gave up waiting until %s", what)
	}
}

func (w *world) awaitFile(name, content string) {
	w.Helper()
	w.await(name+" has arrived", func() bool { return w.exists(name) && w.read(name) == content })
}

func (w *world) awaitOutput(p *rig.Process, text string) {
	w.Helper()
	w.await("the output has "+text, func() bool { return strings.Contains(p.Output(), text) })
}

func (w *world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

// tree describes every name under dir: a file's content, mode and time.
func (w *world) tree(dir string) map[string]string {
	tree := map[string]string{}
	_ = filepath.WalkDir(w.path(dir), func(path string, e fs.DirEntry, err error) error {
		if err == nil {
			name := strings.TrimPrefix(path, w.path(dir))
			tree[name] = "folder"
			if info, err := e.Info(); err == nil && e.Type().IsRegular() {
				data, _ := os.ReadFile(path)
				tree[name] = fmt.Sprintf("%x %s %d", sha256.Sum256(data), info.Mode(), info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return tree
}

func (w *world) same(a, b string) {
	w.Helper()
	from, to := w.tree(a), w.tree(b)
	if len(from) < 2 {
		w.Fatalf("%s is empty", a)
	}
	all := maps.Clone(from)
	maps.Copy(all, to)
	for name := range all {
		if from[name] != to[name] {
			w.Fatalf("%q is %q in %s, but %q in %s", name, from[name], a, to[name], b)
		}
	}
}

// holding lists the files under dir that contain text.
func (w *world) holding(dir, text string) (files []string) {
	w.check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			files = append(files, path)
		}
		return nil
	}))
	return files
}

// count runs a query for one number on a node's state; it is 0 before there is any.
func (w *world) count(node, query string) (n int) {
	db, err := sql.Open("sqlite", "file:"+w.path(".xflow/"+node+"/state.db")+"?mode=ro&_pragma=busy_timeout(5000)")
	w.check(err)
	defer db.Close()
	if err := db.QueryRow(query).Scan(&n); err != nil && strings.Contains(err.Error(), "syntax") {
		w.Fatal(err)
	}
	return n
}

func (w *world) logged(node, action string) int {
	return w.count(node, fmt.Sprintf(`SELECT count(*) FROM log WHERE action = '%s'`, action))
}

// applied returns how many packets a node has applied.
func (w *world) applied(node string) int { return w.count(node, `SELECT sum(seq) FROM in_streams`) }

func (w *world) outbox(node string) []string {
	files, err := filepath.Glob(w.path(".xflow/" + node + "/outbox/*"))
	w.check(err)
	return files
}

// proxy returns a link to the world's broker, and the URL that goes through it.
func (w *world) proxy() (*rig.Proxy, string) {
	p, err := rig.StartProxy(rabbit.Address)
	w.check(err)
	w.Cleanup(p.Close)
	return p, strings.Replace(w.broker, rabbit.Address, p.Address, 1)
}
