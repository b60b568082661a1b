package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// On MySQL 8, LOCK TABLES also locks each table that a locked one's triggers write, even through a
// view, a procedure or a partition. So with buffer_per_table, each table's triggers write to an
// inlet of their own, and xflow moves the entries to the buffer, which no trigger then names.
//
// An inlet's numbers order its own entries. Ticks, from a counter of the server's that needs no
// table, order those of different inlets. An entry takes its tick before its number, so to take
// each time the lowest tick among the inlets' first entries never puts an effect before its cause.

var _ buffer.Gatherer = (*conn)(nil)

const (
	// tickSQL leaves out the server's id, which is in the top byte.
	tickSQL = "UUID_SHORT() & 0xFFFFFFFFFFFFFF"
	// movedColumns are those that a trigger fills in, but for the tick.
	movedColumns = "tbl, op, clock, trail, size, row_key, images"
	// entriesPerMove bounds one transaction of a gathering.
	entriesPerMove = 900
)

func inletName(bufferName, tag string) string { return bufferName + "_" + tag }

func createInletSQL(w *buffer.Watch) string {
	return "CREATE TABLE IF NOT EXISTS " + quote(inletName(w.Buffer.Name, w.Tag)) + ` (seq BIGINT AUTO_INCREMENT PRIMARY KEY, tick BIGINT,
		tbl VARBINARY(32), op TINYINT, clock BIGINT, trail BLOB, size INT, row_key LONGBLOB, images LONGBLOB) ENGINE = InnoDB`
}

// insertEntry returns the statement by which a trigger writes an entry.
func insertEntry(w *buffer.Watch, columns, values string) string {
	if w.Inlet {
		return fmt.Sprintf("INSERT INTO %s (tick, %s) VALUES (%s, %s);", quote(inletName(w.Buffer.Name, w.Tag)), columns, tickSQL, values)
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s);", w.Buffer.SQL, columns, values)
}

// inletsOf lists a buffer's. The session remembers them until it changes a trigger.
func (c *conn) inletsOf(ctx context.Context, bufferName string) ([]tables.Ref, error) {
	if inlets, known := c.inlets[bufferName]; known {
		return inlets, nil
	}
	refs, err := c.Tables(ctx)
	if err != nil {
		return nil, err
	}
	inlets := slices.DeleteFunc(refs, func(r tables.Ref) bool { return !strings.HasPrefix(r.Name, inletName(bufferName, "")) })
	c.inlets = map[string][]tables.Ref{bufferName: inlets}
	return inlets, nil
}

// DropInlets implements [buffer.Gatherer].
func (c *conn) DropInlets(ctx context.Context, bufferName string, keep []string) error {
	inlets, err := c.inletsOf(ctx, bufferName)
	if err != nil {
		return err
	}
	for _, inlet := range inlets {
		if slices.Contains(keep, strings.TrimPrefix(inlet.Name, inletName(bufferName, ""))) {
			continue
		}
		if err := c.Alter(ctx, "DROP TABLE IF EXISTS "+inlet.SQL); err != nil {
			return fmt.Errorf("drop table %s: %w", inlet.Name, err)
		}
	}
	return nil
}

// Gather implements [buffer.Gatherer].
func (c *conn) Gather(ctx context.Context, to tables.Ref) error {
	inlets, err := c.inletsOf(ctx, to.Name)
	if err != nil || len(inlets) == 0 {
		return err
	}
	return gathering{conn: c, inlets: inlets, to: to}.run(ctx)
}

// A gathering moves the entries of some inlets to their buffer.
type gathering struct {
	conn   buffer.Conn
	inlets []tables.Ref
	to     tables.Ref
}

