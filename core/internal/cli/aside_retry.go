package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/store"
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
		defer s.states.close()
		if err := run.check(cmd); err != nil {
			return err
		}
		run.configFlags = f.configFlags
		asked, err := s.total((*store.Store).AskRetry)
		if err == nil && asked > 0 {
			err = a.retry(cmd.Context(), &run, s)
		}
		if err != nil {
			return err
		}
		left, err := s.total((*store.Store).CountAsides)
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

// retry returns once the marked items have been tried. If one of their nodes is
// not running, it runs every node here that is not, so that the data can travel on.
func (a *app) retry(ctx context.Context, run *runFlags, s *selection) error {
	marked := func(running bool) (bool, error) {
		for _, state := range s.states {
			places, err := state.RetriesAsked()
			if err != nil || (len(places) > 0 && state.Running() == running) {
				return err == nil, err
			}
		}
		return false, nil
	}
	if idle, err := marked(false); err != nil {
		return err
	} else if idle {
		if err := a.runIdle(ctx, run, s.files); err != nil {
			return err
		}
	}
	for start := time.Now(); ; retry.Sleep(ctx, 100*time.Millisecond) {
		if waiting, err := marked(true); err != nil || !waiting {
			return err
		}
		if run.timeout > 0 && time.Since(start) > run.timeout {
			return exitError{exitTimeout, errors.New("--timeout passed; the running node will go on with the retry")}
		}
	}
}
