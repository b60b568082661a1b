package binlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
)

// A catalog is a [logfeed.Catalog]. The log has each statement that changes a table, so its traces are needed only if the log is filtered.
type catalog struct {
	plugin  Plugin
	session session
}

const shapeSQL = `SELECT (SELECT sum(crc32(concat_ws(' ', table_name, column_name, column_type, is_nullable, extra, collation_name, column_comment, ordinal_position)))
		FROM information_schema.columns WHERE table_schema = database()),
	(SELECT sum(crc32(concat_ws(' ', table_name, constraint_name, column_name, ordinal_position, referenced_table_schema, referenced_table_name)))
		FROM information_schema.key_column_usage WHERE table_schema = database()),
	(SELECT sum(crc32(concat_ws(' ', table_name, table_type, engine, create_time))) FROM information_schema.tables WHERE table_schema = database())`

// Shape also changes with the settings and the privileges that Judge, [Log.Check] and [Log.Status] look at.
func (c catalog) Shape(ctx context.Context) (string, error) {
	layout, err := tables.Texts(ctx, c.session, shapeSQL)
	if err != nil {
		return "", err
	}
	v, err := c.session.variables(ctx)
	if err != nil {
		return "", err
	}
	replica, err := c.session.receivesUnlogged(ctx, v)
	if err != nil {
		return "", err
	}
	grants, err := tables.Texts(ctx, c.session, "SHOW GRANTS")
	if err != nil {
		return "", err
	}
	shape := fmt.Sprint(layout, grants, replica, v.unlogged())
	for _, setting := range needed {
		shape += v[setting[0]]
	}
	h, err := c.session.head(ctx)
	if err != nil || !h.filtered() {
		return tables.ID(shape), err
	}
	traces, err := c.plugin.Shape(ctx)
	return tables.ID(shape, traces), err
}

// The parts of a table's [marks.Marks.Storage] that are the log's own. Each is "true" or "false".
const (
	// filteredMark says whether the log leaves out statements. If so, the other parts are the plugin's.
	filteredMark = "filtered"
	// blindMark says whether a cascade to the table might be missed.
	blindMark = "blind"
)

// Marks implements [logfeed.Catalog].
func (c catalog) Marks(ctx context.Context, t *tables.Table) (*marks.Marks, error) {
	v, err := c.session.variables(ctx)
	if err != nil {
		return nil, err
	}
	verdict, err := c.judgeFamily(ctx, v, sqltext.Name{Database: v["database"], Table: t.Name})
	if err != nil {
		return nil, err
	}
	h, err := c.session.head(ctx)
	if err != nil {
		return nil, err
	}
	m := &marks.Marks{Storage: map[string]string{}}
	if h.filtered() {
		if m, err = c.plugin.Marks(ctx, t); err != nil {
			return nil, err
		}
	}
	m.Storage[filteredMark] = strconv.FormatBool(h.filtered())
	m.Storage[blindMark] = strconv.FormatBool(len(verdict.Doubts) > 0)
	return m, nil
}

// Explain implements [logfeed.Catalog].
func (c catalog) Explain(ctx context.Context, t *tables.Table, before, after *marks.Marks) (marks.Finding, error) {
	ended := func(mark string) bool { return before.Storage[mark] == "true" && after.Storage[mark] == "false" }
	switch {
	case ended(blindMark):
		return marks.NewGap("a cascade to it may have been missed while it was in doubt"), nil
	case ended(filteredMark):
		return marks.NewGap("the binary log had a filter, which may have left out a statement"), nil
	case before.Storage[filteredMark] == "true":
		return c.plugin.Explain(ctx, t, before, after)
	}
	return marks.Finding{}, nil
}

// elsewhere are the engines whose rows can change with no event under the table's name, or do not follow their events.
var elsewhere = []string{"MRG_MYISAM", "MRG_MyISAM", "FEDERATED", "BLACKHOLE", "CONNECT", "SPIDER", "SPHINX", "OQGRAPH", "ndbcluster"}

// Judge implements [logfeed.Catalog].
func (c catalog) Judge(ctx context.Context, t *tables.Table) (logfeed.Verdict, error) {
	const otherModes = `set mode = "cursor" or "copy"`
	if t.Derived {
		return logfeed.Verdict{Refusal: "it is a view or a sequence; " + otherModes}, nil
	}
	engine, err := c.session.value(ctx, "SELECT engine FROM information_schema.tables WHERE table_schema = database() AND table_name = ?", t.Name)
	if err != nil {
		return logfeed.Verdict{}, err
	}
	if slices.Contains(elsewhere, engine) {
		return logfeed.Verdict{Refusal: fmt.Sprintf("it is stored by %s, whose rows the binary log does not follow; %s", engine, otherModes)}, nil
	}
	v, err := c.session.variables(ctx)
	if err != nil {
		return logfeed.Verdict{}, err
	}
	name := sqltext.Name{Database: v["database"], Table: t.Name}
	if _, err := tables.Texts(ctx, c.session, t.Select+" LIMIT 0"); denied(err) {
		advice, err := c.grant(ctx, "SELECT", name)
		return logfeed.Verdict{Refusal: "this account may not read it; " + advice}, err
	} else if err != nil {
		return logfeed.Verdict{}, err
	}
	return c.judgeFamily(ctx, v, name)
}

// judgeFamily finds the cascades to a table that cannot be followed.
func (c catalog) judgeFamily(ctx context.Context, v variables, name sqltext.Name) (verdict logfeed.Verdict, err error) {
	f, err := readFamily(ctx, c.session, v, []sqltext.Name{name})
	if err != nil {
		return verdict, err
	}
	h, err := c.session.head(ctx)
	if err != nil {
		return verdict, err
	}
	for _, m := range f.members {
		if !h.records(v, m.Database) {
			verdict.Doubts = append(verdict.Doubts, fmt.Sprintf("a foreign key cascades to it from %s, and %s", quote(m.Name), h.omission(m.Database)))
		}
		if !m.hidden {
			continue
		}
		advice, err := c.grant(ctx, "REFERENCES", m.Name)
		if err != nil {
			return verdict, err
		}
		verdict.Doubts = append(verdict.Doubts, fmt.Sprintf("this account cannot see the foreign keys of %s, through which a cascade may change it; %s", quote(m.Name), advice))
	}
	return verdict, nil
}

func (c catalog) grant(ctx context.Context, privilege string, table sqltext.Name) (string, error) {
	account, err := c.plugin.Account(ctx)
	return fmt.Sprintf("have an administrator run GRANT %s ON %s TO %s", privilege, quote(table), account), err
}
