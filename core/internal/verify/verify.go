// Package verify compares a table at the two ends of a stream, with little
// traffic and while both are being written.
//
// Each side scans its table, and they compare checksums of ranges of keys. If
// some differ, each waits until the other has all that it had to send, and
// scans again. A row has drifted if it differs now, and neither side has changed
// it between the scans; any other difference may be a change in flight. Last, the
// target is shown those rows, and clears the ones that it only spells differently.
//
// A [Verifier] runs at the stream's sender, and a [Responder] at its recipient. [Verifier.Run]
// is `xflow verify`, and [Verifier.Check] is one table's part of an audit or a healing.
package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// rangeRows balances the size of the checksums against that of a range's list.
	rangeRows = 512
	// listRows is about how many rows one answer lists.
	listRows = 5000
	// messageBytes is about what an ask and its answer take, apart from their content.
	messageBytes = 2 * packet.HeaderSize
)

// A Comparison is of one table.
type Comparison struct {
	Source, Target Side
	// Rows scans the source's table, as the target is sent it.
	Rows func(ctx context.Context, emit func(*sdk.Rows) error) error
	Load string
	// Table is as the target is sent it, and has a key. Run changes that to the one
	// which the target really uses.
	Table sdk.Table
	// Shared is set if the target may rightly have rows that the source has not.
	// Run sets it if either side says so.
	Shared bool
	// Several is set if the source has other tables too.
	Several bool
	// Claimed is set if the rows that the target had before the pipeline count as the pipeline's.
	Claimed bool

	session string
	// scanning has what each of its scans also asks for.
	scanning Ask
	// limit bounds the rows that a result remembers, unless it is 0.
	limit int
	// unproved, unless nil, has the only rows that a result may count as unsure.
	unproved map[ID]bool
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
	c.session = rand.Text()
	r := &Result{
		Rows: []Difference{}, drift: map[ID]drifted{}, changing: map[ID]bool{}, unsure: map[ID]drifted{},
		limit: cmp.Or(c.limit, maxDrift), unproved: c.unproved,
	}
	var differing partition
	var matches, givesParts bool
	for round := range 2 {
		source, target, err := c.scan(ctx, round)
		if err != nil {
			return nil, err
		}
		r.noteScans(source, target)
		c.weighOwnership(r, source, target)
		matches, givesParts = target.Ownership != "", target.GivesParts
		width := min(bits.Len64(uint64(max(source.Rows, target.Rows, 0)/rangeRows)), maxBits)
		if differing, err = c.differing(ctx, round, width, partition{}); err != nil || len(differing.ranges) == 0 {
			return r, err
		}
		if round == 0 {
			if _, _, err := c.both(ctx, Ask{Op: Settle}); err != nil {
				return nil, err
			}
		}
	}
	rows := max(r.SourceRows, r.TargetRows)
	differing, err := c.refine(ctx, differing, rows, givesParts)
	if err != nil {
		return nil, err
	}
	for page := range slices.Chunk(differing.ranges, max(listRows/int(rows>>differing.width+1), 1)) {
		if err := c.list(ctx, r, Ask{Op: List, Bits: differing.width, Ranges: page}); err != nil {
			return nil, err
		}
	}
	if matches && r.Differing > 0 {
		if err := c.respell(ctx, r); err != nil {
			return nil, err
		}
	}
	r.finish()
	return r, nil
}

// scan has both sides take a round's snapshot. If the first finds that the target
// loads by another key, it is taken again by that one.
func (c *Comparison) scan(ctx context.Context, round int) (source, target Answer, err error) {
	for try := 0; ; try++ {
		table, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: c.Table}}}).Bytes()
		if err != nil {
			return source, target, err
		}
		ask := c.scanning
		ask.Op, ask.Round = Scan, round
		ask.Table, ask.Several = table, c.Several
		source, target, err = c.both(ctx, ask)
		switch {
		case err != nil || len(target.Key) == 0 || sameKey(target.Key, c.Table.Key):
			return source, target, err
		case round > 0 || try > 0:
			return source, target, errors.New("the target's key changed meanwhile; run verify again")
		}
		c.Table.Key = target.Key
	}
}

func sameKey(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// weighOwnership decides what becomes of the rows that only the target has. Where
// the source holds some rows back, those that the pipeline never wrote are no fault.
func (c *Comparison) weighOwnership(r *Result, source, target Answer) {
	shared := source.Shared || target.Shared
	switch target.Ownership {
	case sdk.OwnershipOwn:
	case "":
		// An older node, or a load that is no Matcher, does not say.
		shared = shared || (source.Filtered && source.Rows == 0)
	case sdk.OwnershipInherited:
		r.inherited = !c.Claimed
		shared = shared || source.Filtered
	default:
		shared = true
	}
	c.Shared = c.Shared || shared
	r.shared = c.Shared
}

// Vouch tells the target that the last run has proved the table equal.
func (c *Comparison) Vouch(ctx context.Context) error {
	_, err := c.Target.Do(ctx, Ask{Op: Vouch, Session: c.session, Load: c.Load})
	return err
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
		r.judge(id, pair[0], pair[1])
	}
	for _, id := range slices.Concat(source.Repeated, target.Repeated) {
		if len(id) != len(ID{}) {
			return errDamaged
		}
		r.noteRepeated(ID(id))
	}
	return nil
}
