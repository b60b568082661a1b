package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// The linker sets release in a packaged build, and builtFrom for where Go is told not to stamp the commit.
var release, builtFrom string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(release, info.Main.Version, "devel")
	}
	return cmp.Or(release, "devel")
}

// commit is empty for a build that was not made in a clone.
func commit() (revision string) {
	info, _ := debug.ReadBuildInfo()
	for _, s := range cmp.Or(info, &debug.BuildInfo{}).Settings {
		if s.Key == "vcs.revision" {
			revision = s.Value + revision
		} else if s.Key == "vcs.modified" && s.Value == "true" {
			revision += "+modified"
		}
	}
	return cmp.Or(revision, builtFrom)
}

type versionReport struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Formats  struct {
		Packet int  `json:"packet"`
		Batch  int  `json:"batch"`
		State  int  `json:"state"`
		Keys   int  `json:"keys"`
		Plugin uint `json:"plugin_protocol"`
	} `json:"formats"`
	// Plugins holds the versions of the built-ins that store formats of their own.
	Plugins map[string]string `json:"plugins"`
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Show the version of xflow and of its formats", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := versionReport{Version: version(), Commit: commit(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Plugins: map[string]string{}}
		f := &v.Formats
		f.Packet, f.Batch, f.State, f.Keys, f.Plugin = packet.Version, wire.BatchVersion, store.Version, identity.Version, wire.Handshake().ProtocolVersion
		text := fmt.Sprintf("xflow %s (%s, %s)\ncommit %s\nformats: packet %d, batch %d, state %d, keys %d, plugin protocol %d\n",
			v.Version, v.Go, v.Platform, cmp.Or(v.Commit, "unknown"), f.Packet, f.Batch, f.State, f.Keys, f.Plugin)
		for _, s := range a.services {
			if info := s.Info(); info.Version != "" && v.Plugins[info.Code] == "" {
				v.Plugins[info.Code] = info.Version
				text += fmt.Sprintf("%s: %s\n", info.Code, info.Version)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), v)
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}
