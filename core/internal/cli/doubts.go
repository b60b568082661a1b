package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/site"
)

type doubtFlags struct {
	stateFlags
	pipeline string
	json     *bool
}

func (f *doubtFlags) register(cmd *cobra.Command) {
	f.stateFlags.register(cmd)
	cmd.Flags().StringVar(&f.pipeline, "pipeline", "", "only the doubts of this `pipeline`")
	f.json = jsonFlag(cmd)
}

// list returns the doubts that the flags choose. The caller closes the clients.
func (f *doubtFlags) list(files []string) ([]doubt.Standing, site.Clients, error) {
	c, clients, err := f.visit(files)
	if err != nil {
		return nil, nil, err
	}
	if f.pipeline != "" {
		if _, err := site.FindPipeline(c, f.pipeline); err != nil {
			return nil, clients, err
		}
	}
	list := []doubt.Standing{}
	for _, client := range clients {
		stored, err := client.Store.Doubts()
		if err != nil {
			return nil, clients, fmt.Errorf("%s: %w", client.Node, err)
		}
		list = append(list, doubt.List(c, client.Node, stored)...)
	}
	return slices.DeleteFunc(list, func(d doubt.Standing) bool { return f.pipeline != "" && d.Pipeline != f.pipeline }), clients, nil
}

func doubtsCommand() *cobra.Command {
	var f doubtFlags
	cmd := &cobra.Command{
		Use: "doubts [FILES]", Short: "List the tables and files that may be wrong at a target, and why", Args: cobra.ArbitraryArgs,
		Long: `List the tables and files that may be wrong at a target, and why.

While a doubt stands, run --once and status --check exit with 3. It ends when its
cause does, when xflow verify, an audit or a healing finds the table equal, or when
you dismiss it.`,
	}
	f.register(cmd)
	cmd.AddCommand(doubtsDismissCommand())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		list, clients, err := f.list(args)
		clients.Close()
		if err != nil {
			return err
		}
		if *f.json {
			return printJSON(cmd.OutOrStdout(), map[string]any{"doubts": list})
		}
		printDoubts(cmd.OutOrStdout(), list)
		return nil
	}
	return cmd
}

func printDoubts(w io.Writer, list []doubt.Standing) {
	if len(list) == 0 {
		fmt.Fprintln(w, "Nothing is in doubt.")
	}
	for _, d := range list {
		fmt.Fprintf(w, "%d  %s  %s at %s, since %s\n", d.ID, d.Subject(), d.Pipeline, d.Node, d.Since.Local().Format(time.DateTime))
		fmt.Fprintf(w, "   %s\n", printable(d.Explain()))
	}
}

func doubtsDismissCommand() *cobra.Command {
	var f doubtFlags
	cmd := &cobra.Command{
		Use: "dismiss NUMBERS|--all [FILES]", Short: "Accept doubts, so that they no longer count",
		Long: "Accept doubts, so that they no longer count. Nothing is mended.\nOne whose cause goes on stays dismissed; one whose cause happens again comes back.",
	}
	f.register(cmd)
	all := cmd.Flags().Bool("all", false, "dismiss every doubt")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var numbers []int64
		var files []string
		for _, arg := range args {
			if n, err := strconv.ParseInt(arg, 10, 64); err == nil {
				numbers = append(numbers, n)
			} else {
				files = append(files, arg)
			}
		}
		if *all == (len(numbers) > 0) {
			return usageError("give the doubts' numbers, or --all")
		}
		list, clients, err := f.list(files)
		defer clients.Close()
		if err == nil && !*all {
			list, err = numberedDoubts(list, numbers)
		}
		if err != nil {
			return err
		}
		for _, d := range list {
			client, _ := clients.Find(d.Node)
			if err := client.Store.DismissDoubt(d.ID); err != nil {
				return fmt.Errorf("%s: %w", d.Node, err)
			}
		}
		if *f.json {
			return printJSON(cmd.OutOrStdout(), map[string]int{"dismissed": len(list)})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Dismissed %s.\n", count(len(list), "doubt"))
		return err
	}
	return cmd
}

// numberedDoubts picks doubts by their numbers, each of which must name just one.
func numberedDoubts(list []doubt.Standing, numbers []int64) (picked []doubt.Standing, err error) {
	for _, n := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		named := slices.DeleteFunc(slices.Clone(list), func(d doubt.Standing) bool { return d.ID != n })
		switch {
		case len(named) == 0:
			return nil, fmt.Errorf("there is no doubt %d; see xflow doubts", n)
		case len(named) > 1:
			return nil, usageError("%s and %s each have a doubt %d; choose one with --node", named[0].Node, named[1].Node, n)
		}
		picked = append(picked, named[0])
	}
	return picked, nil
}
