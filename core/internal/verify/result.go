package verify

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// MaxNamed is how many rows of a table a result names.
	MaxNamed = 1000
	// maxDrift is how many rows of a table one repair mends.
	maxDrift = 1_000_000
)

// A Kind is how a row differs.
type Kind string

// The kinds of difference, as seen at the target.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Different Kind = "different"
)

// A Difference names a row by the text of its key's values.
type Difference struct {
	Kind Kind     `json:"kind"`
	Key  []string `json:"key"`
}

// A Result is what a comparison has found.
type Result struct {
	SourceRows int64 `json:"source_rows"`
	TargetRows int64 `json:"target_rows"`
	// Differing counts the rows that have drifted, of which Rows names the first.
	Differing int64        `json:"differing"`
	Rows      []Difference `json:"rows"`
	// Changing counts the rows that differed but were being written, and so cannot be judged.
	Changing int64 `json:"changing"`
	// Others counts the rows that only a shared target has, which are not judged.
	Others int64 `json:"others"`
	// Kept counts the extra rows that a repair leaves, since they may never have been the pipeline's.
	Kept int64 `json:"kept"`
	// Source and Target are what the last scans read. They have checksums only under [Verifier.Tallies].
	Source Tally `json:"-"`
	Target Tally `json:"-"`

	// drift holds the rows that differ, as far as limit allows, and overflow is set if it did not.
	drift    map[ID]drifted
	limit    int
	overflow bool
	// changing holds the source's rows that could not be judged.
	changing map[ID]bool
	// unsure holds, as far as limit allows, those of them that may be wrong even once their
	// change has arrived, since it need not give the whole row. unsureCount counts them all.
	// Unless unproved is nil, they are among its rows.
	unsure      map[ID]drifted
	unsureCount int64
	unproved    map[ID]bool
	// extra counts the rows that the source lacks, and missing those that the target does, among those that differ.
	extra, missing int64
	// keepExtra has a repair delete nothing, and everyRow has it send all the source's rows.
	keepExtra, everyRow bool
	// shared and inherited are the comparison's findings about the target's other rows.
	shared, inherited bool
}

// A drifted is a row that differs.
type drifted struct {
	kind Kind
	key  []sdk.Value
	// version is the target's.
	version sdk.Version
	// repeated is set if a side has several rows with the key, so that one match does not clear it.
	repeated bool
}

// Proven reports whether the target has just the source's rows. A row that was
// being written counts, as its change is on its way.
func (r *Result) Proven() bool { return r.Differing == 0 && r.Others == 0 }

// judge files a row by its entries at the source and the target.
func (r *Result) judge(id ID, ours, theirs entry) {
	switch {
	case ours.hash == theirs.hash:
	case ours.hash == 0 && r.shared:
		r.Others++
	case ours.moving || theirs.moving:
		r.Changing++
		if len(r.changing) < r.limit {
			r.changing[id] = true
		}
		r.noteUnsure(id, ours, theirs)
	case ours.hash == 0:
		r.extra++
		r.add(id, drifted{kind: Extra, key: theirs.key, version: theirs.version})
	case theirs.hash == 0:
		r.missing++
		r.add(id, drifted{kind: Missing, key: ours.key, version: theirs.version})
	default:
		r.add(id, drifted{kind: Different, key: ours.key, version: theirs.version})
	}
}

// noteUnsure is for a row that is changing. One that the source has just deleted is sure to go.
func (r *Result) noteUnsure(id ID, ours, theirs entry) {
	if (ours.hash == 0 && ours.moving) || (r.unproved != nil && !r.unproved[id]) {
		return
	}
	r.unsureCount++
	d := drifted{kind: Different, version: theirs.version}
	if ours.hash == 0 {
		d.kind = Extra
	}
	if len(r.unsure) < min(r.limit, mendRows) {
		r.unsure[id] = d
	}
}

func (r *Result) add(id ID, d drifted) {
	r.Differing++
	if len(r.drift) == r.limit {
		r.overflow = true
		return
	}
	d.key = sdk.Row{Values: d.key}.Clone().Values
	r.drift[id] = d
}

func (r *Result) noteRepeated(id ID) {
	if d, differs := r.drift[id]; differs {
		d.repeated = true
		r.drift[id] = d
	}
}

// suspects reports whether the target may have one of the source's rows in another
// spelling. A missing row can be there only if the target has rows that the source lacks.
func (r *Result) suspects(id ID) bool {
	d, differs := r.drift[id]
	if (r.overflow && r.Differing > r.extra) || d.kind == Different {
		return true
	}
	return (differs || r.changing[id]) && r.extra+r.Others > 0
}

// pair notes that the target keeps the source's row ours as theirs. equal says whether
// the two mean the same, and alike whether they even read the same.
func (r *Result) pair(ours, theirs ID, equal, alike bool) {
	own, differs := r.drift[ours]
	if ours != theirs {
		other, extra := r.drift[theirs]
		switch {
		case r.shared:
			r.Others = max(r.Others-1, 0)
		case (extra && other.kind == Extra) || r.overflow:
			delete(r.drift, theirs)
			r.Differing--
			r.extra--
		}
		if own.kind == Missing || (r.overflow && !differs && !r.changing[ours]) {
			r.missing--
		}
		own.kind, own.version = Different, later(own.version, other.version)
		own.repeated = own.repeated || other.repeated
	}
	switch {
	case differs && (!equal || own.repeated):
		r.drift[ours] = own
	case differs || (r.overflow && equal && !alike && !r.changing[ours]):
		delete(r.drift, ours)
		r.Differing--
	}
}

// finish names the first rows that differ.
func (r *Result) finish() {
	r.Differing = max(r.Differing, int64(len(r.drift)))
	if r.inherited {
		r.Kept = max(r.extra, 0)
	}
	for _, d := range r.drift {
		if len(r.Rows) == MaxNamed {
			break
		}
		r.Rows = append(r.Rows, Difference{Kind: d.kind, Key: keyText(d.key)})
	}
	slices.SortFunc(r.Rows, func(a, b Difference) int {
		return slices.CompareFunc(a.Key, b.Key, func(x, y string) int { return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)) })
	})
}

func keyText(key []sdk.Value) (texts []string) {
	for _, v := range key {
		text := v.String()
		if v.Type() == sdk.TypeBytes || !utf8.ValidString(text) {
			text = "0x" + hex.EncodeToString(v.Bytes())
		}
		texts = append(texts, text)
	}
	return texts
}
