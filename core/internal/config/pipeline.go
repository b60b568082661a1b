package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	defaultPriority = 5
	defaultProtocol = "binary"
	// defaultBatchBytes is as much as fits one message, with a batch's index.
	defaultBatchBytes = 4_000_000
	defaultBatchRows  = 50_000
	// multipliedBatchRows is the default where a transform makes many rows of each, all of which a load holds at once.
	multipliedBatchRows = 2_000
)

var pipelineBlocks = []string{"batch", "extract", "parse", "transform", "protocol", "encode", "compress", "encrypt", "format", "load", "audit"}

func (l *loader) pipeline(b *hclsyntax.Block) {
	for _, other := range l.Pipelines {
		if l.duplicate(b, other.Name, other.where) {
			return
		}
	}
	l.allow(b.Body, []string{"priority", "id"}, pipelineBlocks)
	p := &Pipeline{
		Name: b.Labels[0], ID: b.Labels[0], Priority: defaultPriority, where: b.DefRange(),
		Batch: sdk.Limits{Bytes: defaultBatchBytes, Rows: defaultBatchRows},
	}
	if id, ok := l.scope.text(b.Body.Attributes["id"]); ok {
		l.checkName(id, b.Body.Attributes["id"].Expr.Range())
		p.ID = id
	}
	for _, other := range l.Pipelines {
		if strings.EqualFold(other.ID, p.ID) {
			l.errorf(p.where, "Two pipelines of one id", "Pipeline %q also keeps its state under %q. Give one of them another id.", other.Name, p.ID)
		}
	}
	l.Pipelines = append(l.Pipelines, p)
	if priority, ok := read(l.scope, b.Body.Attributes["priority"], between(asInt, 0, 9, humanize.Comma)); ok {
		p.Priority = int(priority)
	}

	batches := 0
	for _, inner := range b.Body.Blocks {
		if inner.Type == "audit" {
			l.audit(p, inner)
			continue
		}
		if inner.Type != "batch" {
			l.stage(p, inner)
			continue
		}
		if batches++; batches > 1 {
			l.errorf(inner.TypeRange, "Duplicate batch", "A pipeline has one batch block.")
		}
		l.batch(p, inner)
	}
	if len(p.Extracts) == 0 {
		l.errorf(p.where, "Nothing to extract", `A pipeline needs an extract block, such as extract "folder" { path = "inbox" }.`)
	}
	if len(p.Loads) == 0 {
		l.errorf(p.where, "Nowhere to load", `A pipeline needs a load block, such as load "folder" { path = "out" }.`)
	}
	l.place(p)
	l.checkNames(p.Extracts)
	l.checkNames(p.Loads)
	l.nameInTurn(p.Parses)
	l.nameInTurn(p.Transforms)
	l.checkFormats(p)
	l.flows(p)
	l.routes(p)
	l.checkWire(p)
	l.checkReach(p)
	l.checkAudit(p)
}

func (l *loader) stage(p *Pipeline, b *hclsyntax.Block) {
	switch sdk.Kind(b.Type) {
	case sdk.KindProtocol, sdk.KindEncode, sdk.KindCompress, sdk.KindEncrypt:
		if l.labelled(b, 1, 1) {
			p.Wire = append(p.Wire, l.block(b, b.Body.Attributes))
		}
	case sdk.KindParse:
		if l.labelled(b, 1, 2) {
			p.Parses = append(p.Parses, l.parse(p, b))
		}
	default:
		list := map[string]*[]*Block{"extract": &p.Extracts, "transform": &p.Transforms, "format": &p.Formats, "load": &p.Loads}[b.Type]
		if list != nil && l.labelled(b, 1, 2) {
			*list = append(*list, l.placed(b))
		}
	}
}

func (l *loader) batch(p *Pipeline, b *hclsyntax.Block) {
	l.labelled(b, 0, 0)
	l.allow(b.Body, []string{"rows", "bytes", "wait"}, nil)
	attrs := b.Body.Attributes
	if rows, ok := read(l.scope, attrs["rows"], between(asInt, 1, 10_000_000, humanize.Comma)); ok {
		p.Batch.Rows = int(rows)
		p.rowsGiven = true
	}
	if size, ok := read(l.scope, attrs["bytes"], between(asSize, 1<<10, 64<<20, showSize)); ok {
		p.Batch.Bytes = int(size)
	}
	p.Batch.Wait, _ = read(l.scope, attrs["wait"], asDuration)
}

// block reads a stage whose plugin's settings are attrs.
func (l *loader) block(b *hclsyntax.Block, attrs hclsyntax.Attributes) *Block {
	out := &Block{
		Kind: sdk.Kind(b.Type), Code: b.Labels[0], Plugin: b.Labels[0],
		attrs: hclsyntax.Attributes{}, blocks: b.Body.Blocks, where: b.DefRange(), code: b.LabelRanges[0],
	}
	if s := l.services[out.Code]; s != nil {
		out.Plugin, out.blocks = s.plugin, slices.Concat(s.blocks, out.blocks)
		maps.Copy(out.attrs, s.attrs)
	}
	maps.Copy(out.attrs, attrs)
	if out.Name = out.Plugin; len(b.Labels) > 1 {
		out.Name = b.Labels[1]
	}
	return out
}

