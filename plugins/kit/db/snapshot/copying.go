package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A copying is the sending of one unit, as one file.
type copying struct {
	*Unit
	spools
	env  *sdk.Env
	conn tables.Conn
	// rowValues is [tables.Dialect.RowValues].
	rowValues bool
	// at is the progress that emit stores with its batch.
	at   progress
	emit func(*sdk.Batch) error
	// until, if set, is where Read stands: a fresh copy stops there, and leaves the file open.
	until *progress
	// prefix starts the name of its spool.
	prefix string
	// scanning is set for a comparison, which can set nothing aside.
	scanning bool
	// passed counts the rows that follow the last key, and whose own keys cannot be read.
	passed int
	// shown is what each run tells of the copy, but for the rows that are done. It is nil for a comparison.
	shown *sdk.Progress
}

func newCopying(env *sdk.Env, d tables.Dialect, conn tables.Conn, u *Unit) *copying {
	return &copying{Unit: u, spools: spools{env.DataDir}, env: env, conn: conn, rowValues: d.RowValues}
}

// A Pager is a session with keys that may sort in one way and compare in another.
type Pager interface {
	// Pages reports whether "key > value", repeated, reaches each row of t once.
	Pages(ctx context.Context, t *tables.Table, key []*tables.Column) (bool, error)
}

func (c *copying) run(ctx context.Context) error {
	if c.at.outdated(c.Unit) {
		if err := c.restart(progress{Round: c.at.Round, Again: c.at.Again + 1}); err != nil {
			return err
		}
	}
	key, err := c.steppingKey(ctx)
	c.emit = c.hinting(ctx, key, c.emit)
	switch {
	case err != nil:
	case key != nil:
		err = c.sendSteps(ctx, key)
	default:
		err = c.sendSpool(ctx)
	}
	if err != nil {
		return fmt.Errorf("copy %q: %w", c.Sent.Name, tables.AdviseRead(ctx, c.conn, c.Local, err))
	}
	return nil
}

// steppingKey returns the key to read in steps by, or nil if there is none that
// reaches every row.
func (c *copying) steppingKey(ctx context.Context) ([]*tables.Column, error) {
	key := c.Local.Key()
	if c.at.Digest != "" || slices.ContainsFunc(key, func(c *tables.Column) bool { return c.Unordered }) {
		return nil, nil
	}
	if pager, ok := c.conn.(Pager); ok && key != nil {
		if pages, err := pager.Pages(ctx, c.Local, key); !pages || err != nil {
			return nil, err
		}
	}
	for _, column := range key {
		if column.NotNull {
			continue
		}
		// SQLite lets a primary key be null.
		if null, err := tables.Exists(ctx, c.conn, tables.Statement("SELECT 1 FROM ", c.Local.SQL, " WHERE ", column.SQL, " IS NULL")); null || err != nil {
			return nil, err
		}
	}
	return key, nil
}

func (c *copying) file() *sdk.File {
	id := tables.ID(slices.Concat([]string{c.env.Node, c.env.Pipeline, c.env.Block, c.ID, strconv.FormatInt(c.at.Round, 10), c.at.Digest}, c.at.Key)...)
	if c.at.Again != 0 {
		id = tables.ID(id, strconv.Itoa(c.at.Again))
	}
	if c.RecopiedAt != 0 {
		id += recopyMark + strconv.FormatInt(c.RecopiedAt, 10)
	}
	return &sdk.File{ID: id, Name: c.Sent.Name, ModTime: time.Unix(0, c.at.Round).UTC(), Mode: 0o644}
}

// recopyMark comes before [Unit.RecopiedAt] in a file's ID.
const recopyMark = "-recopied-"

// RecopiedAt returns the [Unit.RecopiedAt] of the copy that a run is part of, or 0.
func RecopiedAt(run *sdk.Rows) int64 {
	if run.File == nil {
		return 0
	}
	_, digits, _ := strings.Cut(run.File.ID, recopyMark)
	at, _ := strconv.ParseInt(digits, 10, 64)
	return at
}

// send emits a run that follows the rows counted so far.
func (c *copying) send(run *sdk.Rows, last bool) error {
	run.File = c.file()
	run.First = c.at.Number == 0
	run.Last = last
	if run.First && c.RecopiedAt != 0 {
		run.SetRecopy()
	}
	c.at.Number += int64(run.Len())
	c.at.Done = last
	if c.shown != nil {
		c.shown.Done = c.at.Number
		run.SetProgress(*c.shown)
	}
	return c.emit(&sdk.Batch{Rows: []*sdk.Rows{run}})
}

// restart gives up a file that cannot be continued, for another that next describes.
func (c *copying) restart(next progress) error {
	abort := &sdk.Rows{Table: c.Sent, File: c.file(), Abort: true}
	begun := c.at.Number > 0 && !c.at.Done
	next.Omitted = c.Local.Omitted
	next.Again = max(next.Again, c.at.Again)
	c.at = next
	if !begun {
		return nil
	}
	c.env.Log.Warn("the copy cannot go on where it stopped, and starts again", "table", c.Sent.Name)
	return c.emit(&sdk.Batch{Rows: []*sdk.Rows{abort}})
}

func (c *copying) full(run *sdk.Rows) bool {
	return run.Len() >= max(c.env.Batch.Rows, 1) || run.Size() >= max(c.env.Batch.Bytes, 1)
}