// run ends once it has passed the entries that it first saw, however many more come.
func (g gathering) run(ctx context.Context) error {
	ends, err := g.list(ctx, "DESC LIMIT 1")
	if err != nil {
		return err
	}
	// owed has the last entry of each inlet that has yet to give it.
	owed := map[int]int64{}
	for i, list := range ends {
		if len(list) > 0 {
			owed[i] = list[0].seq
		}
	}
	for len(owed) > 0 {
		lists, err := g.list(ctx, "LIMIT "+strconv.Itoa(entriesPerMove))
		if err != nil {
			return err
		}
		order, rest := mergeByTick(lists, entriesPerMove)
		if err := g.move(ctx, order); err != nil {
			return err
		}
		for i, end := range owed {
			// An inlet whose whole list was moved may have more.
			unlisted := len(rest[i]) == 0 && len(lists[i]) == entriesPerMove && lists[i][entriesPerMove-1].seq < end
			listed := len(rest[i]) > 0 && rest[i][0].seq <= end
			if !listed && !unlisted {
				delete(owed, i)
			}
		}
	}
	return nil
}

// An arrival is an entry in the inlet at some position of a list.
type arrival struct {
	inlet     int
	seq, tick int64
}

// list reads entries from one end of each inlet, as they are at one moment. While it waits for
// an inlet that is locked it holds the others, so it lets go each second for whoever would lock those.
func (g gathering) list(ctx context.Context, clause string) ([][]arrival, error) {
	query := tables.Statement("SELECT /*+ SET_VAR(lock_wait_timeout = 1) */ * FROM (")
	for i, inlet := range g.inlets {
		query.Add(tables.Separator(i, " UNION ALL "), "(SELECT ", strconv.Itoa(i), " inlet, seq, tick FROM ", inlet.SQL, " ORDER BY seq ", clause, ")")
	}
	query.Add(") xflow_inlets ORDER BY seq")
	integer := &tables.Column{Column: sdk.Column{Type: sdk.TypeInt}}
	for {
		lists := make([][]arrival, len(g.inlets))
		err := g.conn.Query(ctx, query, []*tables.Column{integer, integer, integer}, func(row []sdk.Value) error {
			inlet, _ := row[0].Int()
			seq, _ := row[1].Int()
			tick, _ := row[2].Int()
			lists[inlet] = append(lists[inlet], arrival{inlet: int(inlet), seq: seq, tick: tick})
			return nil
		})
		if e, ok := errors.AsType[*mysql.MySQLError](err); !ok || e.Number != lockTimeout {
			return lists, err
		}
	}
}

// mergeByTick takes up to most entries, each list's in its own order, and returns what is left of the lists.
// A list that is not the whole of its inlet has that many, so none is taken before an unlisted one.
func mergeByTick(lists [][]arrival, most int) (order []arrival, rest [][]arrival) {
	rest = slices.Clone(lists)
	for len(order) < most {
		first := -1
		for i, list := range rest {
			if len(list) > 0 && (first < 0 || list[0].tick < rest[first][0].tick) {
				first = i
			}
		}
		if first < 0 {
			break
		}
		order = append(order, rest[first][0])
		rest[first] = rest[first][1:]
	}
	return order, rest
}

// move takes entries to the buffer in one transaction. It finds each by its key, and so
// does not wait for those of a transaction that is still open.
func (g gathering) move(ctx context.Context, order []arrival) error {
	if len(order) == 0 {
		return nil
	}
	seqs, places := make([][]int64, len(g.inlets)), make([][]string, len(g.inlets))
	for place, a := range order {
		seqs[a.inlet] = append(seqs[a.inlet], a.seq)
		places[a.inlet] = append(places[a.inlet], fmt.Sprintf("SELECT %d place, %d n", place, a.seq))
	}
	var selects []string
	for i, inlet := range g.inlets {
		if len(places[i]) > 0 {
			selects = append(selects, fmt.Sprintf("SELECT s.place, %s FROM (%s) s STRAIGHT_JOIN %s b FORCE INDEX (PRIMARY) ON b.seq = s.n",
				movedColumns, strings.Join(places[i], " UNION ALL "), inlet.SQL))
		}
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM (%s) xflow_moved ORDER BY place", g.to.SQL, movedColumns, strings.Join(selects, " UNION ALL "))
	if err := g.conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := tables.Run(ctx, g.conn, insert); err != nil {
		return err
	}
	for i, inlet := range g.inlets {
		if err := buffer.Delete(ctx, g.conn, inlet, seqs[i]); err != nil {
			return err
		}
	}
	return g.conn.Commit(ctx)
}