// take removes a setting that is xflow's own from those of the plugin.
func (b *Block) take(name string) *hclsyntax.Attribute {
	a := b.attrs[name]
	delete(b.attrs, name)
	return a
}

// placed reads a stage that may say where it runs.
func (l *loader) placed(b *hclsyntax.Block) *Block {
	out := l.block(b, b.Body.Attributes)
	out.at = out.take("at")
	names, ok := l.scope.texts(out.at)
	if ok && len(names) == 0 {
		l.errorf(out.at.Expr.Range(), "Invalid value", "at must name at least one node.")
	}
	for _, name := range names {
		if name == LocalNode {
			l.needLocal()
		}
		if l.known(name, out.at) != nil && !slices.Contains(out.At, name) {
			out.At = append(out.At, name)
		}
	}
	return out
}

func (l *loader) needLocal() {
	if l.Node(LocalNode) == nil {
		l.Nodes = append(l.Nodes, &Node{Name: LocalNode, Domain: LocalNode})
	}
}

// place puts a pipeline with no "at" on the local node.
func (l *loader) place(p *Pipeline) {
	blocks := slices.Concat(p.Extracts, p.Loads)
	anywhere := slices.ContainsFunc(blocks, func(b *Block) bool { return b.at != nil })
	for _, b := range blocks {
		switch {
		case !anywhere:
			l.needLocal()
			b.At = []string{LocalNode}
		case b.at == nil:
			l.errorf(b.where, "Missing setting", `Other blocks of this pipeline name their nodes, so this one needs at = "NODE" too.`)
		}
	}
}

func (l *loader) checkNames(blocks []*Block) {
	for i, b := range blocks {
		for _, earlier := range blocks[:i] {
			shared := slices.IndexFunc(b.At, func(n string) bool { return slices.Contains(earlier.At, n) })
			if shared >= 0 && strings.EqualFold(b.Name, earlier.Name) {
				l.errorf(b.where, "Two blocks of one name", `Node %q also runs the %s on line %d. Give each a second label of its own, as in %s %q "NAME".`,
					b.At[shared], b.Kind, earlier.where.Start.Line, b.Kind, b.Code)
			}
		}
	}
}

func (l *loader) checkWire(p *Pipeline) {
	encrypted := false
	for i, b := range p.Wire {
		switch {
		case b.Kind == sdk.KindProtocol && i > 0:
			l.errorf(b.where, "Misplaced protocol", "A pipeline has one protocol, before its encode, compress and encrypt blocks.")
			return
		case b.Kind == sdk.KindCompress && encrypted:
			l.warn(b.where, "Compression after encryption", "Encrypted data does not compress. Put compress before encrypt.")
		}
		encrypted = encrypted || b.Kind == sdk.KindEncrypt
	}
	if len(p.Wire) == 0 || p.Wire[0].Kind != sdk.KindProtocol {
		p.Wire = slices.Insert(p.Wire, 0, &Block{
			Kind: sdk.KindProtocol, Code: defaultProtocol, Plugin: defaultProtocol, Name: defaultProtocol, where: p.where, code: p.where,
		})
	}
	if len(p.Wire) > packet.MaxStages {
		l.errorf(p.Wire[packet.MaxStages].where, "Too many stages", "A pipeline has at most %d wire stages, its protocol included.", packet.MaxStages)
		return
	}
	for _, b := range p.Extracts {
		task := p.Task(b)
		for _, from := range b.At {
			if onward := p.Onward(b, from); p.Flows[from].Hub != "" && len(onward) > len(task) {
				task = onward
			}
		}
		if err := packet.Fits(task, p.Stages()); err != nil {
			l.errorf(p.where, "Names are too long", "With these stages %s. Shorten the names of the pipeline, its blocks or its services.", err)
		}
	}
}

// Stages returns the wire stages as a header names them.
func (p *Pipeline) Stages() packet.Stages {
	stages := make(packet.Stages, len(p.Wire))
	for i, b := range p.Wire {
		stages[i] = packet.Stage{Kind: b.Kind, Code: b.Code, Plugin: b.Plugin}
	}
	return stages
}

func (l *loader) checkReach(p *Pipeline) {
	for _, from := range p.Senders() {
		for _, load := range p.Loads {
			for _, to := range load.At {
				a, b := l.Node(l.Node(from).Centre()), l.Node(l.Node(to).Centre())
				if a != nil && b != nil && a != b && !slices.Contains(a.Trusts, b.Name) && !slices.Contains(b.Trusts, a.Name) {
					l.errorf(load.at.Expr.Range(), "No route", "%q cannot reach %q: the hubs %q and %q do not trust each other.", from, to, a.Name, b.Name)
				}
			}
		}
	}
}
