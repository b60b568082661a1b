package batch

import (
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	errNoKey    = errors.New("it changes a row of a table with no key; set key in the load block")
	errNullKey  = errors.New("it has no value, and the column is in the key")
	errShared   = errors.New("it empties a table that other nodes feed too; delete this node's rows here yourself")
	errLate     = errors.New("it empties a table that may have had later rows; drop it, and run xflow verify --repair")
	errNoValues = errors.New("it has no value for any column")
)

// fit fills in c from its record, or gives it a fault.
func (b *Batch) fit(f *fit.Fitter, c *Change, row sdk.Row) {
	c.Action = Upsert
	c.Old = nil
	c.Fault = nil
	c.Keyed, c.Partial = false, false
	c.Insert = row.Op == sdk.OpInsert
	switch {
	case c.To.Table == nil:
		c.Fault = &Fault{Reason: c.To.Refusal}
	case row.Op == sdk.OpTruncate && b.options.Shared != nil && b.options.Shared():
		c.Fault = &Fault{Reason: errShared.Error()}
	case row.Op == sdk.OpTruncate && b.Run(c).Retried:
		c.Fault = &Fault{Reason: errLate.Error()}
	case row.Op == sdk.OpTruncate:
		c.Action = Truncate
	case c.To.Key == nil && row.Op != sdk.OpInsert:
		c.Fault = &Fault{Reason: errNoKey.Error()}
	case c.To.Key != nil && !fitKey(f, c, row):
	case row.Op == sdk.OpDelete:
		c.Action = Delete
	default:
		fitValues(f, c, row)
	}
}

func fitKey(f *fit.Fitter, c *Change, row sdk.Row) bool {
	b := c.To
	for k, at := range b.KeyAt {
		from := b.From[at]
		v := row.Values[from]
		if v.Type() == sdk.TypeAbsent && row.Old != nil {
			v = row.Old[from]
		}
		v, err := f.Fit(v, &b.Source.Columns[from], b.Columns[at])
		if err == nil && v.IsNull() {
			err = errNullKey
		}
		c.Values[at] = v
		if err != nil {
			c.Fault = &Fault{Column: b.KeyNames[k], Reason: err.Error()}
			return false
		}
	}
	c.Keyed = true
	if row.Old != nil {
		c.Old = oldKey(f, c, row.Old)
	}
	return true
}

// oldKey returns nil if the key is unchanged, or was one that the table cannot have held.
func oldKey(f *fit.Fitter, c *Change, old []sdk.Value) (key []sdk.Value) {
	b := c.To
	for k, at := range b.KeyAt {
		from := b.From[at]
		v, err := f.Fit(old[from], &b.Source.Columns[from], b.Columns[at])
		if err != nil || v.Type() == sdk.TypeNull {
			return nil
		}
		if v.Type() != sdk.TypeAbsent && !v.Equal(c.Values[at]) {
			if key == nil {
				key = load.Pick(c.Values, b.KeyAt)
			}
			key[k] = v
		}
	}
	return key
}

func fitValues(f *fit.Fitter, c *Change, row sdk.Row) {
	b, absent := c.To, 0
	for at, to := range b.Columns {
		if slices.Contains(b.KeyAt, at) {
			continue
		}
		from := b.From[at]
		v := row.Values[from]
		if v.Type() == sdk.TypeAbsent && b.Key == nil && !to.Default {
			v = sdk.Null()
		}
		v, err := f.Fit(v, &b.Source.Columns[from], to)
		c.Values[at] = v
		if err != nil {
			c.Fault = &Fault{Column: b.Source.Columns[from].Name, Reason: err.Error()}
			return
		}
		if v.Type() == sdk.TypeAbsent {
			absent++
		}
	}
	c.Partial = absent > 0
	switch {
	case absent == len(b.Columns):
		c.Fault = &Fault{Reason: errNoValues.Error()}
	case c.Old != nil:
		c.Action = Move
	case c.Partial && !c.Insert:
		c.Action = Patch
	}
}
