package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/site"
)

func (a *app) asideRetryCommand() *cobra.Command {
	var f asideFlags
	run := runFlags{once: true, idle: true}
	cmd := &cobra.Command{
		Use: "retry ITEMS|--all [FILES]", Short: "Put items through the pipeline again, from the stage that refused them",
		Long: "A running node retries its items within a second. A node that is not running is run for this alone, and reads no source.",
	}
	f.register(cmd)
	run.registerLink(cmd)
	f.all = cmd.Flags().Bool("all", false, "retry every item")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := f.choose(args)
		if err != nil {
			return err
		}
		defer s.clients.Close()
		if err := run.check(cmd); err != nil {
			return err
		}
		run.configFlags = f.configFlags
		asked, err := s.items.MarkForRetry()
		if err == nil && asked > 0 {
			err = s.clients.AwaitRetries(cmd.Context(), run.timeout, a.host(&run, s.files))
		}
		if errors.Is(err, site.ErrStillRetrying) {
			return exitError{exitTimeout, err}
		}
		if err != nil {
			return err
		}
		left, err := s.items.Count()
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), map[string]int{"retried": asked, "left": left})
		} else {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Retried %s.\n", count(asked, "item"))
		}
		if err == nil && left > 0 {
			err = exitError{exitAside, fmt.Errorf("done, with %s still set aside", count(left, "item"))}
		}
		return err
	}
	return cmd
}
