package cli

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/reading"
)

// readingFlags say how a file of records is read, where there is no pipeline to say so.
type readingFlags struct {
	from, charset, sheet string
	types, settings      []string
}

func (f *readingFlags) register(cmd *cobra.Command, setUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "", "the `format` to read, where the extension does not tell: csv, jsonl, json, xml or xlsx")
	flags.StringArrayVar(&f.types, "type", nil, "a column's type, as `COLUMN=TYPE`; repeat it for several")
	flags.StringVar(&f.charset, "charset", "", "the `charset` of text, such as utf-8, gbk or windows-1252")
	flags.StringVar(&f.sheet, "sheet", "", "the `sheet` of a workbook to read, or * for each")
	flags.StringArrayVar(&f.settings, "set", nil, setUsage)
}

var settingFlag = regexp.MustCompile(`(?s)^(?:([a-z]+)\.)?([a-z][a-z0-9_]*)=(.*)$`)

// read returns the parser's settings, and by their kind those of some other blocks.
func (f *readingFlags) read(others ...string) (reading.Settings, map[string]reading.Values, error) {
	parse := reading.Settings{Values: reading.Values{}, Types: map[string]string{}}
	blocks := map[string]reading.Values{"": parse.Values, "parse": parse.Values}
	for _, kind := range others {
		blocks[kind] = reading.Values{}
	}
	for _, entry := range f.settings {
		m := settingFlag.FindStringSubmatch(entry)
		if m == nil || blocks[m[1]] == nil {
			return parse, nil, usageError("--set takes %s", strings.Join(append(others, "NAME=VALUE"), ".NAME=VALUE, "))
		}
		if m[2] == "types" {
			return parse, nil, usageError("give types as --type COLUMN=TYPE")
		}
		blocks[m[1]][m[2]] = append(blocks[m[1]][m[2]], m[3])
	}
	for name, value := range map[string]string{"charset": f.charset, "sheet": f.sheet} {
		if value != "" {
			parse.Values[name] = []string{value}
		}
	}
	for _, entry := range f.types {
		// A column's name may have "=", and a type's does not.
		at := strings.LastIndex(entry, "=")
		if at < 1 {
			return parse, nil, usageError("--type takes COLUMN=TYPE, such as id=int")
		}
		parse.Types[entry[:at]] = entry[at+1:]
	}
	return parse, blocks, nil
}

// flagsFor returns the arguments that give some settings, quoted for a shell.
func flagsFor(s reading.Settings) (args []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		for _, value := range s.Values[name] {
			if name == "charset" || name == "sheet" {
				args = append(args, "--"+name, shellWord(value))
			} else {
				args = append(args, "--set", shellWord(name+"="+value))
			}
		}
	}
	for _, column := range slices.Sorted(maps.Keys(s.Types)) {
		args = append(args, "--type", shellWord(column+"="+s.Types[column]))
	}
	return args
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./,:=+@-]+$`)

// shellWord quotes text so that a shell takes it as one word, and a terminal does not act on it.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	if printable(text) == text {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return "$'" + strings.ReplaceAll(printable(text), "'", `\'`) + "'"
}

// startReader starts the plugins, and gives them a temporary folder. end undoes both.
func (f *pluginFlags) startReader(ctx context.Context, log *slog.Logger) (r reading.Reader, end func(), err error) {
	if r.Scratch, err = os.MkdirTemp("", "xflow-read"); err != nil {
		return r, nil, err
	}
	if r.Services, err = f.start(ctx, log); err != nil {
		_ = os.Remove(r.Scratch)
		return r, nil, err
	}
	return r, sync.OnceFunc(func() {
		r.Services.Close()
		// What the system's temporary folder keeps does no harm.
		_ = os.RemoveAll(r.Scratch)
	}), nil
}
