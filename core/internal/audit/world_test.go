package audit_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
)

func TestMain(m *testing.M) {
	nodetest.Main(m, sqlite.Load(), sdk.NewSource(sdk.Info{Code: "asking"}, openAsking), sdk.NewSource(sdk.Info{Code: "opaque"}, openOpaque))
}

const slowRead = 300 * time.Millisecond

type askingSettings struct {
	Path sdk.Path `xflow:"path,required"`
}

// An asking source captures a SQLite file. Each read raises the doubts in the file PATH.ask,
// which it then removes, and those in PATH.nag, which it does not. While there is a file PATH.slow, it takes slowRead.
type asking struct {
	*capture.Source
	env  *sdk.Env
	path string
}

func openAsking(ctx context.Context, env *sdk.Env, s askingSettings) (sdk.Source, error) {
	settings, err := json.Marshal(map[string]any{"path": s.Path})
	if err != nil {
		return nil, err
	}
	source, err := sqlite.Extract().Open(ctx, env, settings)
	if err != nil {
		return nil, err
	}
	return &asking{Source: source.(*capture.Source), env: env, path: string(s.Path)}, nil
}

func (a *asking) Read(ctx context.Context, emit capture.Emit) error {
	for _, suffix := range []string{".ask", ".nag"} {
		text, err := os.ReadFile(a.path + suffix)
		var doubts []sdk.Doubt
		if err != nil || json.Unmarshal(text, &doubts) != nil {
			continue
		}
		for _, d := range doubts {
			err = errors.Join(err, a.env.Doubt(ctx, d))
		}
		if suffix == ".ask" {
			err = errors.Join(err, os.Remove(a.path+suffix))
		}
		if err != nil {
			return err
		}
	}
	if _, err := os.Stat(a.path + ".slow"); err == nil {
		time.Sleep(slowRead)
	}
	return a.Source.Read(ctx, emit)
}

func (a *asking) Wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	return a.Source.Wait(ctx)
}

// openOpaque opens an asking source that has no tables to compare.
func openOpaque(ctx context.Context, env *sdk.Env, s askingSettings) (sdk.Source, error) {
	type opaque interface {
		sdk.Source
		sdk.Copier
		sdk.Acker
	}
	source, err := openAsking(ctx, env, s)
	if err != nil {
		return nil, err
	}
	return struct{ opaque }{source.(opaque)}, nil
}

// files send the database of "a" to those of "b" and "c". AUDIT stands for an audit block.
const files = `
node "a" {}
node "b" { hub = "a" }
node "c" { hub = "a" }
pipeline "p" {
  extract "asking" {
    at   = "a"
    path = "a.db"
  }
  load "sqlite" {
    at   = ["b", "c"]
    path = "${node.name}.db"
  }
  # AUDIT
}`

const (
	schema = `
		CREATE TABLE parents (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
		CREATE TABLE children (id INTEGER PRIMARY KEY, parent INTEGER NOT NULL REFERENCES parents (id));
		CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT);`
	content = `
		INSERT INTO parents VALUES (1, 'one'), (2, 'two'), (3, 'three');
		INSERT INTO children VALUES (1, 1), (2, 2), (3, 3);
		INSERT INTO notes VALUES (1, 'right');`
	everything = `SELECT 'p' || id || name FROM parents UNION ALL SELECT 'c' || id || parent FROM children UNION ALL SELECT 'n' || id || note FROM notes ORDER BY 1`
)

type world struct{ *nodetest.World }

// newWorld returns one in which nothing has run yet.
func newWorld(t *testing.T, hcl string) world {
	t.Parallel()
	w := world{nodetest.New(t, hcl)}
	w.exec("a", schema+content)
	w.exec("b", schema)
	w.exec("c", schema)
	return w
}

// newSmallWorld has one table, and only "b" receives it. Work that is paced takes least time there.
func newSmallWorld(t *testing.T, hcl string) world {
	w := newWorld(t, onlyToB(hcl))
	for _, name := range []string{"a", "b"} {
		w.exec(name, `DROP TABLE children; DROP TABLE parents`)
	}
	return w
}

