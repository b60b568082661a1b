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

// An Input is a batch that a transform was given.
type Input struct {
	runs     []*sdk.Rows
	byOrigin map[origin][]*sdk.Rows
	files    Files
	// byRecord is made when it is first needed.
	byRecord map[record]*sdk.Rows
}

// NewInput borrows b.
func NewInput(b *sdk.Batch) *Input {
	return &Input{runs: b.Rows, byOrigin: byOrigin(b.Rows), files: FilesOf(b)}
}

// Restore gives out, which the transform has made of the input or set aside, the
// attributes that it lacks. It reports whether there were any. It fails if it cannot
// tell which runs an attribute that is no hint belongs to.
func (in *Input) Restore(out *sdk.Batch) (changed bool, err error) {
	before := LabelOf(out)
	in.files.Restore(out)
	made, taken := byOrigin(out.Rows), map[origin]int{}
	for i, run := range out.Rows {
		from := originOf(run)
		given := in.byOrigin[from]
		var source *sdk.Rows
		switch {
		case len(given) == len(made[from]):
			source = given[taken[from]]
		case len(given) == 0 && len(in.runs) == len(out.Rows):
			// Its table was renamed.
			source = in.runs[i]
		default:
			if source, err = in.sourceOf(run); err != nil {
				return false, err
			}
		}
		taken[from]++
		if source == nil {
			continue
		}
		inheritRun(run, source)
		run.Table.Attributes = merged(run.Table.Attributes, source.Table.Attributes)
		if run.File != nil && source.File != nil && run.File.ID == source.File.ID {
			// Its file may have been renamed.
			run.File.Attributes = merged(run.File.Attributes, source.File.Attributes)
		}
	}
	return !slices.Equal(before, LabelOf(out)), nil
}

// sourceOf returns the run whose attributes are right for one that has no counterpart
// by its place. It is nil for a new table that is made of runs whose hints differ.
func (in *Input) sourceOf(run *sdk.Rows) (*sdk.Rows, error) {
	candidates, sameTable := in.byOrigin[originOf(run)]
	if !sameTable {
		candidates = in.runs
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	if !slices.ContainsFunc(candidates, func(c *sdk.Rows) bool { return !sameDescription(c, candidates[0]) }) {
		return candidates[0], nil
	}
	if source := in.holderOf(run); source != nil {
		return source, nil
	}
	for _, c := range candidates {
		if name, found := firstRequired(ofRun(&sdk.Rows{Table: c.Table, Attributes: c.Attributes})); found {
			return nil, fmt.Errorf("table %q: the plugin splits or joins runs, and does not say that it keeps attributes, so %q would be lost; "+
				"build it with this xflow's SDK and Info.KeepsAttributes", run.Table.Name, name)
		}
	}
	// A table's hints are on its first and last runs.
	switch {
	case !sameTable:
		return nil, nil
	case run.Last && !run.First:
		return candidates[len(candidates)-1], nil
	}
	return candidates[0], nil
}

func sameDescription(a, b *sdk.Rows) bool {
	return a.Attributes == b.Attributes && a.Table.Attributes == b.Table.Attributes && slices.Equal(a.Table.Columns, b.Table.Columns)
}

// A record tells one of a batch's records from the others.
type record struct {
	origin
	line, number int64
	// values is empty for a record that has a place in its file.
	values string
}

func recordOf(run *sdk.Rows, row sdk.Row) record {
	r := record{origin: originOf(run), line: row.Line, number: row.Number}
	if row.Number == 0 {
		r.values = fmt.Sprintf("%s %q", row.Op, row.Values)
	}
	return r
}

// holderOf returns the run that has the only record of another, as one that is set aside has; or nil.
func (in *Input) holderOf(one *sdk.Rows) *sdk.Rows {
	if one.Len() != 1 {
		return nil
	}
	if in.byRecord == nil {
		in.byRecord = map[record]*sdk.Rows{}
		for _, run := range in.runs {
			for _, row := range run.All() {
				in.byRecord[recordOf(run, row)] = run
			}
		}
	}
	return in.byRecord[recordOf(one, one.Collect()[0])]
}

func byOrigin(runs []*sdk.Rows) map[origin][]*sdk.Rows {
	groups := map[origin][]*sdk.Rows{}
	for _, run := range runs {
		groups[originOf(run)] = append(groups[originOf(run)], run)
	}
	return groups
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
