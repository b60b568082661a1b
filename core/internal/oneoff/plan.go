// Package oneoff is `xflow copy`: a pipeline that is made from two arguments, run once, and removed.
//
// [New] turns a [Request] into a [Plan], whose [Plan.HCL] is the pipeline. A [Job] is the folder
// that holds that pipeline and its state until the copy has succeeded. Running it is left to the caller.
package oneoff

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/hcltext"
	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/internal/disk"
)

// A UsageError is a request that cannot be met as it stands. Nothing has been changed.
type UsageError struct{ error }

func usageError(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// A Request is the command's arguments.
type Request struct {
	Source, Target string
	// Tables are those to read from a database, or else the one to fill.
	Tables []string
	Shape
	// Existing is the load's setting of that name. If it is empty, a file that is in the way is an error.
	// At a database, "replace" allows rows to be replaced by their primary key.
	Existing string
	// Append allows adding rows to a table that has some, although no key tells which are there already.
	Append bool
}

// A Shape is the part of a request that decides what arrives.
type Shape struct {
	Key []string
	// From and To are formats, in place of those that extensions stand for.
	From, To     string
	Parse        reading.Settings
	Format, Load reading.Values
}

// loadSettings are those that a request may give a database's load. The others would change what is promised of a copy.
var loadSettings = []string{"schema", "names", "triggers", "zone", "date_order", "decimal_mark"}

// A Plan is a request that has been understood.
type Plan struct {
	Request
	source, target endpoint
	// dir is the folder that is read, and file the only one to read in it. Links have been followed.
	dir, file string
	// listing describes the source's files.
	listing listing
	// parses is set if files are read as records, and format if records are written as files.
	parses bool
	format string
	// into is the folder that is written, and name that of the only file.
	into, name string
}

// Identify returns just enough of a plan to open its job and discard that. The source may have gone.
func Identify(r Request) (p *Plan, err error) {
	p = &Plan{Request: r}
	if p.source, err = parseEndpoint("SOURCE", r.Source); err != nil {
		return nil, err
	}
	if p.target, err = parseEndpoint("TARGET", r.Target); err != nil {
		return nil, err
	}
	return p, nil
}

// New checks a request against the file system. It changes nothing, and reaches no database.
func New(r Request) (*Plan, error) {
	p, err := Identify(r)
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{p.locateSource, p.locateTarget, p.chooseFormats, p.checkOptions, p.checkApart, p.checkText, p.list} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Plan) locateSource() error {
	switch {
	case p.source.path != "" && p.source.info == nil:
		return usageError("SOURCE: %s does not exist", p.source.path)
	case p.source.isDatabase():
		return nil
	}
	path, err := filepath.EvalSymlinks(p.source.path)
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return usageError("SOURCE: %w", err)
	}
	if p.source.isFolder() {
		p.dir = path
	} else {
		p.dir, p.file = filepath.Dir(path), filepath.Base(path)
	}
	return f.Close()
}

func (p *Plan) locateTarget() error {
	t := p.target
	switch {
	case t.isDatabase():
	case t.isFolder() || t.slash:
		p.into = t.path
	case p.source.isFolder() && isSQLiteName(t.path):
		return usageError("TARGET: for a SQLite database, write sqlite:%s", p.Target)
	case p.source.isFolder() && (t.info != nil || reading.FormatOf(t.path) != ""):
		return usageError("SOURCE is a folder, so TARGET must be a folder or a database; to make a folder of that name, end it with /")
	case p.source.isFolder(), p.source.isDatabase() && t.info == nil && filepath.Ext(t.path) == "":
		p.into = t.path
	default:
		p.into, p.name = filepath.Dir(t.path), filepath.Base(t.path)
	}
	return nil
}

func isSQLiteName(path string) bool {
	return slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(path)))
}

// chooseFormats decides whether files travel as they are, or as records.
func (p *Plan) chooseFormats() error {
	if p.file != "" {
		p.From = cmp.Or(p.From, reading.FormatOf(p.source.path))
	}
	p.format = cmp.Or(p.To, reading.FormatOf(p.name))
	asked := len(p.Parse.Values)+len(p.Parse.Types)+len(p.Format) > 0
	switch {
	case p.name != "" && p.format == "" && isSQLiteName(p.name) && (p.file == "" || p.From != ""):
		return usageError("TARGET: for a SQLite database, write sqlite:%s", p.Target)
	case p.name != "" && p.format == "" && (p.source.isDatabase() || p.From != "" || asked):
		return usageError("TARGET: the name %s does not tell its format; give --to, or end a folder's name with /", p.name)
	case p.source.isDatabase():
		if !p.target.isDatabase() {
			p.format = cmp.Or(p.format, "csv")
		}
	case p.target.isDatabase():
		p.parses = true
	case asked:
		p.parses = true
		p.format = cmp.Or(p.format, p.From)
		if p.format == "" {
			return usageError("give --to, the format that the files are written in")
		}
	case p.format == "" || (p.format == p.From && reading.IsTSV(p.source.path) == reading.IsTSV(p.name)):
		p.format = ""
	default:
		p.parses = true
	}
	if p.parses && p.file != "" && p.From == "" {
		if isSQLiteName(p.source.path) {
			return usageError("SOURCE: for a SQLite database, write sqlite:%s", p.Source)
		}
		return usageError("SOURCE: the name %s does not tell its format; give --from", filepath.Base(p.source.path))
	}
	if p.parses && p.file != "" {
		p.Parse = p.Parse.ForFile(p.source.path, p.From)
	}
	return nil
}