func onlyToB(hcl string) string { return strings.Replace(hcl, `["b", "c"]`, `"b"`, 1) }

func (w world) database(name string) *sql.DB {
	db, err := sql.Open("sqlite", "file:"+w.Path(name+".db")+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	w.Check(err)
	return db
}

func (w world) exec(name, statements string) {
	w.Helper()
	db := w.database(name)
	defer db.Close()
	_, err := db.Exec(statements)
	w.Check(err)
}

func (w world) text(name, query string) (text string) {
	w.Helper()
	db := w.database(name)
	defer db.Close()
	w.Check(db.QueryRow(`WITH found (value) AS (` + query + `) SELECT coalesce(group_concat(value, ' '), '') FROM found`).Scan(&text))
	return text
}

func (w world) isRight(name string) bool { return w.text(name, everything) == w.text("a", everything) }

func (w world) wantRight(names ...string) {
	w.Helper()
	for _, name := range names {
		if !w.isRight(name) {
			w.Fatalf("%s has %s", name, w.text(name, everything))
		}
	}
}

// ask has the source raise doubts that ask for healing, as the suffix says.
func (w world) ask(suffix string, doubts ...sdk.Doubt) {
	for i := range doubts {
		doubts[i].Heal, doubts[i].Reason = true, "changes were missed"
	}
	text, err := json.Marshal(doubts)
	w.Check(err)
	w.Check(os.WriteFile(w.Path("a.db"+suffix), text, 0o600))
}

func (w world) options(name string) node.Options {
	f := w.Files(name)
	return node.Options{
		Config: f.Config, Plan: f.Plan, Routes: f.Routes, Ring: f.Ring, Self: f.Self,
		Store: w.Store(name), Services: w.Services, Transport: w.Transport, Log: w.Log,
	}
}

func (w world) open(once bool, names ...string) (nodes []*node.Node) {
	for _, name := range names {
		opts := w.options(name)
		opts.Once = once
		n, err := node.New(opts)
		w.Check(err)
		nodes = append(nodes, n)
	}
	return nodes
}

// once makes a single run of all the nodes, or of some while "c" is away, and returns what it logged.
func (w world) once(names ...string) string {
	w.Helper()
	w.Transport = &embedded.Transport{}
	if names == nil {
		names = []string{"a", "b", "c"}
	} else {
		defer w.away("c")()
	}
	before := len(w.Logged())
	ctx, cancel := context.WithTimeout(w.Context(), 3*time.Minute)
	defer cancel()
	setAside, err := node.RunOnce(ctx, w.open(true, names...), node.OnceOptions{HoldPatience: time.Second})
	w.Check(err)
	if setAside > 0 {
		w.Fatalf("%d items are set aside", setAside)
	}
	return w.Logged()[before:]
}

// away drops what is sent to a node, until back is called. The embedded transport keeps nothing for one that does not run.
func (w world) away(name string) (back func()) {
	queue, via := transport.Queue{Node: name, Lane: w.Route().Lane()}, w.Transport
	_, back = w.Go(func(ctx context.Context) {
		via.Consume(ctx, queue, transport.Consumer{Handle: func(m transport.Message) { m.Ack() }})
	})
	return back
}

// start runs some nodes until the test ends.
func (w world) start(names ...string) []*node.Node {
	nodes := w.open(false, names...)
	w.Go(func(ctx context.Context) { node.Run(ctx, nodes) })
	return nodes
}

func (w world) doubts() []store.Doubt {
	list, err := w.Store("a").Doubts()
	w.Check(err)
	return list
}

func (w world) wantDoubts(count int) {
	w.Helper()
	if list := w.doubts(); len(list) != count {
		w.Fatalf("want %d doubts; got %+v", count, list)
	}
}

func (w world) summary(recipient string) store.AuditSummary {
	all, err := w.Store("a").AuditSummaries()
	w.Check(err)
	for _, s := range all {
		if s.Recipient == recipient {
			return s
		}
	}
	return store.AuditSummary{}
}

func (w world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (w world) lacks(text, part string) {
	w.Helper()
	if strings.Contains(text, part) {
		w.Fatalf("%q is in:\n%s", part, text)
	}
}
