package carry

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// An origin is the table and the file that a run's records come from.
type origin struct {
	table, fileID, fileName string
}

func originOf(run *sdk.Rows) origin {
	o := origin{table: run.Table.Name}
	if run.File != nil {
		o.fileID, o.fileName = run.File.ID, run.File.Name
	}
	return o
}

// Inherit gives out, which a transform has made of in, the attributes that it lacks. It
// reports whether there were any. It fails if it cannot tell which runs an attribute
// that is no hint belongs to.
func Inherit(out, in *sdk.Batch) (changed bool, err error) {
	before := LabelOf(out)
	files := filesOf(in)
	inheritFile := func(f *sdk.File) { f.Attributes = merged(f.Attributes, files[origin{fileID: f.ID, fileName: f.Name}]) }
	for i := range out.Parts {
		inheritFile(&out.Parts[i].File)
	}
	sources, err := sourcesOf(out.Rows, in.Rows)
	if err != nil {
		return false, err
	}
	for i, run := range out.Rows {
		if run.File != nil {
			inheritFile(run.File)
		}
		if sources[i] != nil {
			inheritRun(run, sources[i])
			inheritTable(&run.Table, sources[i].Table)
		}
	}
	return !slices.Equal(before, LabelOf(out)), nil
}

// filesOf returns the attributes of a batch's files, by an origin with no table.
func filesOf(b *sdk.Batch) map[origin]sdk.Attributes {
	files := map[origin]sdk.Attributes{}
	for _, p := range b.Parts {
		files[origin{fileID: p.File.ID, fileName: p.File.Name}] = p.File.Attributes
	}
	for _, run := range b.Rows {
		if f := run.File; f != nil {
			files[origin{fileID: f.ID, fileName: f.Name}] = f.Attributes
		}
	}
	return files
}

// sourcesOf returns, for each run of out, the run of in that it came of, or nil.
func sourcesOf(out, in []*sdk.Rows) ([]*sdk.Rows, error) {
	given, made := byOrigin(in), byOrigin(out)
	taken := map[origin]int{}
	sources := make([]*sdk.Rows, len(out))
	for i, run := range out {
		from := originOf(run)
		candidates, turn := given[from], taken[from]
		taken[from]++
		switch {
		case len(candidates) == len(made[from]):
			sources[i] = candidates[turn]
			continue
		case len(candidates) == 0 && len(in) == len(out):
			// Its table was renamed.
			sources[i] = in[i]
			continue
		case len(candidates) == 0:
			candidates = in
		}
		var err error
		if sources[i], err = anyOf(candidates, run); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

func byOrigin(runs []*sdk.Rows) map[origin][]*sdk.Rows {
	groups := map[origin][]*sdk.Rows{}
	for _, run := range runs {
		groups[originOf(run)] = append(groups[originOf(run)], run)
	}
	return groups
}

// anyOf returns a run that stands for all that run may have come of, or nil if their hints differ.
func anyOf(candidates []*sdk.Rows, run *sdk.Rows) (*sdk.Rows, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	first := candidates[0]
	differs := func(other *sdk.Rows) bool {
		return other.Attributes != first.Attributes || other.Table.Attributes != first.Table.Attributes || !slices.Equal(other.Table.Columns, first.Table.Columns)
	}
	if !slices.ContainsFunc(candidates, differs) {
		return first, nil
	}
	for _, c := range candidates {
		if name, found := firstRequired(ofRun(&sdk.Rows{Table: c.Table, Attributes: c.Attributes})); found {
			return nil, fmt.Errorf("table %q: the plugin splits or joins runs, and does not say that it keeps attributes, so %q would be lost; "+
				"build it with this xflow's SDK and Info.KeepsAttributes", run.Table.Name, name)
		}
	}
	return nil, nil
}

// inheritRun gives a run and its columns the attributes that they lack of another's.
func inheritRun(run, from *sdk.Rows) {
	run.Attributes = merged(run.Attributes, from.Attributes)
	for i := range run.Table.Columns {
		c := &run.Table.Columns[i]
		if j := formerColumn(run.Table, i, from.Table); j >= 0 {
			c.Attributes = merged(c.Attributes, from.Table.Columns[j].Attributes)
		}
	}
}

// inheritTable adds no attribute that says only what t's columns imply.
func inheritTable(t *sdk.Table, from sdk.Table) {
	all := *t
	all.Attributes = merged(t.Attributes, from.Attributes)
	t.Attributes = merged(t.Attributes, needed(all))
}

// formerColumn returns the position in from of a column of t, or -1 for one that is
// new or has another type. One that has only been renamed is known by its place.
func formerColumn(t sdk.Table, i int, from sdk.Table) int {
	c := t.Columns[i]
	j := i
	if i >= len(from.Columns) || from.Columns[i].Name != c.Name {
		j = from.Index(c.Name)
	}
	if j < 0 && len(t.Columns) == len(from.Columns) && t.Index(from.Columns[i].Name) < 0 {
		j = i
	}
	if j < 0 || from.Columns[j].Type != c.Type || from.Columns[j].Native != c.Native {
		return -1
	}
	return j
}

// merged returns own, with the names that only other has.
func merged(own, other sdk.Attributes) sdk.Attributes {
	if own == none {
		return other
	}
	for name, value := range other.All() {
		if own.Get(name) == "" {
			own = own.With(name, value)
		}
	}
	return own
}
