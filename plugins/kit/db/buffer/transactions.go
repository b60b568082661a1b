package buffer

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Spanner is a [Conn] whose entries name their transactions.
type Spanner interface {
	// Spans reads the whole buffer, and finds the transactions whose first and last
	// entries' numbers are more than length apart.
	Spans(ctx context.Context, r tables.Ref, length int64) (*Spans, error)
}

// Spans say where the long transactions of a buffer end.
type Spans struct {
	// Last has the number of each one's last entry.
	Last map[int64]int64
	// Covers reports whether an entry's transaction would be in Last if it were long.
	// One that committed later is not covered.
	Covers func(Outline) bool
}

// A Choice is the entries of one batch.
type Choice struct {
	// Seqs are in order.
	Seqs []int64
	// Split is the transaction of which they are only a part, or 0.
	Split int64
	// Full is set if a longer list would have given the same choice, and Read counts
	// the outlines that it took to make it.
	Full bool
	Read int
}

// An Ending says whether a transaction has entries beyond a list.
type Ending int

// The endings.
const (
	Ends Ending = iota
	GoesOn
	// Unknown means that only a longer list can tell.
	Unknown
)

// A tally is some entries and their total size.
type tally struct {
	seqs        []int64
	rows, bytes int
}

func (t *tally) add(o Outline) {
	t.seqs = append(t.seqs, o.Seq)
	t.rows += o.Items
	t.bytes += o.Size
}

// fits reports whether t has room for more. An empty one has room for anything.
func (t *tally) fits(rows, bytes int, limits sdk.Limits) bool {
	return len(t.seqs) == 0 || (t.rows+rows <= limits.Rows && t.bytes+bytes <= limits.Bytes)
}

// Lowest returns as many of the lowest entries as keep to the limits, and at least one.
func Lowest(list []Outline, limits sdk.Limits) []int64 {
	var batch tally
	for _, o := range list {
		if !batch.fits(o.Items, o.Size, limits) {
			break
		}
		batch.add(o)
	}
	return batch.seqs
}

// Choose takes whole transactions in the order of their last entries, in which none comes
// before one that it depends on. Only one that outgrows the limits by itself is split.
// ending is asked about each transaction's last entry in the list.
func Choose(list []Outline, limits sdk.Limits, ending func(Outline) (Ending, error)) (Choice, error) {
	last := map[int64]int{}
	for i, o := range list {
		last[o.Txn] = i
	}
	var batch tally
	chosen := func(full bool, read int) (Choice, error) {
		slices.Sort(batch.seqs)
		return Choice{Seqs: batch.seqs, Full: full, Read: read}, nil
	}
	open := map[int64]tally{}
	for i, o := range list {
		txn := open[o.Txn]
		if !txn.fits(o.Items, o.Size, limits) {
			if len(batch.seqs) > 0 {
				return chosen(true, i)
			}
			return Choice{Seqs: txn.seqs, Split: o.Txn, Full: true, Read: i}, nil
		}
		txn.add(o)
		end := Ends
		if o.Txn != 0 && i < last[o.Txn] {
			end = GoesOn
		} else if o.Txn != 0 {
			var err error
			if end, err = ending(o); err != nil {
				return Choice{}, err
			}
		}
		switch {
		case end == GoesOn:
			open[o.Txn] = txn
		case end == Unknown:
			return chosen(false, i)
		case !batch.fits(txn.rows, txn.bytes, limits):
			return chosen(true, i)
		default:
			delete(open, o.Txn)
			batch.seqs = append(batch.seqs, txn.seqs...)
			batch.rows += txn.rows
			batch.bytes += txn.bytes
		}
	}
	return chosen(false, len(list))
}
