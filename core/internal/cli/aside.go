package cli

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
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
	states nodeStates
	// filters do not overlap.
	filters []store.AsideFilter
	files   []string
	// pipelines are those of the files.
	pipelines []*config.Pipeline
}

// An asideItem is an item, and the node that keeps it.
type asideItem struct {
	node nodeState
	*store.Aside
}

var itemRange = regexp.MustCompile(`^(\d{1,18})(?:-(\d{1,18}))?$`)

// choose reads [ITEMS] [FILES]. The caller closes the selection's states.
func (f *asideFlags) choose(args []string) (*selection, error) {
	s := &selection{}
	for _, arg := range args {
		m := itemRange.FindStringSubmatch(arg)
		if m == nil {
			s.files = append(s.files, arg)
			continue
		}
		from, _ := strconv.ParseInt(m[1], 10, 64)
		to, _ := strconv.ParseInt(cmp.Or(m[2], m[1]), 10, 64)
		if to < max(from, 1) {
			return nil, usageError("%s names no item", arg)
		}
		s.filters = append(s.filters, store.AsideFilter{From: from, To: to})
	}
	numbered := len(s.filters) > 0
	if f.all != nil && *f.all == numbered {
		return nil, usageError("give the items' numbers, or --all")
	}
	c, states, err := f.visit(s.files)
	s.states = states
	if c != nil {
		s.pipelines = c.Pipelines
	}
	if err == nil && f.pipeline != "" {
		var p *config.Pipeline
		if p, err = checkPipeline(c, f.pipeline); err == nil {
			f.pipeline = p.ID
		}
	}
	if !numbered {
		s.filters = []store.AsideFilter{{}}
	}
	for i := range s.filters {
		s.filters[i].Pipeline = f.pipeline
	}
	if numbered && err == nil {
		err = s.narrow()
	}
	if err != nil {
		states.close()
		return nil, err
	}
	return s, nil
}

// narrow checks that numbers name items, and of one node, since each counts its own.
func (s *selection) narrow() error {
	var holders []string
	for _, filter := range s.filters {
		found := false
		for _, state := range s.states {
			n, err := state.CountAsides(filter)
			if err != nil {
				return err
			}
			if found = found || n > 0; n > 0 && !slices.Contains(holders, state.name) {
				holders = append(holders, state.name)
			}
		}
		if !found && filter.From == filter.To {
			return fmt.Errorf("there is no item %d; see xflow aside list", filter.From)
		} else if !found {
			return fmt.Errorf("there is no item from %d to %d; see xflow aside list", filter.From, filter.To)
		}
	}
	if len(holders) > 1 {
		return usageError("%s each have items of those numbers; choose one with --node", strings.Join(holders, " and "))
	}
	slices.SortFunc(s.filters, func(a, b store.AsideFilter) int { return cmp.Compare(a.From, b.From) })
	for i := 1; i < len(s.filters); i++ {
		end := s.filters[i-1].To
		s.filters[i].From, s.filters[i].To = max(s.filters[i].From, end+1), max(s.filters[i].To, end)
	}
	return nil
}

func (s *selection) items() iter.Seq2[asideItem, error] {
	return func(yield func(asideItem, error) bool) {
		for _, state := range s.states {
			for _, filter := range s.filters {
				for item, err := range state.Asides(filter) {
					if !yield(asideItem{state, item}, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// total adds up what do returns for each node and filter.
func (s *selection) total(do func(*store.Store, store.AsideFilter) (int, error)) (sum int, err error) {
	for _, state := range s.states {
		for _, filter := range s.filters {
			n, err := do(state.Store, filter)
			if sum += n; err != nil {
				return sum, fmt.Errorf("%s: %w", state.name, err)
			}
		}
	}
	return sum, nil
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
		defer s.states.close()
		chosen, err := s.total((*store.Store).CountAsides)
		if err != nil {
			return err
		}
		dropped, err := s.total((*store.Store).DropAsides)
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
