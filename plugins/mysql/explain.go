package mysql

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

// Explain implements [buffer.Marker]. The catalog does not say what an ALTER TABLE did, and
// a column that was dropped and added again looks as it did before. So each one means a fresh copy.
func (c *conn) Explain(_ context.Context, _ *buffer.Watch, before, after *buffer.Marks) (buffer.Finding, error) {
	d := difference{before.Storage, after.Storage}
	if cause := d.gap(); cause != "" {
		return buffer.Finding{Effect: buffer.Gap, Cause: cause}, nil
	}
	switch {
	case d.altered():
		return buffer.Finding{Effect: buffer.Stale, Cause: "it was altered or rebuilt"}, nil
	case d.newCascade(changesRows):
		return buffer.Finding{Effect: buffer.Stale, Cause: "a new foreign key may have changed its rows"}, nil
	}
	return buffer.Finding{}, nil
}

// A difference is a table's storage marks at two times.
type difference struct{ before, after map[string]string }

// named returns the keys of one kind.
func named(marks map[string]string, kind string) (keys []string) {
	for key := range marks {
		if strings.HasPrefix(key, kind) {
			keys = append(keys, key)
		}
	}
	return keys
}

// gap returns why rows may have gone, or "".
func (d difference) gap() string {
	kept, renewed := d.ids()
	mayHaveCopied := len(kept) == 0 || len(renewed) > 0
	switch {
	case len(renewed) > 0 && !d.altered():
		return "it or a partition was truncated or exchanged"
	case len(kept) > 0 && slices.ContainsFunc(renewed, func(key string) bool { return !d.split(key) }):
		return "a partition was truncated, exchanged or rebuilt"
	case len(named(d.after, partitionMark)) > 0 && slices.ContainsFunc(named(d.before, partitionMark), d.lost):
		return "a partition was dropped or merged"
	case mayHaveCopied && coarser(d.before[keyMark], d.after[keyMark]):
		return "its key was narrowed, which may have changed its values"
	case mayHaveCopied && d.stricter():
		return "it has a new unique index or check, with which ALTER IGNORE deletes rows"
	case d.newCascade(removesRows):
		return "a new foreign key may have removed rows"
	}
	return ""
}

func (d difference) altered() bool { return d.before[alteredMark] != d.after[alteredMark] }

func (d difference) lost(key string) bool {
	_, found := d.after[key]
	return !found
}

// ids sorts the InnoDB numbers that are known at both times.
func (d difference) ids() (kept, renewed []string) {
	for _, key := range named(d.before, idMark) {
		switch d.after[key] {
		case "":
		case d.before[key]:
			kept = append(kept, key)
		default:
			renewed = append(renewed, key)
		}
	}
	return kept, renewed
}

// split reports whether an id is that of the last partition of a range, from which new ones have been taken.
func (d difference) split(id string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(id, idMark), "#")
	grown := len(named(d.after, partitionMark)) > len(named(d.before, partitionMark))
	return grown && slices.ContainsFunc(named(d.after, partitionMark), func(key string) bool {
		return strings.EqualFold(key, partitionMark+name) && strings.HasPrefix(d.after[key], "MAXVALUE")
	})
}

func (d difference) stricter() bool {
	return slices.ContainsFunc(named(d.after, checkMark), func(key string) bool { return d.before[key] == "" }) ||
		slices.ContainsFunc(named(d.after, uniqueMark), func(key string) bool { return d.before[key] == "" || coarser(d.before[key], d.after[key]) })
}

func (d difference) newCascade(effect string) bool {
	return slices.ContainsFunc(named(d.after, cascadeMark), func(key string) bool {
		return d.after[key] == effect && d.before[key] != effect && d.before[key] != removesRows
	})
}

// coarser reports whether a list of numbers has become shorter, or one of them smaller.
func coarser(before, after string) bool {
	old, now := strings.Fields(before), strings.Fields(after)
	if len(now) < len(old) {
		return true
	}
	for i := range old {
		a, _ := strconv.ParseInt(old[i], 10, 64)
		b, _ := strconv.ParseInt(now[i], 10, 64)
		if b < a {
			return true
		}
	}
	return false
}
