package logfeed

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A chain cannot loop, for two reasons. A load writes its changes' trail where the log shows it, and no pipeline
// sends a change that has been through it. And a load drops a change that has come back to the table which it left.
// To know that, it needs to know what is captured here, which the feed notes in its folder of the node's state.

// findTrails gives the site the table in which loads write their trails.
func (s *surveyor) findTrails(ctx context.Context, at *site) error {
	refs, err := s.conn.Tables(ctx)
	ref, found := tables.Named(refs, tables.Positions)
	if !found {
		return err
	}
	at.loaded = true
	t, err := s.conn.Describe(ctx, ref)
	if err != nil {
		return fmt.Errorf("describe table %s: %w", ref.Name, err)
	}
	verdict, err := s.log.Judge(ctx, t)
	if err != nil {
		return fmt.Errorf("capture table %s: %w", ref.Name, err)
	}
	if verdict.Refusal != "" {
		s.block.env.Log.Warn("the changes that xflow loads here cannot be told from the application's, so a circle of pipelines would loop",
			"table", ref.Name, "cause", verdict.Refusal)
		return nil
	}
	at.trails = t
	return nil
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

// Track adds, to what a load's tracker knows, the tables that blocks of the same node capture from its database's log.
func Track(env *sdk.Env, d tables.Dialect, open conflict.OpenTracker) conflict.OpenTracker {
	// A block's folder is PIPELINE/KIND/BLOCK.
	if d.Address == "" || filepath.Base(filepath.Dir(env.DataDir)) != string(sdk.KindLoad) {
		return open
	}
	folders := filepath.Join(env.DataDir, "..", "..", "..")
	return func(ctx context.Context, conn tables.Conn, create bool) (conflict.Tracker, error) {
		inner, err := open(ctx, conn, create)
		return tracker{Tracker: inner, folders: folders, database: tables.ID(d.Address)}, err
	}
}

type tracker struct {
	conflict.Tracker
	folders  string
	database string
}

func (t tracker) Captures(ctx context.Context, conn tables.Conn) (conflict.Captures, error) {
	captures, err := t.Tracker.Captures(ctx, conn)
	if err != nil {
		return nil, err
	}
	paths, err := fs.Glob(os.DirFS(t.folders), "*/"+string(sdk.KindExtract)+"/*/"+noteName)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		n, err := readNote(filepath.Join(t.folders, filepath.Dir(path)))
		if err != nil {
			return nil, err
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
