package oneoff

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/hcltext"
	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/internal/names"
)

// key tells a copy from others. A change of settings or of a password leaves it as it is.
func (p *Plan) key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", p.source, p.target, p.Tables))
	return hex.EncodeToString(sum[:6])
}

// HCL returns the pipeline, to keep. Its paths are absolute, and it has no password.
func (p *Plan) HCL() string { return p.hcl("copy-" + p.key()) }

// ownHCL returns the pipeline that a job runs, which is the same however its URLs were given.
func (p *Plan) ownHCL(name string) string {
	own := *p
	own.source.variable = p.source.own
	own.target.variable = p.target.own
	return own.hcl(name)
}

// hcl gives the pipeline a name. A target tells pipelines apart by it.
func (p *Plan) hcl(name string) string {
	notes := ""
	for _, e := range []endpoint{p.source, p.target} {
		if e.variable != "" {
			notes += fmt.Sprintf("# Set %s to %s, with any password.\n", hcltext.Text(e.variable), hcltext.Text(e.public))
		}
	}
	blocks := slices.Concat([]hcltext.Block{p.extract()}, p.parsers(), p.formatter(), []hcltext.Block{p.load()})
	return notes + hcltext.Block{Type: "pipeline", Label: name, Blocks: blocks}.String()
}

func (p *Plan) extract() hcltext.Block {
	if p.source.isDatabase() {
		b := p.source.block("extract")
		b.Set("mode", hcltext.Text("copy"))
		if len(p.Tables) > 0 {
			b.Set("tables", hcltext.List(p.tableEntries()))
		}
		return b
	}
	b := hcltext.Block{Type: "extract", Label: "folder"}
	b.Set("path", hcltext.Text(p.dir))
	if p.file != "" {
		b.Set("file", hcltext.Text(p.file))
	} else if len(p.listing.extensions) > 0 {
		b.Set("pattern", patternOf(slices.Concat(slices.Collect(maps.Values(p.listing.extensions))...)))
	}
	return b
}

// tableEntries returns the tables so that none is taken for a pattern.
func (p *Plan) tableEntries() []string {
	entries := slices.Clone(p.Tables)
	for i, table := range entries {
		if names.IsPattern(table) {
			entries[i] = names.Only(table)
		}
	}
	return entries
}

func patternOf(extensions []string) hcltext.Expr {
	if len(extensions) == 1 {
		return hcltext.Text("*." + extensions[0])
	}
	return hcltext.Text("*.{" + strings.Join(slices.Sorted(slices.Values(extensions)), ",") + "}")
}

func (p *Plan) parsers() (blocks []hcltext.Block) {
	if !p.parses {
		return nil
	}
	if p.From != "" {
		return []hcltext.Block{p.Parse.Block(p.From)}
	}
	for _, format := range slices.Sorted(maps.Keys(p.listing.extensions)) {
		b := p.parseSettings(format).Block(format)
		if len(p.listing.extensions) > 1 {
			b.Set("pattern", patternOf(p.listing.extensions[format]))
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// parseSettings returns a format's. In a mixed folder, charset is for its text and sheet for its workbooks.
func (p *Plan) parseSettings(format string) reading.Settings {
	switch {
	case len(p.listing.extensions) < 2:
		return p.Parse
	case format == "xlsx":
		return p.Parse.Without("charset")
	}
	return p.Parse.Without("sheet")
}

func (p *Plan) formatter() []hcltext.Block {
	if p.format == "" {
		return nil
	}
	b := hcltext.Block{Type: "format", Label: p.format}
	if p.format == "csv" && reading.IsTSV(p.name) && p.Format["delimiter"] == nil {
		b.Set("delimiter", hcltext.Text("\t"))
	}
	p.Format.AddTo(&b)
	return []hcltext.Block{b}
}

func (p *Plan) load() hcltext.Block {
	if !p.target.isDatabase() {
		b := hcltext.Block{Type: "load", Label: "folder"}
		b.Set("path", hcltext.Text(p.into))
		if p.name != "" || p.throughLink() {
			b.Set("name", hcltext.Text(p.landsAs(p.file)))
		}
		// Even a file that appears after the check is not replaced.
		b.Set("existing", hcltext.Text(cmp.Or(p.Existing, "keep")))
		return b
	}
	b := p.target.block("load")
	if table := p.onlyTable(); table != "" {
		b.Set("table", hcltext.Text(table))
	}
	if len(p.Key) > 0 {
		b.Set("key", hcltext.List(p.Key))
	}
	b.Set("create", "true")
	p.Load.AddTo(&b)
	return b
}

// throughLink reports whether SOURCE is a link to a file of another name, and should arrive as one thing under its own.
func (p *Plan) throughLink() bool {
	return p.file != "" && p.file != filepath.Base(p.source.path) && p.Parse.Values.Get("sheet") != "*"
}

// onlyTable returns the table that all the source's files fill, or "" if each names its own.
func (p *Plan) onlyTable() string {
	switch {
	case p.source.isDatabase():
		return ""
	case len(p.Tables) > 0:
		return p.Tables[0]
	case p.throughLink():
		return stem(filepath.Base(p.source.path))
	}
	return ""
}

// Validate has the plugins check the pipeline's settings. It reaches no database, and follows [Plan.Export].
func (p *Plan) Validate(ctx context.Context, r reading.Reader) error {
	file := filepath.Join(r.Scratch, pipelineFile)
	if err := os.WriteFile(file, []byte(p.ownHCL("copy")), 0o600); err != nil {
		return err
	}
	c, problems := config.Load([]string{file}, nil)
	if c != nil {
		for _, n := range c.Nodes {
			c.Plan(ctx, n, r.Services, nil, problems)
		}
	}
	var errs []error
	for _, problem := range problems.List() {
		if problem.Severity == "error" {
			errs = append(errs, errors.New(cmp.Or(problem.Detail, problem.Summary)))
		}
	}
	if len(errs) > 0 && ctx.Err() == nil {
		return UsageError{errors.Join(errs...)}
	}
	return ctx.Err()
}
