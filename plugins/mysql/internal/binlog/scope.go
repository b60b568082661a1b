package binlog

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/image"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
)

// A scope is what a follower knows of the tables that concern it. It has a session
// of its own, since the log's is in use while the follower reads ahead.
type scope struct {
	server    Server
	variables variables
	link      tables.Link
	charsets  *image.Charsets

	list []*tables.Table
	// listed has each one's index, by its folded name.
	listed map[sqltext.Name]int
	family *family
	// bound has the last layout of each member that has been met.
	bound map[sqltext.Name]*table
}

func newScope(server Server, v variables, list []*tables.Table) *scope {
	s := &scope{server: server, variables: v, link: tables.Link{Dialect: server.Dialect}, list: list, listed: map[sqltext.Name]int{}, bound: map[sqltext.Name]*table{}}
	for i, name := range s.names() {
		s.listed[name] = i
	}
	s.charsets = image.NewCharsets(func(ctx context.Context, query string, args ...string) (rows [][]string, err error) {
		err = s.use(ctx, func(conn session) error {
			rows, err = tables.Texts(ctx, conn, query, args...)
			return err
		})
		return rows, err
	}, server.MariaDB)
	return s
}

// names returns those of the listed tables, folded.
func (s *scope) names() []sqltext.Name {
	names := make([]sqltext.Name, len(s.list))
	for i, t := range s.list {
		names[i] = s.variables.foldName(sqltext.Name{Database: s.variables["database"], Table: t.Name})
	}
	return names
}

func (s *scope) use(ctx context.Context, f func(session) error) error {
	return s.link.Use(ctx, func(conn tables.Conn) error { return f(s.server.session(conn)) })
}

// refresh reads the catalogue again, after a statement that has changed a member.
func (s *scope) refresh(ctx context.Context) error {
	clear(s.bound)
	return s.use(ctx, func(conn session) (err error) {
		if _, err := conn.settle(ctx); err != nil {
			return err
		}
		s.family, err = readFamily(ctx, conn, s.variables, s.names())
		return err
	})
}

// indexes returns those of the named tables that are listed.
func (s *scope) indexes(names ...sqltext.Name) (indexes []int) {
	for _, name := range names {
		if i, listed := s.listed[name]; listed {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// concerned returns the listed tables that may change when a member does in an unknown way.
func (s *scope) concerned(name sqltext.Name) []int {
	return s.indexes(append(s.family.beyond(disturbance{table: name}), name)...)
}

// A table is a member of the family, as some of the log lays it out.
type table struct {
	name        sqltext.Name
	description []byte
	// layout is nil if its rows cannot be read, for the cause in unreadable.
	layout     *image.Layout
	unreadable string
	// index is its place in the list, or -1. fields has one for each of that table's columns, and key the places of its key.
	index  int
	fields []image.Field
	key    []int
	links  []*link
}

// bind returns nil for a table that is of no concern.
func (s *scope) bind(ctx context.Context, m image.TableMap) (*table, error) {
	name := s.variables.foldName(sqltext.Name{Database: m.Database, Table: m.Table})
	if !s.family.has(name) {
		return nil, nil
	}
	if t := s.bound[name]; t != nil && bytes.Equal(t.description, m.Columns) {
		return t, nil
	}
	var declared image.Declaration
	err := s.use(ctx, func(conn session) (err error) {
		declared, err = conn.declaration(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	t := &table{name: name, description: m.Columns, index: -1}
	s.bound[name] = t
	if t.layout, t.unreadable = image.NewLayout(m, declared, s.server.MariaDB); t.layout == nil {
		return t, nil
	}
	for _, key := range s.family.keys[name] {
		l, err := newLink(ctx, s, t.layout, key)
		if err != nil {
			return nil, err
		}
		t.links = append(t.links, l)
	}
	if i, listed := s.listed[name]; listed {
		t.index = i
		err = s.bindColumns(ctx, t, declared)
	}
	return t, err
}

func (s *scope) bindColumns(ctx context.Context, t *table, declared image.Declaration) error {
	local := s.list[t.index]
	t.key = keyPlaces(local)
	t.fields = make([]image.Field, len(local.Columns))
	for i, c := range local.Columns {
		// The server does not always compute a virtual column for the log. It does for one that is indexed.
		if declared.Columns[strings.ToLower(c.Name)].Virtual && !slices.Contains(t.key, i) {
			continue
		}
		var err error
		if t.fields[i], err = t.layout.Field(ctx, c.Name, c.Type, s.charsets); err != nil {
			return err
		}
		t.fields[i].ReadAsNull(c.Nulls)
	}
	return nil
}

// keyPlaces returns where each column of a table's key is among its columns.
func keyPlaces(t *tables.Table) (places []int) {
	for _, c := range t.Key() {
		places = append(places, slices.Index(t.Columns, c))
	}
	return places
}

// named returns the members that a statement names, and whether it names anything in the session's database.
func (s *scope) named(statement *sqltext.Statement) (members []sqltext.Name, near bool) {
	for _, name := range statement.Tables {
		name = s.variables.foldName(name)
		near = near || s.near(name)
		for _, m := range s.family.members {
			if m.Name == name || (statement.Kind == sqltext.DropDatabase && m.Database == name.Database) {
				members = append(members, m.Name)
			}
		}
	}
	return members, near
}

// near reports whether a table is in the session's database.
func (s *scope) near(name sqltext.Name) bool {
	return s.variables.fold(name.Database) == s.variables.fold(s.variables["database"])
}

// local returns a table's [tables.Ref.Name], or its whole name if it is in another database.
func (s *scope) local(name sqltext.Name) string {
	if !s.near(name) {
		return quote(name)
	}
	if s.variables["lower_case_table_names"] == "1" {
		return strings.ToLower(name.Table)
	}
	return name.Table
}

// rewrites reports whether a statement may have left a member with other rows than its events say.
func (s *scope) rewrites(statement *sqltext.Statement, name sqltext.Name) bool {
	if statement.Kind != sqltext.Define {
		return true
	}
	i, listed := s.listed[name]
	if !listed {
		return false
	}
	t := s.list[i]
	// The index may be what made the key unique. The column may be added again before the catalogue is looked at, and seem never to have gone.
	return (statement.DropsIndex && t.Primary == nil) ||
		slices.ContainsFunc(t.Columns, func(c *tables.Column) bool { return overlap(statement.DroppedColumns, []string{c.Name}) })
}
