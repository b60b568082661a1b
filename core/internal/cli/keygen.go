package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
)

func keygenCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:   "keygen NODE [FILES]",
		Short: "Make a node's identity, if it has none, and print its public key",
		Long: `Make a node's identity, if it has none, and print its public key.

Run it on the node's own machine, and list the key in the node's public_keys on
every machine. FILES only says where the state folder is.`,
		Args: cobra.MinimumNArgs(1),
	}
	f.register(cmd)
	rotate := cmd.Flags().Bool("rotate", false, "add a new key, and keep the old ones for packets in flight")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node := args[0]
		if err := config.CheckName(node); err != nil {
			return usageError("node %w", err)
		}
		if len(args) > 1 {
			if _, _, err := f.load(args[1:]); err != nil {
				return err
			}
		}
		keys, made, err := f.folder().Keys().Ensure(node, *rotate)
		if err != nil {
			return err
		}
		public, file := keys[len(keys)-1].Public.String(), f.folder().Keys().PrivatePath(node)
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), struct {
				Node      string `json:"node"`
				PublicKey string `json:"public_key"`
				File      string `json:"file"`
				New       bool   `json:"new"`
			}{node, public, file, made})
		}
		state := map[bool]string{true: "Wrote a new private key to", false: "The private key is already in"}[made]
		fmt.Fprintf(cmd.ErrOrStderr(), "%s %s. List this in the public_keys of node %q:\n", state, file, node)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), public)
		return err
	}
	return cmd
}