// checkOptions refuses those that would have no effect.
func (p *Plan) checkOptions() error {
	fromDatabase, toDatabase := p.source.isDatabase(), p.target.isDatabase()
	switch {
	case fromDatabase && (p.From != "" || len(p.Parse.Values)+len(p.Parse.Types) > 0):
		return usageError("SOURCE is a database, so it takes no --from, --type, --charset, --sheet or other setting of a parser")
	case toDatabase && (p.To != "" || p.Existing == "keep" || len(p.Format) > 0):
		return usageError("TARGET is a database, so it takes no --to, --existing keep or --set format.NAME")
	case !toDatabase && (len(p.Key)+len(p.Load) > 0 || p.Append):
		return usageError("--key, --append and --set load.NAME need a database as TARGET")
	case !fromDatabase && !toDatabase && len(p.Tables) > 0:
		return usageError("--table needs a database as SOURCE or TARGET; --sheet chooses a workbook's sheet")
	case !fromDatabase && len(p.Tables) > 1:
		return usageError("files go into one --table, or each into a table of its own name")
	case fromDatabase && p.name != "" && len(p.Tables) != 1:
		return usageError("a file takes one table, so give one --table; for several, give a folder as TARGET")
	case fromDatabase && len(p.Key) > 0 && len(p.Tables) == 0:
		return usageError("--key needs --table")
	case p.name != "" && p.Parse.Values.Get("sheet") == "*":
		return usageError("each sheet becomes a file, so TARGET must be a folder")
	case p.name != "" && strings.Contains(p.file, "~retry-"):
		return usageError("a file of retried rows keeps that mark in its name, so TARGET must be a folder")
	case slices.Contains(p.Tables, "") || slices.Contains(p.Key, ""):
		return usageError("--table and --key cannot be empty")
	case !slices.Contains([]string{"", "keep", "replace"}, p.Existing):
		return usageError("--existing is keep or replace, not %q", p.Existing)
	}
	for name := range p.Load {
		if !slices.Contains(loadSettings, name) {
			return usageError("--set load.%s: a copy takes only %s; for the others, edit what --print-hcl gives", name, strings.Join(loadSettings, ", "))
		}
	}
	for _, name := range []string{"table", "key", "pattern"} {
		if p.Parse.Values[name] != nil {
			return usageError("--set %s: a copy sets that itself; see --table and --key", name)
		}
	}
	return nil
}

// checkApart refuses a copy that would write to its own source.
func (p *Plan) checkApart() error {
	same := p.source.String() == p.target.String() || (p.source.info != nil && p.target.info != nil && os.SameFile(p.source.info, p.target.info))
	if p.file != "" && p.into != "" {
		landing, err := os.Stat(filepath.Join(p.into, p.landsAs(p.file)))
		same = same || (err == nil && os.SameFile(landing, p.source.info))
	}
	if same {
		return usageError("SOURCE and TARGET are the same")
	}
	if !p.source.isFolder() || p.target.path == "" {
		return nil
	}
	// A database there is no file of records, unless --from takes every file for one.
	if _, inside := disk.Within(p.dir, p.target.path); inside && (p.into != "" || p.From != "") {
		return usageError("TARGET is inside SOURCE, so it would be copied too")
	}
	return nil
}

// checkText refuses what a pipeline would read as other text.
func (p *Plan) checkText() error {
	texts := slices.Concat([]string{p.source.path, p.target.path, p.dir, p.file}, p.Tables, p.Key, slices.Collect(maps.Keys(p.Parse.Types)))
	for _, values := range []reading.Values{p.Parse.Values, p.Format, p.Load} {
		for _, list := range values {
			texts = append(texts, list...)
		}
	}
	for _, text := range texts {
		if !hcltext.CanHold(text) {
			return usageError("a pipeline cannot spell %+q, which is not UTF-8 with composed accents (NFC); rename it, or copy the folder that holds it", text)
		}
	}
	return nil
}

// landsAs returns the name in the target folder of one of the source's files.
func (p *Plan) landsAs(name string) string {
	if p.name != "" {
		return p.name
	}
	if p.file != "" {
		// A link's own name counts.
		name = filepath.Base(p.source.path)
	}
	if p.format == "" {
		return name
	}
	return stem(name) + "." + p.format
}

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// Export sets, in this process, the variables from which a job's pipeline takes its URLs. Plugins do not inherit them.
func (p *Plan) Export() error {
	for _, e := range []endpoint{p.source, p.target} {
		if e.own == "" {
			continue
		}
		if err := os.Setenv(e.own, e.url); err != nil {
			return fmt.Errorf("set %s: %w", e.own, err)
		}
	}
	return nil
}
