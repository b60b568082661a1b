package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/cutover"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/disk"
)

func (a *app) cutoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cutover PIPELINE [FILES]", Short: "Prove that the target can take the source's place, and write a signed report", Args: cobra.MinimumNArgs(1),
		Long: `Prove that the target can take the source's place, and write a signed report.

Stop the application first, and run it where the source's node is. It waits, compares every
table, and moves the target's sequences on. xflow inspect checks the report.
It writes none, and exits with 1, if a row differs or the source is still being
written; or with 3 if something is set aside or in doubt.`,
	}
	f := newAwaitFlags(cmd)
	path := cmd.Flags().String("report", "", "the `file` to write (default: PIPELINE-cutover.json)")
	quiet := cmd.Flags().Duration("quiet-period", 2*time.Second, "how long the source must be seen not to change, beside the comparison")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *path == "" {
			*path = args[0] + "-cutover.json"
		}
		_, replies, err := f.await(a, cmd, args, node.Request{Action: node.Cutover, QuietPeriod: *quiet}, func(streams []site.SentStream) error {
			return errors.Join(checkOneWay(streams), checkWritable(*path))
		})
		if err != nil {
			return failedCutover(cmd.OutOrStdout(), replies, *asJSON, err)
		}
		var proofs []cutover.Proof
		for _, reply := range replies {
			proofs = append(proofs, *reply.Cutover.Proof)
		}
		findings, err := checkProofs(proofs, f.state.keysOf(nil))
		if err != nil {
			return err
		}
		if err := writeReport(*path, cutover.NewReport(proofs)); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"equal": true, "report": *path, "streams": findings})
		}
		err = printFindings(cmd.OutOrStdout(), findings, false)
		fmt.Fprintf(cmd.OutOrStdout(), "The target can take over. The signed report is %s.\n", *path)
		return err
	}
	return cmd
}

func checkOneWay(streams []site.SentStream) error {
	for _, s := range streams {
		if err := verify.Comparable(s.Stream); err != nil {
			return exitError{exitUsage, err}
		}
		if s.Pipeline.TwoWay() && s.From != streams[0].From {
			return usageError("this pipeline is two-way; say with --node which side is being left")
		}
	}
	return nil
}

// checkWritable finds a mistake in --report before the application has been kept waiting for it.
func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usageError("--report: %s is not a plain file", path)
	}
	if !replaceable(path) {
		return usageError("--report: %s exists, and is no report; name another file", path)
	}
	probe, err := os.CreateTemp(filepath.Dir(path), ".xflow-*")
	if err != nil {
		return usageError("--report: %s cannot be written: %w", path, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// replaceable reports whether a file is missing, is empty, or starts as a report does.
func replaceable(path string) bool {
	const headSize = 256
	f, err := os.Open(path)
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, headSize))
	return err == nil && (len(head) == 0 || cutover.IsReport(head))
}

func writeReport(path string, report cutover.Report) error {
	text, err := json.MarshalIndent(report, "", "  ")
	if err == nil {
		err = disk.Replace(path, append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}

// failedCutover names the rows that differ, and what is set aside or in doubt.
func failedCutover(w io.Writer, replies []node.Reply, asJSON bool, why error) error {
	tables, concerns := []verify.TableReport{}, []string{}
	onlyConcerns := true
	for _, reply := range replies {
		tables = append(tables, reply.Cutover.Tables...)
		concerns = append(concerns, reply.Cutover.Concerns...)
		onlyConcerns = onlyConcerns && (reply.Error == "" || len(reply.Cutover.Concerns) > 0)
	}
	tables = slices.DeleteFunc(tables, func(t verify.TableReport) bool { return t.Differing == 0 })
	switch {
	case statusOf(why) == exitUsage:
		return why
	case len(tables)+len(concerns) == 0:
	case asJSON:
		why = errors.Join(why, printJSON(w, map[string]any{"equal": false, "tables": tables, "concerns": concerns}))
	default:
		printDifferences(w, tables)
		printConcerns(w, concerns)
	}
	why = fmt.Errorf("no cut-over, and no report: %w", why)
	if len(concerns) > 0 && onlyConcerns && statusOf(why) == exitFailed {
		return exitError{exitAside, why}
	}
	return why
}
