package sdk

import (
	"context"
	"encoding/json"
	"io"
	"iter"
)

// A Parser turns a file into records.
//
// A parser that is also a [Transform] is given the rows that it set aside when
// an operator retries them, and reads them again under its present settings.
type Parser interface {
	// Parse reads a whole file that will not change, from its start or from a
	// cursor that it emitted. It emits runs within [Env.Batch], each with the cursor
	// that follows it, and may reuse a run after emit. xflow fills in their File,
	// First and Last. A parser with no cursors emits nil; after a crash it reads
	// the file again, and xflow skips as many runs as it had taken.
	//
	// It gives a bad record to [Env.SetAside] before it emits a cursor past it. An
	// error marked [Bad] sets aside the rest of the file.
	Parse(ctx context.Context, f File, r *io.SectionReader, from []byte, emit func(rows *Rows, next []byte) error) error
}

// A Formatter turns records into a file.
type Formatter interface {
	// Format writes one whole file of one table. A row is borrowed until the next.
	// Rows that cannot be written go to [Env.SetAside], with no Rows. xflow keeps
	// the records meanwhile, and calls again after a crash.
	Format(ctx context.Context, w io.Writer, t Table, rows iter.Seq2[Row, error]) error
}

// A Transform changes, drops or sets aside records.
type Transform interface {
	// Apply returns what becomes of a batch, and may return in itself. Every run
	// must come out, if only empty, since it may begin or end a file: see
	// [Rows.Like]. The result must last until the next call.
	//
	// Apply must be a pure function of its settings and of each record. The same rows
	// come again, in other batches and to other processes: after a crash, in a fresh
	// copy, in a retry and under `xflow verify`. So what becomes of a record must not
	// depend on earlier calls, on its neighbours, on the time or on chance. A transform
	// that drops what it has seen before loses rows.
	Apply(ctx context.Context, in *Batch) (*Batch, error)
}

// An Expr is a setting that holds a row expression, which xflow passes on
// unevaluated. A []Expr is written as a map, and keeps its order and names.
type Expr struct {
	Name string `json:"name,omitempty"`
	// Source is in HCL's expression syntax. It is empty if the setting is not given.
	Source string `json:"source"`
	// Scope holds, as JSON, each value that Source names other than those of row and
	// meta. Its keys are such as "var.limit", "local.salt", "node.name" and "to.name".
	Scope map[string]json.RawMessage `json:"scope,omitempty"`
}

// An Aside is input that can never succeed as it is: one record, or parts of a file.
type Aside struct {
	// Rows is the run that Row is from, or one like it. If its table has a key, a
	// later record with the same key supersedes this one.
	Rows *Rows
	Row  Row
	// Column names the column at fault, if one is.
	Column string

	Parts []Part

	// Reason says what is wrong. xflow adds the file, sheet, line and column.
	Reason error
	// Again marks a record that other data may yet mend, such as one whose parent
	// row is missing. xflow retries it by itself as more arrives.
	Again bool
	// Foreign, with Again, says that only rows of another table can mend the record, so
	// that more rows of its own table are no reason to retry it.
	Foreign bool
}
