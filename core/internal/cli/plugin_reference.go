package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

const referenceHead = "# Settings reference\n\n" +
	"Every service and its settings, as `xflow plugin reference` prints them from the plugins' own schemas.\n" +
	"`at`, `route` and a parser's `pattern` belong to [the language](language.md).\n\n"

func printReference(w io.Writer, services []serviceReport) error {
	var index, body strings.Builder
	index.WriteString("| Block | Codes |\n|---|---")
	for i, s := range services {
		if i == 0 || services[i-1].Kind != s.Kind {
			fmt.Fprintf(&index, "|\n| `%s` | ", s.Kind)
		}
		fmt.Fprintf(&index, "[%s](#%s-%s) ", s.Code, s.Kind, strings.ToLower(s.Code))
		fmt.Fprintf(&body, "\n## %s %q\n\n%s\n\n", s.Kind, s.Code, markdown(s.Summary))
		if len(s.Settings) == 0 {
			body.WriteString("No settings.\n")
			continue
		}
		body.WriteString("| Setting | Type | Default | Meaning |\n|---|---|---|---|\n")
		referenceRows(&body, "", s.Settings)
	}
	_, err := fmt.Fprintf(w, "%s%s|\n%s", referenceHead, &index, &body)
	return err
}

func referenceRows(w io.Writer, prefix string, settings []settingReport) {
	for _, o := range settings {
		typ, fallback := o.Type, ""
		if len(o.Choices) > 0 {
			typ += ": `" + strings.Join(o.Choices, "`, `") + "`"
		}
		if o.Required {
			fallback = "required"
		} else if o.Default != "" {
			fallback = "`" + strings.ReplaceAll(o.Default, "|", `\|`) + "`"
		}
		fmt.Fprintf(w, "| `%s%s` | %s | %s | %s |\n", prefix, o.Name, typ, fallback, cmp.Or(markdown(o.Doc), " "))
		referenceRows(w, prefix+o.Name+".", o.Settings)
	}
}

// markdown keeps text as it is in a table's cell.
var markdown = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "<", `\<`, "[", `\[`, "`", "\\`", "\n", " ").Replace
