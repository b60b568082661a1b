package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/golden"
)

// The text report shows so much of a test's differences; --json has them all.
const (
	shownFiles = 20
	shownLines = 40
	shownWidth = 1000
)

type testResult struct {
	Name     string `json:"name"`
	Pipeline string `json:"pipeline"`
	Golden   string `json:"golden"`
	// Status is "passed", "failed" or "updated".
	Status string `json:"status"`
	// Error says why a test could not be run to its end.
	Error       string              `json:"error,omitempty"`
	Differences []golden.Difference `json:"differences"`
}

// A testReport prints each result as it comes, or all as JSON at the end.
type testReport struct {
	out    io.Writer
	asJSON bool

	results           []testResult
	failed, differing int
	badInput          bool
}

func (r *testReport) add(t *config.Test, differences []golden.Difference, update bool, err error) {
	result := testResult{Name: t.Name, Pipeline: t.Pipeline, Golden: nearby(t.Golden), Status: "passed", Differences: append([]golden.Difference{}, differences...)}
	word := "ok"
	switch {
	case err != nil:
		word, result.Status, result.Error = "FAIL", "failed", err.Error()
		r.failed, r.badInput = r.failed+1, r.badInput || errors.Is(err, golden.ErrInput)
	case len(differences) > 0 && update:
		word, result.Status = "updated", "updated"
	case len(differences) > 0:
		word, result.Status = "FAIL", "failed"
		r.failed, r.differing = r.failed+1, r.differing+1
	}
	if r.results = append(r.results, result); r.asJSON {
		return
	}
	fmt.Fprintf(r.out, "%-7s %s (%s)\n", word, t.Name, t.Place())
	if r.indented(result.Error); err == nil {
		r.printDifferences(result)
	}
}

func (r *testReport) printDifferences(result testResult) {
	labels := map[golden.Kind]string{
		golden.Changed: "differs (- golden, + this run):", golden.Missing: "is golden, but this run did not give it:", golden.Unexpected: "is not golden, but this run gave it:",
	}
	verbs := map[golden.Kind]string{golden.Changed: "rewrote", golden.Missing: "removed", golden.Unexpected: "added"}
	for i, d := range result.Differences {
		file := printable(filepath.Join(result.Golden, d.File))
		switch {
		case i == shownFiles:
			fmt.Fprintf(r.out, "  … and %s\n", count(len(result.Differences)-i, "more file"))
			return
		case result.Status == "updated":
			fmt.Fprintf(r.out, "  %s %s\n", verbs[d.Kind], file)
		default:
			fmt.Fprintf(r.out, "  %s %s\n", file, labels[d.Kind])
			r.indented(d.Diff)
		}
	}
}

func (r *testReport) indented(text string) {
	shown := 0
	for line := range strings.Lines(text) {
		if shown++; shown > shownLines {
			fmt.Fprintln(r.out, "    … (--json has the rest)")
			return
		}
		if line = strings.TrimSuffix(line, "\n"); len(line) > shownWidth {
			line = strings.ToValidUTF8(line[:shownWidth], "") + "…"
		}
		fmt.Fprintln(r.out, "   ", printable(line))
	}
}

// end prints the summary, and returns an error if a test has failed.
func (r *testReport) end() (err error) {
	if r.asJSON {
		err = printJSON(r.out, struct {
			Passed bool         `json:"passed"`
			Tests  []testResult `json:"tests"`
		}{r.failed == 0, r.results})
	} else if r.failed == 0 {
		_, err = fmt.Fprintf(r.out, "Passed: %s.\n", count(len(r.results), "test"))
	}
	if r.failed == 0 || err != nil {
		return err
	}
	err = fmt.Errorf("%d of %s failed", r.failed, count(len(r.results), "test"))
	switch {
	case r.badInput:
		return exitError{exitUsage, err}
	case r.differing > 0:
		return fmt.Errorf("%w; if the new results are right, accept them with xflow test --update", err)
	}
	return err
}

// nearby shortens an absolute path to one from the current folder, if that is shorter.
func nearby(path string) string {
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, path); err == nil && len(relative) < len(path) {
		return relative
	}
	return path
}
