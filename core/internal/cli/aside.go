package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/site"
)

func (a *app) asideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "aside", Short: "See, export, retry or drop what is set aside", Args: cobra.NoArgs,
		Long: "An item is a row or a file that could not go on. It is kept at the node that refused it.\nITEMS are numbers, such as 41, or ranges, such as 7-12.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(asideListCommand(), asideShowCommand(), a.asideExportCommand(), a.asideRetryCommand(), asideDropCommand())
	return cmd
}

type asideFlags struct {
	stateFlags
	pipeline string
	// all is nil for commands that take every item unless told otherwise.
	all *bool
}

func (f *asideFlags) register(cmd *cobra.Command) {
	f.stateFlags.register(cmd)
	cmd.Flags().StringVar(&f.pipeline, "pipeline", "", "only the items of this `pipeline`")
}

// A selection is the items that a command's arguments name.
type selection struct {
	items   aside.Selection
	clients site.Clients
	files   []string
	// pipelines are those of the files.
	pipelines []*config.Pipeline
}

var itemRange = regexp.MustCompile(`^(\d{1,18})(?:-(\d{1,18}))?$`)

// splitItems tells [ITEMS] from [FILES].
func splitItems(args []string) (ranges []aside.Range, files []string, err error) {
	for _, arg := range args {
		m := itemRange.FindStringSubmatch(arg)
		if m == nil {
			files = append(files, arg)
			continue
		}
		from, _ := strconv.ParseInt(m[1], 10, 64)
		to, _ := strconv.ParseInt(cmp.Or(m[2], m[1]), 10, 64)
		if to < max(from, 1) {
			return nil, nil, usageError("%s names no item", arg)
		}
		ranges = append(ranges, aside.Range{From: from, To: to})
	}
	return ranges, files, nil
}

// choose reads [ITEMS] [FILES]. The caller closes the selection's clients.
func (f *asideFlags) choose(args []string) (*selection, error) {
	ranges, files, err := splitItems(args)
	if err != nil {
		return nil, err
	}
	if f.all != nil && *f.all == (len(ranges) > 0) {
		return nil, usageError("give the items' numbers, or --all")
	}
	c, clients, err := f.visit(files)
	if err != nil {
		return nil, err
	}
	items, err := f.selectItems(c, clients, ranges)
	if err != nil {
		clients.Close()
		return nil, err
	}
	return &selection{items: items, clients: clients, files: files, pipelines: c.Pipelines}, nil
}

func (f *asideFlags) selectItems(c *config.Config, clients site.Clients, ranges []aside.Range) (aside.Selection, error) {
	var pipeline string
	if f.pipeline != "" {
		p, err := site.FindPipeline(c, f.pipeline)
		if err != nil {
			return aside.Selection{}, err
		}
		pipeline = p.ID
	}
	var holders []aside.Holder
	for _, client := range clients {
		holders = append(holders, aside.Holder(client))
	}
	nodes, err := aside.Locate(holders, pipeline, ranges)
	if err != nil {
		return aside.Selection{}, err
	}
	if len(nodes) > 1 {
		return aside.Selection{}, usageError("%s each have items of those numbers; choose one with --node", strings.Join(nodes, " and "))
	}
	return aside.Select(holders, pipeline, ranges), nil
}

func asideDropCommand() *cobra.Command {
	var f asideFlags
	cmd := &cobra.Command{Use: "drop ITEMS|--all [FILES]", Short: "Delete items for good"}
	f.register(cmd)
	f.all = cmd.Flags().Bool("all", false, "drop every item")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := f.choose(args)
		if err != nil {
			return err
		}
		defer s.clients.Close()
		chosen, err := s.items.Count()
		if err != nil {
			return err
		}
		dropped, err := s.items.Drop()
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), map[string]int{"dropped": dropped})
		} else {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Dropped %s.\n", count(dropped, "item"))
		}
		if err == nil && dropped < chosen {
			err = fmt.Errorf("%s in the middle of a retry stayed; drop again once it has ended", count(chosen-dropped, "item"))
		}
		return err
	}
	return cmd
}
