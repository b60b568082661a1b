package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var (
	_ buffer.Marker  = (*conn)(nil)
	_ buffer.Limited = (*conn)(nil)
)

// TruncatesUnseen implements [buffer.Truncator].
func (c *conn) TruncatesUnseen() {}

// The parts of a table's [buffer.Marks.Storage]. Those that end in a space are followed by a name.
const (
	// alteredMark is the table's create_time, which every ALTER TABLE renews.
	alteredMark = "altered"
	// idMark is InnoDB's number for the table or a partition, which a rebuild or a truncation renews.
	idMark = "id "
	// partitionMark is the bound of a partition by range or list.
	partitionMark = "partition "
	// uniqueMark lists numbers that fall if a unique index may take more values for the same.
	uniqueMark = "unique "
	// keyMark is the same for the key.
	keyMark = "key"
	// checkMark is set for each of a MariaDB table's checks.
	checkMark = "check "
	// cascadeMark says what a foreign key's cascade, of a delete or an update, can do to the table.
	cascadeMark = "cascade "
)

// The values of a cascadeMark.
const changesRows, removesRows = "changes", "removes"

const (
	ofUsers  = ` AND table_type <> 'VIEW' AND table_name NOT LIKE 'xflow\_%'`
	shapeSQL = `SELECT (SELECT sum(crc32(concat_ws(' ', table_name, column_name, column_type, column_key, ordinal_position)))
		FROM information_schema.columns WHERE table_schema = database()),
	(SELECT sum(crc32(concat_ws(' ', trigger_name, event_object_table, created))) FROM information_schema.triggers WHERE event_object_schema = database())`
	ageSQL        = `timestampdiff(MICROSECOND, max(create_time), now(6)) FROM information_schema.tables WHERE table_schema = database()`
	allAlteredSQL = `SELECT sum(crc32(concat_ws(' ', table_name, create_time))), ` + ageSQL + ofUsers
	alteredSQL    = `SELECT max(create_time), ` + ageSQL + ` AND table_name = ?`

	partitionsSQL = `SELECT DISTINCT partition_name, partition_description, table_name FROM information_schema.partitions
		WHERE table_schema = database() AND table_name = ? AND (partition_method LIKE 'RANGE%' OR partition_method LIKE 'LIST%')`
	finenessSQL = `SELECT column_name, concat_ws(' ', coalesce(character_maximum_length, numeric_precision, 0), coalesce(numeric_scale, datetime_precision, 0),
		coalesce(collation_name NOT LIKE '%\_ci', 1), data_type NOT IN ('char', 'date')), column_type, table_name
		FROM information_schema.columns WHERE table_schema = database() AND table_name = ?`
	tableChecksSQL = `SELECT constraint_name, table_name FROM information_schema.check_constraints WHERE constraint_schema = database() AND table_name = ?`
	createdSQL     = `SELECT trigger_name, created, event_object_table FROM information_schema.triggers WHERE event_object_schema = database() AND event_object_table = ?`
)

// settled returns the first field of a query whose second is the age of a create_time. That counts
// whole seconds, so it waits for the present one to end: a later ALTER TABLE is then sure to show.
func (c *conn) settled(ctx context.Context, query string, args ...string) (string, error) {
	// A file's time may lag a little behind the clock.
	const tick = time.Second + 20*time.Millisecond
	rows, err := tables.Texts(ctx, c, query, args...)
	if err != nil {
		return "", err
	}
	micro, err := strconv.ParseInt(rows[0][1], 10, 64)
	if age := time.Duration(micro) * time.Microsecond; err == nil && age >= 0 && age < tick {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(tick - age):
		}
	}
	return rows[0][0], nil
}

func (c *conn) Shape(ctx context.Context) (string, error) {
	altered, err := c.settled(ctx, allAlteredSQL)
	if err != nil {
		return "", err
	}
	rows, err := tables.Texts(ctx, c, shapeSQL)
	if err != nil {
		return "", err
	}
	ids, err := c.innoDBIDs(ctx, "")
	return tables.ID(altered, fmt.Sprint(rows, ids)), err
}

// Marks implements [buffer.Marker].
func (c *conn) Marks(ctx context.Context, w *buffer.Watch) (*buffer.Marks, error) {
	t := w.Table
	altered, err := c.settled(ctx, alteredSQL, t.Name)
	if err != nil {
		return nil, err
	}
	m := &buffer.Marks{Storage: map[string]string{alteredMark: altered}, Triggers: map[string]string{}}
	for _, mark := range []func(context.Context, *buffer.Watch, *buffer.Marks) error{c.markStorage, c.markColumns, c.markFamily} {
		if err := mark(ctx, w, m); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (c *conn) markStorage(ctx context.Context, w *buffer.Watch, m *buffer.Marks) error {
	ids, err := c.innoDBIDs(ctx, w.Table.Name)
	if err != nil {
		return err
	}
	for partition, id := range ids {
		m.Storage[idMark+partition] = id
	}
	partitions, err := c.aboutTable(ctx, partitionsSQL, w.Table.Name)
	for _, row := range partitions {
		m.Storage[partitionMark+row[0]] = row[1]
	}
	return err
}

func (c *conn) markColumns(ctx context.Context, w *buffer.Watch, m *buffer.Marks) error {
	t := w.Table
	columns, err := c.aboutTable(ctx, finenessSQL, t.Name)
	if err != nil {
		return err
	}
	fineness := map[string]string{}
	for _, row := range columns {
		fineness[row[0]] = row[1]
		var labels []string
		for i, label := range members(row[2]) {
			labels = append(labels, strconv.Itoa(i+1)+" "+label)
		}
		if labels == nil {
			continue
		}
		if m.Columns == nil {
			m.Columns = map[string]buffer.ColumnMarks{}
		}
		m.Columns[row[0]] = buffer.ColumnMarks{Labels: labels}
	}
	m.Storage[keyMark] = tables.Join(t.Key(), " ", func(c *tables.Column) string { return fineness[c.Name] })
	if !c.mariaDB {
		// The rest is for ALTER IGNORE, which MySQL no longer has.
		return nil
	}
	indexes, err := c.aboutTable(ctx, indexesSQL, t.Name)
	if err != nil {
		return err
	}
	for _, row := range indexes {
		m.Storage[uniqueMark+row[0]] += fineness[row[2]] + " "
	}
	checks, err := c.aboutTable(ctx, tableChecksSQL, t.Name)
	for _, row := range checks {
		// A column's own check has the column's name, and comes with every JSON column.
		if t.Column(row[0]) == nil {
			m.Storage[checkMark+row[0]] = "yes"
		}
	}
	return err
}

func (c *conn) markFamily(ctx context.Context, w *buffer.Watch, m *buffer.Marks) error {
	f, err := c.family(ctx, w.Table)
	if err != nil {
		return err
	}
	triggered := map[string]bool{w.Table.Name: true}
	for _, root := range f.cascades() {
		triggered[root.table] = true
		for _, s := range root.next {
			if s.table == w.Table.Name || s.reaches(func(s *step) bool { return s.table == w.Table.Name }) {
				m.Storage[cascadeMark+s.via.name+" "+root.op.String()] = f.effect(s)
			}
		}
	}
	for table := range triggered {
		rows, err := c.aboutTable(ctx, createdSQL, table)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if strings.HasPrefix(row[0], w.Prefix+w.Tag) {
				m.Triggers[row[0]] = row[1]
			}
		}
	}
	return nil
}
