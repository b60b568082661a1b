package logfeed

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A chain cannot loop, for two reasons. A load writes its changes' trail where the log shows it, and no pipeline
// sends a change that has been through it. And a load drops a change that has come back to the table which it left.
// To know that, it needs to know what is captured here, which the feed notes in its folder of the node's state.

// findTrails returns the table in which loads write their trails, or nil if there is none that can be read.
func (s *surveyor) findTrails(ctx context.Context) (*tables.Table, error) {
	refs, err := s.conn.Tables(ctx)
	ref, found := tables.Named(refs, tables.Positions)
	if !found {
		return nil, err
	}
	t, err := s.conn.Describe(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("describe table %s: %w", ref.Name, err)
	}
	verdict, err := s.log.Judge(ctx, t)
	if err != nil {
		return nil, fmt.Errorf("capture table %s: %w", ref.Name, err)
	}
	if verdict.Refusal != "" {
		s.block.env.Log.Warn("the changes that xflow loads here cannot be told from the application's, so a circle of pipelines would loop",
			"table", ref.Name, "cause", verdict.Refusal)
		return nil, nil
	}
	return t, nil
}

// trailIn returns the trail that a change to that table begins, given the one before it.
func trailIn(t *tables.Table, e *Event, before string) string {
	i := slices.Index(t.Columns, t.Column(conflict.TrailColumn))
	if i < 0 || e.Op > sdk.OpUpdate || isAbsent(e.Values[i]) {
		return before
	}
	trail, marked := strings.CutPrefix(e.Values[i].String(), conflict.TrailPrefix)
	if !marked {
		return ""
	}
	return trail
}

// noteName is that of the file which holds a block's [note].
const noteName = "captures-1.json"

// A note says what a block captures.
type note struct {
	// Database is an ID of [tables.Dialect.Address].
	Database string         `json:"database"`
	Leg      conflict.Trail `json:"leg"`
	Tables   []string       `json:"tables"`
}

func writeNote(at *site) error {
	env := at.block.env
	if env.DataDir == "" {
		return nil
	}
	n := note{Database: tables.ID(at.block.dialect.Address), Leg: conflict.Leg(env.Pipeline, env.Node)}
	for _, t := range at.followed {
		n.Tables = append(n.Tables, t.Local.Name)
	}
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	path := filepath.Join(env.DataDir, noteName)
	if stored, _ := os.ReadFile(path); slices.Equal(stored, text) {
		return nil
	}
	if err := os.MkdirAll(env.DataDir, 0o700); err != nil {
		return err
	}
	return disk.Replace(path, text)
}

// noted reports whether a block has read the log, and has not been removed from the server since.
func noted(env *sdk.Env) bool {
	_, err := os.Stat(filepath.Join(env.DataDir, noteName))
	return env.DataDir != "" && err == nil
}

func removeNote(env *sdk.Env) error {
	if !noted(env) {
		return nil
	}
	return os.Remove(filepath.Join(env.DataDir, noteName))
}

// Track adds, to what a load's tracker knows, the tables that blocks of the same node capture from its database's log.
func Track(env *sdk.Env, d tables.Dialect, open conflict.OpenTracker) conflict.OpenTracker {
	// A block's folder is PIPELINE/KIND/BLOCK.
	if d.Address == "" || filepath.Base(filepath.Dir(env.DataDir)) != string(sdk.KindLoad) {
		return open
	}
	folders := os.DirFS(filepath.Join(env.DataDir, "..", "..", ".."))
	return func(ctx context.Context, conn tables.Conn, create bool) (conflict.Tracker, error) {
		inner, err := open(ctx, conn, create)
		return tracker{Tracker: inner, folders: folders, database: tables.ID(d.Address)}, err
	}
}

type tracker struct {
	conflict.Tracker
	folders  fs.FS
	database string
}

func (t tracker) Captures(ctx context.Context, conn tables.Conn) (conflict.Captures, error) {
	captures, err := t.Tracker.Captures(ctx, conn)
	if err != nil {
		return nil, err
	}
	paths, err := fs.Glob(t.folders, "*/"+string(sdk.KindExtract)+"/*/"+noteName)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		var n note
		text, err := fs.ReadFile(t.folders, path)
		if err == nil {
			err = json.Unmarshal(text, &n)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s in the node's state: %w", path, err)
		}
		if n.Database != t.database {
			continue
		}
		for _, name := range n.Tables {
			captures = append(captures, conflict.Capture{Table: name, Leg: n.Leg})
		}
	}
	return captures, nil
}
