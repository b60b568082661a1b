package config

import (
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// describe returns the service of b, or nil if this machine lacks its plugin.
func describe(b *Block, plugins Plugins) *wire.Service {
	for _, d := range plugins.Services() {
		if d.Kind == string(b.Kind) && d.Code == b.Plugin {
			return d.Service
		}
	}
	return nil
}

func carries(b *Block, plugins Plugins) sdk.Content {
	return sdk.Content(describe(b, plugins).GetCarries())
}

// checkContent reports files that would reach a stage for records, and the reverse.
func (p *Problems) checkContent(pipeline *Pipeline, plugins Plugins) {
	gives := map[sdk.Content]bool{}
	for _, b := range pipeline.Extracts {
		gives[carries(b, plugins)] = true
	}
	if len(pipeline.Parses) > 0 && len(gives) == 1 && gives[sdk.ContentRecords] {
		p.errorf(pipeline.Parses[0].where, "Nothing to parse", "This pipeline extracts records, not files.")
	}
	files, records := gives[sdk.ContentFiles] && len(pipeline.Parses) == 0, gives[sdk.ContentRecords] || len(pipeline.Parses) > 0
	needRecords := slices.AppendSeq(slices.Concat(pipeline.Transforms, pipeline.Formats), maps.Values(pipeline.Routes))
	formatted := false
	for _, load := range pipeline.Loads {
		takes := carries(load, plugins)
		if formatted = formatted || takes != sdk.ContentRecords; takes == sdk.ContentRecords {
			needRecords = append(needRecords, load)
		}
		p.checkConflict(pipeline, load, describe(load, plugins))
		if takes == sdk.ContentFiles && records && slices.ContainsFunc(load.At, func(n string) bool { return pipeline.FormatAt(n) == nil }) {
			p.errorf(load.where, "Missing format", `This load takes files, but is sent records. Add a block such as format "csv" {}.`)
		}
	}
	if files && len(needRecords) > 0 {
		p.errorf(needRecords[0].where, "Missing parse", `This needs records, but the pipeline extracts files. Add a block such as parse "csv" {}.`)
	}
	if len(pipeline.Formats) > 0 && len(pipeline.Loads) > 0 && !formatted {
		p.errorf(pipeline.Formats[0].where, "Nothing to format", "No load of this pipeline takes files.")
	}
}
