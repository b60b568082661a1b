// Package verify compares a table at the two ends of a stream, with little
// traffic and while both are being written.
//
// Each side scans its table, and they compare checksums of ranges of keys. If
// some differ, each waits until the other has all that it had to send, and
// scans again. A row has drifted if it differs now, and neither side has changed
// it between the scans; any other difference may be a change in flight.
package verify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// rangeRows balances the size of the checksums against that of a range's list.
	rangeRows = 512
	// listRows is about how many rows one answer lists.
	listRows = 5000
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

	// drift holds, for each such row, what the target has.
	drift map[ID]entry
	// extra is set if the source lacks any of them.
	extra bool
}

// A Comparison is of one table.
type Comparison struct {
	Source, Target Side
	Load           string
	// Table is as the target is sent it, and has a key.
	Table sdk.Table
	// Shared is set if the target may rightly have rows that the source has not.
	// Run sets it if either side says so.
	Shared bool
	// Several is set if the source has other tables too.
	Several bool

	session string
}

// both asks each side, at once.
func (c *Comparison) both(ctx context.Context, a Ask) (source, target Answer, err error) {
	a.Session, a.Load = c.session, c.Load
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		source, err = c.Source.Do(ctx, a)
		return err
	})
	group.Go(func() (err error) {
		target, err = c.Target.Do(ctx, a)
		return err
	})
	err = group.Wait()
	return source, target, err
}

// Run compares the two sides.
func (c *Comparison) Run(ctx context.Context) (*Result, error) {
	table, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: c.Table}}}).Bytes()
	if err != nil {
		return nil, err
	}
	c.session = rand.Text()
	r := &Result{Rows: []Difference{}, drift: map[ID]entry{}}
	var ranges []int
	var width int
	for round := range 2 {
		source, target, err := c.both(ctx, Ask{Op: Scan, Round: round, Table: table, Several: c.Several})
		if err != nil {
			return nil, err
		}
		r.SourceRows, r.TargetRows, c.Shared = source.Rows, target.Rows, c.Shared || source.Shared || target.Shared
		width = min(bits.Len64(uint64(max(source.Rows, target.Rows, 0)/rangeRows)), maxBits)
		if ranges, err = c.differing(ctx, round, width); err != nil || len(ranges) == 0 {
			return r, err
		}
		if round == 0 {
			if _, _, err := c.both(ctx, Ask{Op: Settle}); err != nil {
				return nil, err
			}
		}
	}
	for page := range slices.Chunk(ranges, max(listRows/int(max(r.SourceRows, r.TargetRows)>>width+1), 1)) {
		if err := c.list(ctx, r, Ask{Op: List, Bits: width, Ranges: page}); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(r.Rows, func(a, b Difference) int {
		return slices.CompareFunc(a.Key, b.Key, func(x, y string) int { return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)) })
	})
	return r, nil
}

func (c *Comparison) differing(ctx context.Context, round, width int) (ranges []int, err error) {
	source, target, err := c.both(ctx, Ask{Op: Sums, Round: round, Bits: width})
	if err != nil {
		return nil, err
	}
	if len(source.Data) != 8<<width || len(target.Data) != 8<<width {
		return nil, errors.New("the checksums are damaged")
	}
	for i := range 1 << width {
		if !bytes.Equal(source.Data[8*i:][:8], target.Data[8*i:][:8]) {
			ranges = append(ranges, i)
		}
	}
	return ranges, nil
}

func (c *Comparison) list(ctx context.Context, r *Result, a Ask) error {
	source, target, err := c.both(ctx, a)
	if err != nil {
		return err
	}
	pairs := map[ID][2]entry{}
	for side, data := range [][]byte{source.Data, target.Data} {
		err := readEntries(data, func(id ID, e entry) {
			pair := pairs[id]
			pair[side] = e
			pairs[id] = pair
		})
		if err != nil {
			return err
		}
	}
	for id, pair := range pairs {
		switch ours, theirs := pair[0], pair[1]; {
		case ours.hash == theirs.hash, ours.hash == 0 && c.Shared:
		case ours.moving || theirs.moving:
			r.Changing++
		case ours.hash == 0:
			r.add(id, Extra, theirs.key, theirs)
		case theirs.hash == 0:
			r.add(id, Missing, ours.key, theirs)
		default:
			r.add(id, Different, ours.key, theirs)
		}
	}
	return nil
}

func (r *Result) add(id ID, kind Kind, key []sdk.Value, theirs entry) {
	if r.Differing++; len(r.Rows) < MaxNamed {
		d := Difference{Kind: kind}
		for _, v := range key {
			text := v.String()
			if v.Type() == sdk.TypeBytes || !utf8.ValidString(text) {
				text = "0x" + hex.EncodeToString(v.Bytes())
			}
			d.Key = append(d.Key, text)
		}
		r.Rows = append(r.Rows, d)
	}
	if len(r.drift) < maxDrift {
		kept := entry{version: theirs.version}
		for _, v := range theirs.key {
			if kind == Extra {
				kept.key = append(kept.key, v.Clone())
			}
		}
		r.drift[id], r.extra = kept, r.extra || kind == Extra
	}
}
