package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk/wire"
)

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Show the version of xflow and of its formats", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
			Packet   int    `json:"packet_format"`
			State    int    `json:"state_format"`
			Plugin   uint   `json:"plugin_protocol"`
		}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, packet.Version, store.Version, wire.Handshake().ProtocolVersion}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), v)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "xflow %s (%s, %s)\npacket format %d, state format %d, plugin protocol %d\n",
			v.Version, v.Go, v.Platform, v.Packet, v.State, v.Plugin)
		return err
	}
	return cmd
}
