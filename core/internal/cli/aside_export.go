package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// exportRun is about how many bytes of rows the formatter gets at a time.
const exportRun = 1 << 20

// An export is one file to write: an unreadable file, or the rows of one file or table.
type export struct {
	first asideItem
	table sdk.Table
	// last is the ID of its last item.
	last int64
}

type exportKey struct {
	node, task, file, sheet, table, columns string
	whole                                   int64
}

func keyOf(it asideItem, rows *sdk.Rows) exportKey {
	if rows == nil {
		return exportKey{node: it.node.name, whole: it.ID}
	}
	var columns []string
	for _, c := range rows.Table.Columns {
		columns = append(columns, c.Name)
	}
	return exportKey{node: it.node.name, task: it.Task, file: it.File, sheet: it.Sheet, table: it.Table, columns: strings.Join(columns, "\x00")}
}

func (a *app) asideExportCommand() *cobra.Command {
	var f asideFlags
	var plugins pluginFlags
	var dir string
	cmd := &cobra.Command{
		Use: "export [ITEMS] [FILES]", Short: "Write rows as CSV, and files as they were, to mend and send again",
		Example: "  xflow aside export 41-43 > mended.csv\n  xflow aside export --out rejects/",
	}
	f.register(cmd)
	plugins.register(cmd)
	cmd.Flags().StringVar(&dir, "out", "", "write a file for each source in this `folder` (default: one CSV to standard output)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := f.choose(args)
		if err != nil {
			return err
		}
		defer s.states.close()
		services, err := plugins.start(cmd.Context(), a.log)
		if err != nil {
			return err
		}
		defer services.Close()
		e := &exporter{selection: s, csv: services.Instance(service.Spec{Kind: sdk.KindFormat, Code: "csv", Block: "export", Settings: []byte(`{"bom":true}`)})}
		return e.run(cmd.Context(), cmd.OutOrStdout(), dir)
	}
	return cmd
}

type exporter struct {
	*selection
	csv *service.Instance
	// together is set if rows of one layout share a file, whatever their source.
	together bool
}

func (e *exporter) key(it asideItem, rows *sdk.Rows) exportKey {
	key := keyOf(it, rows)
	if e.together && rows != nil {
		return exportKey{columns: key.columns}
	}
	return key
}

func (e *exporter) run(ctx context.Context, stdout io.Writer, dir string) error {
	e.together = dir == ""
	var keys []exportKey
	exports := map[exportKey]*export{}
	for it, err := range e.items() {
		if err != nil {
			return err
		}
		rows, _, err := aside.Record(it.Aside)
		if err != nil {
			return fmt.Errorf("item %d: %w", it.ID, err)
		}
		key := e.key(it, rows)
		if exports[key] == nil {
			keys, exports[key] = append(keys, key), &export{first: it, table: cmp.Or(rows, &sdk.Rows{}).Table}
		}
		exports[key].last = it.ID
	}
	switch {
	case len(keys) == 0:
		return errors.New("nothing is set aside")
	case e.together && len(keys) > 1:
		return usageError("these items make %d files, as their columns differ or some are whole files; give --out FOLDER, or choose fewer", len(keys))
	case e.together:
		return e.write(ctx, stdout, keys[0], exports[keys[0]])
	}
	for _, key := range keys {
		f, err := createIn(dir, exports[key].name(e.formats(exports[key].first)))
		if err != nil {
			return err
		}
		if err := errors.Join(e.write(ctx, f, key, exports[key]), f.Close()); err != nil {
			return fmt.Errorf("%s: %w", f.Name(), err)
		}
		fmt.Fprintln(stdout, printable(f.Name()))
	}
	return nil
}

// formats reports whether an item's pipeline may write its records to files.
func (s *selection) formats(it asideItem) bool {
	return slices.ContainsFunc(s.pipelines, func(p *config.Pipeline) bool { return len(p.Formats) > 0 && strings.HasPrefix(it.Task, p.ID+"/") })
}

// name keeps the source's stem, which may name its table. With apart, rows get a name
// that will not replace the file which holds the rest of their source.
func (x *export) name(apart bool) string {
	it := x.first
	name := path.Base(it.File)
	if !it.Whole {
		name = strings.TrimSuffix(name, path.Ext(name)) + ".csv"
		if it.File == "" || it.File == it.Table {
			name = strings.ReplaceAll(it.Table, "/", "_") + ".csv"
		}
		if apart {
			name = aside.MendedStem(strings.TrimSuffix(name, ".csv"), it.ID) + ".csv"
		}
	}
	if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." || strings.ContainsRune(name, 0) {
		return fmt.Sprintf("item-%d", it.ID)
	}
	return name
}

// createIn makes a new file. If the name is taken, it goes in a numbered subfolder.
func createIn(dir, name string) (*os.File, error) {
	for n, in := 2, dir; ; n, in = n+1, filepath.Join(dir, fmt.Sprint(n)) {
		if err := os.MkdirAll(in, 0o750); err != nil {
			return nil, err
		}
		f, err := os.OpenFile(filepath.Join(in, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
	}
}

func (e *exporter) write(ctx context.Context, w io.Writer, key exportKey, x *export) error {
	if key.whole != 0 {
		return writeWhole(w, x.first)
	}
	// Rows from several stages may differ in their types.
	table := sdk.Table{Name: x.table.Name}
	for _, c := range x.table.Columns {
		table.Columns = append(table.Columns, sdk.Column{Name: c.Name})
	}
	within := *e.selection
	if !e.together {
		within.states, within.filters = nodeStates{x.first.node}, slices.Clone(e.filters)
		for i, f := range within.filters {
			within.filters[i].From, within.filters[i].To = max(f.From, x.first.ID), min(cmp.Or(f.To, x.last), x.last)
		}
	}
	refused, err := e.csv.Format(ctx, w, table, func(yield func(*sdk.Rows, error) bool) {
		run := &sdk.Rows{Table: table}
		for it, err := range within.items() {
			var rows *sdk.Rows
			var row sdk.Row
			if err == nil {
				rows, row, err = aside.Record(it.Aside)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if e.key(it, rows) == key {
				run.Append(sdk.Row{Values: row.Values})
			}
			if run.Size() > exportRun {
				if !yield(run, nil) {
					return
				}
				run.Reset()
			}
		}
		yield(run, nil)
	})
	if err == nil && len(refused) > 0 {
		err = fmt.Errorf("%s could not be written as CSV (%s); xflow aside show --json has them", count(len(refused), "row"), refused[0].Reason)
	}
	return err
}

func writeWhole(w io.Writer, it asideItem) error {
	var content io.Reader
	if it.Body != "" {
		f, err := os.Open(it.node.SpoolPath(it.Body))
		if err != nil {
			return err
		}
		defer f.Close()
		content = f
	} else {
		b, err := sdk.ReadBatch(it.Batch)
		if err != nil {
			return err
		}
		var data bytes.Buffer
		for _, p := range b.Parts {
			data.Write(p.Data)
		}
		content = &data
	}
	_, err := io.Copy(w, content)
	return err
}
