package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/oneoff"
	"github.com/xflow-etl/xflow/core/internal/peek"
	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

type peekFlags struct {
	reading readingFlags
	plugins pluginFlags
	rows    int
	json    *bool
}

func peekCommand() *cobra.Command {
	var f peekFlags
	cmd := &cobra.Command{
		Use: "peek FILE", Short: "Show a file's first rows, and the settings that read them", Args: cobra.ExactArgs(1),
		Long: "Show a file's first rows, and the settings that read them.\n" +
			"It suggests types and a charset, and reads the whole file to check them. Nothing acts on a suggestion until you give it.",
		Example: "  xflow peek readings.csv\n  xflow peek export.txt --from csv --charset gbk --set header_line=3",
		RunE:    func(cmd *cobra.Command, args []string) error { return f.peek(cmd, args[0]) },
	}
	f.reading.register(cmd, "another setting of the parser, as `NAME=VALUE`")
	f.plugins.register(cmd)
	cmd.Flags().IntVarP(&f.rows, "rows", "n", 10, "how many rows to show")
	f.json = jsonFlag(cmd)
	return cmd
}

// check returns a look at a file, which lacks only its reader.
func (f *peekFlags) check(path string) (*peek.Peek, error) {
	given, _, err := f.reading.read()
	if err != nil {
		return nil, err
	}
	format := cmp.Or(f.reading.from, reading.FormatOf(path))
	info, err := os.Stat(path)
	switch {
	case err != nil && oneoff.LikeAddress(path):
		return nil, usageError("FILE is a file of records, not a database")
	case err != nil:
		return nil, usageError("%s", printable(err.Error()))
	case !info.Mode().IsRegular():
		return nil, usageError("%s is not a regular file", printable(path))
	case format == "":
		return nil, usageError("the name %s does not tell its format; give --from", printable(path))
	case f.rows < 0:
		return nil, usageError("--rows cannot be negative")
	}
	return &peek.Peek{Path: path, Format: format, Given: given.ForFile(path, format), Rows: f.rows, Notices: &peek.Notices{}}, nil
}

func (f *peekFlags) peek(cmd *cobra.Command, path string) error {
	p, err := f.check(path)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	reader, end, err := f.plugins.startReader(ctx, slog.New(p.Notices))
	if err != nil {
		return err
	}
	defer end()
	if err := reader.Check(ctx, p.Format, p.Given); err != nil {
		return exitError{exitUsage, err}
	}
	p.Reader = reader
	text := &peekText{screen: terminal.Open(cmd.OutOrStdout())}
	if !*f.json {
		p.Show = text.showRows
	}
	report, fault := p.Run(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if *f.json {
		err = printJSON(cmd.OutOrStdout(), peekJSON(p, report, fault))
	} else {
		err = text.showReport(p, report, fault == nil)
	}
	if fault != nil {
		return fmt.Errorf("%s: %s", printable(path), printable(fault.Error()))
	}
	return err
}
