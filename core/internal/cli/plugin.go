package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

type serviceReport struct {
	Kind    string `json:"kind"`
	Code    string `json:"code"`
	Summary string `json:"summary"`
	Version string `json:"version,omitempty"`
	// Source is "built-in", or the path of the executable.
	Source string `json:"source"`
	// SHA256 is the executable's digest, for a service block to pin.
	SHA256   string          `json:"sha256,omitempty"`
	Settings []settingReport `json:"settings"`
}

type settingReport struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Required bool     `json:"required"`
	Default  string   `json:"default,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Doc      string   `json:"doc"`
	// Settings are those of a block.
	Settings []settingReport `json:"settings,omitempty"`
}

func (a *app) pluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plugin", Short: "List, write and check plugins", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	serve := &cobra.Command{
		Use: "serve [CODE]", Short: "Serve built-in plugins to the xflow that started this process", Hidden: true, Args: cobra.MaximumNArgs(1),
		Run: func(_ *cobra.Command, args []string) {
			sdk.Serve(slices.DeleteFunc(a.services, func(s sdk.Service) bool { return len(args) > 0 && s.Info().Code != args[0] })...)
		},
	}
	cmd.AddCommand(serve,
		a.describeCommand(&cobra.Command{Use: "list", Short: "List every service code", Args: cobra.NoArgs}, printServices),
		a.describeCommand(&cobra.Command{Use: "show CODE", Short: "Show a service's settings", Args: cobra.ExactArgs(1)}, printSettings),
		a.describeCommand(&cobra.Command{Use: "reference", Short: "Print every service's settings as Markdown", Args: cobra.NoArgs}, printReference),
		a.pluginNewCommand(), pluginCheckCommand())
	return cmd
}

// describeCommand reports on every service, or on those of the code given.
func (a *app) describeCommand(cmd *cobra.Command, show func(io.Writer, []serviceReport) error) *cobra.Command {
	var f pluginFlags
	f.register(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		services, err := a.describe(cmd.Context(), &f)
		if err != nil {
			return err
		}
		var codes []string
		services = slices.DeleteFunc(services, func(s serviceReport) bool {
			codes = append(codes, s.Code)
			return len(args) > 0 && s.Code != args[0]
		})
		if len(args) > 0 && len(services) == 0 {
			slices.Sort(codes)
			return usageError("no plugin serves %q. %s", args[0], cmp.Or(config.Suggest(args[0], slices.Compact(codes)), "See xflow plugin list."))
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), struct {
				Services []serviceReport `json:"services"`
			}{services})
		}
		return show(cmd.OutOrStdout(), services)
	}
	return cmd
}

func (a *app) describe(ctx context.Context, f *pluginFlags) ([]serviceReport, error) {
	m, err := f.start(ctx, a.log)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	for _, note := range append(missingFolders(), m.Skipped()...) {
		fmt.Fprintln(os.Stderr, "xflow:", note)
	}
	var services []serviceReport
	digests := map[string]string{"": ""}
	for _, d := range m.Services() {
		if _, done := digests[d.Path]; !done {
			if digests[d.Path], err = service.Digest(d.Path); err != nil {
				return nil, err
			}
		}
		services = append(services, serviceReport{
			Kind: d.Kind, Code: d.Code, Summary: d.Summary, Version: d.Version, Source: cmp.Or(d.Path, "built-in"), SHA256: digests[d.Path],
			Settings: describeSettings(d.Settings),
		})
	}
	return services, nil
}

func missingFolders() (notes []string) {
	for _, dir := range filepath.SplitList(os.Getenv("XFLOW_PLUGIN_PATH")) {
		if _, err := os.Stat(dir); err != nil && dir != "" {
			notes = append(notes, fmt.Sprintf("%s, on XFLOW_PLUGIN_PATH, is skipped: %v", dir, errors.Unwrap(err)))
		}
	}
	return notes
}

func describeSettings(settings []*wire.Setting) []settingReport {
	reports := []settingReport{}
	for _, o := range settings {
		reports = append(reports, settingReport{
			Name: o.Name, Type: typeName(o), Required: o.Required, Default: o.Default, Choices: o.Choices, Doc: o.Doc, Settings: describeSettings(o.Settings),
		})
	}
	return reports
}

func typeName(s *wire.Setting) string {
	name := strings.ToLower(strings.TrimPrefix(s.Type.String(), "TYPE_"))
	if s.Shape == wire.Setting_SHAPE_ONE || s.Type == wire.Setting_TYPE_BLOCK {
		return name
	}
	return fmt.Sprintf("%s(%s)", strings.ToLower(strings.TrimPrefix(s.Shape.String(), "SHAPE_")), name)
}

func printServices(w io.Writer, services []serviceReport) error {
	rows := [][]string{{"KIND", "CODE", "SOURCE", "SUMMARY"}}
	for _, s := range services {
		rows = append(rows, []string{s.Kind, s.Code, s.Source, s.Summary})
	}
	return printTable(w, rows)
}

func printSettings(w io.Writer, services []serviceReport) error {
	var blocks []string
	for _, s := range services {
		text := fmt.Sprintf("%s %q (%s)\n%s\n", s.Kind, s.Code, strings.TrimSpace(s.Source+" "+s.Version), s.Summary)
		if s.SHA256 != "" {
			text += fmt.Sprintf("sha256 = %q\n", s.SHA256)
		}
		text += settingsText(s.Settings, "\n  ")
		if len(s.Settings) == 0 {
			text += "\n  No settings."
		}
		blocks = append(blocks, text+"\n")
	}
	_, err := io.WriteString(w, strings.Join(blocks, "\n"))
	return err
}

func settingsText(settings []settingReport, indent string) (text string) {
	for _, o := range settings {
		facts := []string{o.Type}
		if choices := "one of " + strings.Join(o.Choices, ", "); len(o.Choices) > 0 && o.Type == "string" {
			facts[0] = choices
		} else if len(o.Choices) > 0 {
			facts = append(facts, "each "+choices)
		}
		if o.Required {
			facts = append(facts, "required")
		} else if o.Default != "" {
			facts = append(facts, "default "+o.Default)
		}
		text += fmt.Sprintf("%s%s (%s)%s    %s", indent, o.Name, strings.Join(facts, "; "), indent, o.Doc) + settingsText(o.Settings, indent+"    ")
	}
	return text
}
