package golden

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// These lie in a node's folder beside its loads, whose names have no dot.
const (
	headersFile = "headers.txt"
	asideFile   = "aside.jsonl"
)

// A report writes out what a test has done.
type report struct {
	*stage
	tree Tree
	// epochs are readings of the clock, and occur in the names of files of changes.
	epochs map[string]bool
}

func (s *stage) results() (Tree, error) {
	r := &report{stage: s, tree: Tree{}, epochs: map[string]bool{}}
	for _, load := range s.trial.Loads {
		if err := r.load(load); err != nil {
			return nil, fmt.Errorf("load %q at %s: %w", load.Block.Name, load.Node, err)
		}
	}
	for node, state := range s.site.Stores() {
		items, err := r.aside(state)
		if err != nil {
			return nil, err
		}
		for name, text := range map[string][]byte{headersFile: s.headers.text(node), asideFile: items} {
			if len(text) > 0 {
				r.tree[path.Join(node, name)] = text
			}
		}
	}
	return r.tree, nil
}

// steady takes out of text what differs from run to run.
func (r *report) steady(text string) string {
	for epoch := range r.epochs {
		text = strings.ReplaceAll(text, epoch, "1")
	}
	return strings.ReplaceAll(text, r.dir, "$TMPDIR")
}

// load writes what a load was given. Streams arrive in no fixed order, so each
// of several has a folder of its own.
func (r *report) load(load *config.Replaced) error {
	streams := slices.DeleteFunc(slices.Clone(r.routes.Streams), func(s *route.Stream) bool { return s.To != load.Node || s.Onward != "" })
	for _, s := range streams {
		dir := path.Join(load.Node, load.Block.Name)
		if slices.ContainsFunc(streams, func(o *route.Stream) bool { return o != s && o.Origin == s.Origin }) {
			dir += "/" + s.Origin + "." + s.Extract.Name
		} else if len(streams) > 1 {
			dir += "/" + s.Origin
		}
		got := &received{report: r, load: load, dir: dir, partial: map[string][]byte{}, tables: map[string]*tableFile{}}
		// Beside a format, the files that need none are a stream of their own.
		for _, name := range []string{s.Name(), s.Name() + "/files"} {
			if err := r.tape(load).stream(name).each("", got.take); err != nil {
				return err
			}
		}
	}
	return nil
}

// received puts one stream's batches together.
type received struct {
	report  *report
	load    *config.Replaced
	dir     string
	partial map[string][]byte
	tables  map[string]*tableFile
}

func (g *received) take(frame string, b *sdk.Batch) error {
	var epoch, seq uint64
	if _, err := fmt.Sscanf(frame, frameName, &epoch, &seq); err != nil {
		return err
	}
	g.report.epochs[strconv.FormatUint(epoch, 10)] = true
	for _, p := range b.Parts {
		name := g.report.steady(p.File.Name)
		if !filepath.IsLocal(name) || path.Clean(name) != name || name == "." {
			return fmt.Errorf("it was given a file whose name, %q, is not a plain relative path", name)
		}
		if g.partial[p.File.ID] = append(g.partial[p.File.ID], p.Data...); p.Last && !p.File.Mode.IsDir() {
			g.report.tree[path.Join(g.dir, name)] = g.partial[p.File.ID]
		}
		if p.Last || p.Abort {
			delete(g.partial, p.File.ID)
		}
	}
	for _, rows := range b.Rows {
		t := rows.Table
		if len(t.Columns) == 0 && rows.Len() == 0 {
			continue
		}
		if len(g.load.Key) > 0 {
			t.Key = g.load.Key
		}
		name := path.Join(g.dir, fileOf(cmp.Or(g.load.Table, t.Name)))
		if g.tables[name] == nil {
			g.tables[name] = &tableFile{}
		}
		g.tables[name].add(t, rows)
		g.report.tree[name] = g.tables[name].text
	}
	return nil
}

// aside writes a line for each item, stream by stream.
func (r *report) aside(state *store.Store) (text []byte, err error) {
	var items []*store.Aside
	for a, err := range state.Asides(store.AsideFilter{}) {
		if err != nil {
			return nil, err
		}
		items = append(items, a)
	}
	slices.SortStableFunc(items, func(a, b *store.Aside) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Sender, b.Sender))
	})
	for _, a := range items {
		rows, row, err := aside.Record(a)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, `{"where": %s, "reason": %s, "stage": %s, "origin": %s`,
			quote(r.steady(aside.Where(a))), quote(r.steady(a.Reason)), quote(a.Stage), quote(a.Origin))
		if rows != nil {
			text = appendChange(append(text, ", "...), rows.Table, row)
		}
		text = append(text, "}\n"...)
	}
	return text, nil
}
