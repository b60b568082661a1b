package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/cutover"
	"github.com/xflow-etl/xflow/core/internal/identity"
)

// shownDigits is how much of a checksum the text shows.
const shownDigits = 16

// keysOf finds nodes' keys in a configuration, which may be nil, and else in the state folder.
func (f *configFlags) keysOf(c *config.Config) cutover.Keys {
	return func(node string) []identity.PublicKey {
		if config.CheckName(node) != nil {
			return nil
		}
		ring := identity.NewRing(f.folder().Keys(), map[string][]identity.PublicKey{node: nil})
		if c != nil {
			ring = f.folder().Ring(c)
		}
		// Its only errors say that none is known.
		keys, _ := ring.Keys(node)
		return keys
	}
}

func checkProofs(proofs []cutover.Proof, keys cutover.Keys) (findings []cutover.Finding, err error) {
	for _, p := range proofs {
		finding, err := p.Check(keys)
		if err != nil {
			return nil, err
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

func inspectReport(w io.Writer, name string, file []byte, keys cutover.Keys, asJSON bool) error {
	report, err := cutover.ReadReport(file)
	var findings []cutover.Finding
	if err == nil {
		findings, err = checkProofs(report.Proofs, keys)
	}
	if err != nil {
		return fmt.Errorf("%s is no valid report: %s", name, printable(err.Error()))
	}
	var unknown error
	for _, f := range findings {
		for _, by := range f.Signers {
			if !by.Known {
				unknown = exitError{exitAside, fmt.Errorf("no key of %s is known here, so anyone may have signed for it; give FILES that list its public_keys, or --state", printable(by.Node))}
			}
		}
	}
	if asJSON {
		return errors.Join(printJSON(w, map[string]any{"kind": "cutover", "version": report.Version, "valid": unknown == nil, "streams": findings}), unknown)
	}
	fmt.Fprintf(w, "A cut-over report, format version %d.\n", report.Version)
	return errors.Join(printFindings(w, findings, true), unknown)
}

func printFindings(w io.Writer, findings []cutover.Finding, withSigners bool) error {
	for _, f := range findings {
		fmt.Fprintln(w, printable(fmt.Sprintf("%s -> %s  %s", f.From, f.To, f.Task)))
		if err := printTable(w, tableRows(f.Tables)); err != nil {
			return err
		}
		for _, c := range f.Counters {
			theirs := fmt.Sprintf("%s goes on after %d", f.To, c.Target)
			if c.Target == 0 {
				theirs = fmt.Sprintf("at %s it has no counter, or one that keeps to other ids", f.To)
			}
			fmt.Fprintln(w, printable(fmt.Sprintf("%s.%s: the last id was %d; %s", c.Table, c.Column, c.Source, theirs)))
		}
		if withSigners {
			printSigners(w, f.Signers)
		}
	}
	return nil
}

func tableRows(tables []cutover.TablePair) [][]string {
	verdicts := map[cutover.Variance]string{
		"": "equal", cutover.Respelled: "equal, in the target's own spelling", cutover.Shared: "equal, beside the target's other rows",
	}
	short := func(checksum string) string { return printable(checksum[:min(len(checksum), shownDigits)]) }
	rows := [][]string{{"TABLE", "SOURCE", "CHECKSUM", "TARGET", "CHECKSUM", "ROWS ARE"}}
	for _, t := range tables {
		rows = append(rows, []string{
			printable(t.Table), strconv.FormatInt(t.Source.Rows, 10), short(t.Source.Checksum),
			strconv.FormatInt(t.Target.Rows, 10), short(t.Target.Checksum), verdicts[t.Variance],
		})
	}
	return rows
}

func printSigners(w io.Writer, signers []cutover.Signer) {
	for _, by := range signers {
		state := "valid"
		if !by.Known {
			state = "unchecked"
		}
		fmt.Fprintf(w, "%s %s: signature %s, key %s, %s\n", by.Role, printable(by.Node), state, by.KeyID, by.Time.Format(time.RFC3339))
	}
}
