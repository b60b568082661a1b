package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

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
		defer s.clients.Close()
		services, err := plugins.start(cmd.Context(), a.log)
		if err != nil {
			return err
		}
		defer services.Close()
		e := aside.Exporter{Selection: s.items, WriteCSV: csvWriter(services), ToFiles: s.formats}
		if dir != "" {
			return e.ToFolder(cmd.Context(), dir, func(path string) { fmt.Fprintln(cmd.OutOrStdout(), printable(path)) })
		}
		err = e.ToWriter(cmd.Context(), cmd.OutOrStdout())
		if errors.Is(err, aside.ErrSeveralFiles) {
			return usageError("%w; give --out FOLDER, or choose fewer", err)
		}
		return err
	}
	return cmd
}

// formats reports whether a task's pipeline may write its records to files.
func (s *selection) formats(task string) bool {
	return slices.ContainsFunc(s.pipelines, func(p *config.Pipeline) bool { return len(p.Formats) > 0 && strings.HasPrefix(task, p.ID+"/") })
}

// csvWriter writes rows with the built-in formatter, so that they are safe to open in a spreadsheet.
func csvWriter(services *service.Manager) func(context.Context, io.Writer, sdk.Table, iter.Seq2[*sdk.Rows, error]) error {
	csv := services.Instance(service.Spec{Kind: sdk.KindFormat, Code: "csv", Block: "export", Settings: []byte(`{"bom":true}`)})
	return func(ctx context.Context, w io.Writer, table sdk.Table, rows iter.Seq2[*sdk.Rows, error]) error {
		refused, err := csv.Format(ctx, w, table, rows)
		if err == nil && len(refused) > 0 {
			err = fmt.Errorf("%s could not be written as CSV (%s); xflow aside show --json has them", count(len(refused), "row"), refused[0].Reason)
		}
		return err
	}
}
