package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/cutover"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/sdk"
)

type inspection struct {
	Version int `json:"version"`
	packet.Head
	Recipients []packet.Recipient `json:"recipients"`
	// Signature is "valid", "unchecked" where the key is not known, or "invalid".
	Signature string `json:"signature"`
	Problem   string `json:"problem,omitempty"`
	// Receipt is what a receipt says.
	Receipt *delivery.Receipt `json:"receipt,omitempty"`
}

func inspectCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:   "inspect FILE [FILES]",
		Short: "Check a packet or a cut-over's report, and show what it says",
		Long: `Check a packet or a cut-over's report, and show what it says.

FILE is a message saved from the broker, a file of an outbox, a receipt from
xflow trace --export, a report from xflow cutover, or - for standard input.
The signer's key comes from FILES or the state folder.`,
		Args: cobra.MinimumNArgs(1),
	}
	f.register(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := readInspected(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		var c *config.Config
		if len(args) > 1 {
			if c, err = f.structure(args[1:]); err != nil {
				return err
			}
		}
		if cutover.IsReport(file) {
			return inspectReport(cmd.OutOrStdout(), args[0], file, f.keysOf(c), *asJSON)
		}
		p, err := packet.Parse(file)
		if err != nil {
			return fmt.Errorf("%s would be refused: %w", args[0], err)
		}
		signers := map[string][]identity.PublicKey{}
		if config.CheckName(p.Signer) == nil {
			signers[p.Signer] = nil
		}
		ring := identity.NewRing(f.folder().Keys(), signers)
		if c != nil {
			ring = f.folder().Ring(c)
		}
		report, problem := inspect(p, ring)
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.print(cmd.OutOrStdout(), p.XML())
		}
		if problem != nil {
			return fmt.Errorf("%s would be refused: %w", args[0], problem)
		}
		return err
	}
	return cmd
}

func readInspected(name string, in io.Reader) ([]byte, error) {
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return nil, exitError{exitUsage, err}
		}
		defer f.Close()
		in = f
	}
	return io.ReadAll(io.LimitReader(in, sdk.MaxOutput+packet.FragmentSize))
}

func inspect(p *packet.Packet, ring *identity.Ring) (inspection, error) {
	report := inspection{Version: packet.Version, Head: p.Head, Signature: "unchecked"}
	// A receipt has no stages, and a packet in an outbox no recipients: in JSON both are still lists.
	report.Before, report.Recipients = append(packet.Stages{}, p.Before...), append([]packet.Recipient{}, p.Recipients...)
	problem := p.Check()
	if key, err := ring.Key(p.Signer, p.KeyID); err == nil {
		if report.Signature, problem = "valid", p.Verify(key); problem != nil {
			report.Signature = "invalid"
		}
	}
	if problem != nil {
		report.Problem = problem.Error()
	} else if r := new(delivery.Receipt); p.Kind == packet.Receipt && json.Unmarshal(p.Content, r) == nil {
		report.Receipt = r
	}
	return report, problem
}

func (r inspection) print(w io.Writer, header []byte) error {
	rows := [][]string{
		{"kind", fmt.Sprintf("%s, format version %d", r.Kind, r.Version)},
		{"event", r.Event},
		{"task", r.Task},
		{"priority", strconv.Itoa(r.Priority)},
		{"created", r.Created.Format(time.RFC3339)},
		{"origin", fmt.Sprintf("%s (%s)", r.Origin, r.From)},
		{"signer", fmt.Sprintf("%s, key %s, signature %s", r.Signer, r.KeyID, r.Signature)},
		{"stages", stageCodes(r.Before)},
		{"body", fmt.Sprintf("%d bytes, SHA-256 %s", r.Body.Length, r.Body.SHA256)},
	}
	if r.Whole != nil {
		rows = append(rows, []string{"fragment", fmt.Sprintf("from byte %d of %d", r.Whole.Offset, r.Whole.Length)})
	}
	if said := r.Receipt; said != nil {
		rows = append(rows, []string{"signs for", fmt.Sprintf("packets 1 to %d of epoch %d; the last has digest %s", said.Seq, said.Epoch, said.Digest)},
			[]string{"set aside", count(int(said.Aside), "item") + " in the stream's life"})
	}
	for _, to := range r.Recipients {
		if r.Kind.Backward() {
			rows = append(rows, []string{"recipient", to.Node})
			continue
		}
		rows = append(rows, []string{"recipient", fmt.Sprintf("%s: epoch %d, number %d, floor %d", to.Node, to.Epoch, to.Seq, to.Floor)})
	}
	rows = append(rows, []string{"header", string(header)})
	for _, row := range rows {
		// The packet may be anyone's, and must not drive the terminal.
		row[1] = strings.Map(func(c rune) rune {
			if unicode.IsGraphic(c) {
				return c
			}
			return unicode.ReplacementChar
		}, row[1])
	}
	return printTable(w, rows)
}
