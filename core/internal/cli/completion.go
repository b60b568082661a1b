package cli

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
)

// complete gives cmd, and all below it, their shell completions. It goes by the
// names of flags and by the words in each usage line, so a new command needs no
// code of its own.
func (a *app) complete(cmd *cobra.Command) *cobra.Command {
	for name, f := range map[string]cobra.CompletionFunc{
		"node": nodeNames, "to": nodeNames, "pipeline": pipelineNames, "var": variableNames, "run": testNames,
		"state": folders, "plugin-dir": folders, "out": folders, "sdk": folders,
		"broker": nothing, "load": nothing, "http": nothing, "timeout": nothing, "patience": nothing, "plugin-deadline": nothing,
		"from": fileFormats, "existing": oneOf("keep", "replace"), "key": nothing, "type": nothing, "set": nothing, "charset": nothing, "sheet": nothing,
		"log-level": oneOf("debug", "info", "warn", "error"), "log-format": oneOf("text", "json"),
		"kind": oneOf("extract", "parse", "transform", "protocol", "encode", "compress", "encrypt", "format", "load"),
	} {
		// This fails for a flag that cmd lacks, or that has its completion already.
		_ = cmd.RegisterFlagCompletionFunc(name, f)
	}
	if cmd.ValidArgsFunction == nil && len(cmd.ValidArgs) == 0 && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = a.argument
	}
	for _, sub := range cmd.Commands() {
		a.complete(sub)
	}
	return cmd
}

// operands returns the words of a usage line that stand for arguments.
func operands(cmd *cobra.Command) (words []string) {
	fields := strings.Fields(cmd.Use)
	for i, word := range fields[1:] {
		if !strings.HasPrefix(word, "--") && !strings.HasPrefix(fields[i], "--") {
			words = append(words, strings.Trim(word, "[]"))
		}
	}
	return words
}

func (a *app) argument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words, word := operands(cmd), ""
	if len(args) < len(words) {
		word = words[len(args)]
	} else if slices.Contains(words, "FILES") {
		word = "FILES"
	}
	switch word {
	case "FILES", "ITEMS", "ITEMS|--all":
		return []cobra.Completion{"hcl"}, cobra.ShellCompDirectiveFilterFileExt
	case "NODE":
		return nodeNames(cmd, args, typed)
	case "PIPELINE":
		return pipelineNames(cmd, args, typed)
	case "CODE":
		return offer(a.serviceCodes(cmd), typed)
	case "DIR":
		return folders(cmd, args, typed)
	case "", "NAME":
		return nothing(cmd, args, typed)
	}
	return nil, cobra.ShellCompDirectiveDefault
}

var (
	nothing = cobra.NoFileCompletions
	folders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)

	fileFormats = oneOf("csv", "jsonl", "json", "xml", "xlsx")
)

func oneOf(names ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return offer(names, typed)
	}
}

func offer(names []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, typed) })
	return names, cobra.ShellCompDirectiveNoFileComp
}

// filesAmong returns the arguments typed so far that are FILES.
func filesAmong(cmd *cobra.Command, args []string) []string {
	first := slices.IndexFunc(operands(cmd), func(word string) bool { return word == "FILES" || strings.HasPrefix(word, "ITEMS") })
	return slices.DeleteFunc(slices.Clone(args[min(max(first, 0), len(args)):]), func(arg string) bool {
		_, err := os.Stat(arg)
		return err != nil
	})
}

// configured reads the files typed so far, or the current folder's, as far as
// their mistakes allow.
func configured(cmd *cobra.Command, args []string) *config.Config {
	if files, _, err := config.TestFiles(filesAmong(cmd, args)); err == nil {
		if c, _ := config.Load(files, nil); c != nil {
			return c
		}
	}
	return &config.Config{}
}

func nodeNames(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	// --node takes a list with commas.
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	var names []string
	for _, name := range configured(cmd, args).NodeNames() {
		names = append(names, earlier+name)
	}
	return offer(names, typed)
}

func pipelineNames(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	for _, p := range configured(cmd, args).Pipelines {
		names = append(names, p.Name)
	}
	return offer(names, typed)
}

func variableNames(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	for _, name := range configured(cmd, args).VariableNames() {
		names = append(names, name+"=")
	}
	names, directive := offer(names, typed)
	return names, directive | cobra.ShellCompDirectiveNoSpace
}

func testNames(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	_, files, _ := config.TestFiles(filesAmong(cmd, args))
	tests, _ := config.LoadTests(files)
	var names []string
	for _, t := range tests {
		names = append(names, t.Name)
	}
	return offer(names, typed)
}

// serviceCodes lists the built-in codes, and those of the plugins that start.
func (a *app) serviceCodes(cmd *cobra.Command) (codes []string) {
	for _, s := range a.services {
		codes = append(codes, s.Info().Code)
	}
	f := pluginFlags{deadline: 2 * time.Second}
	f.dirs, _ = cmd.Flags().GetStringArray("plugin-dir")
	if m, err := f.start(cmd.Context(), slog.New(slog.DiscardHandler)); err == nil {
		defer m.Close()
		for _, d := range m.Services() {
			codes = append(codes, d.Code)
		}
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}
