package verify

import (
	"bytes"
	"context"
	"errors"
	"math"
)

// entryBytes is about what a list takes for each row, and sumBytes what a checksum takes.
const (
	entryBytes = 20
	sumBytes   = 8
)

var errSumsDamaged = errors.New("the checksums are damaged")

// A partition is some of the ranges of one width, in order.
type partition struct {
	width  int
	ranges []int
}

// differing returns the ranges of a width whose checksums differ. If within has any, it asks only about their parts.
func (c *Comparison) differing(ctx context.Context, round, width int, within partition) (partition, error) {
	ask := Ask{Op: Sums, Round: round, Bits: width}
	parents, shift := []int{0}, width
	if len(within.ranges) > 0 {
		ask = Ask{Op: Parts, Round: round, Bits: within.width, Ranges: within.ranges, PartBits: width}
		parents, shift = within.ranges, width-within.width
	}
	source, target, err := c.both(ctx, ask)
	if err != nil {
		return partition{}, err
	}
	count := len(parents) << shift
	if len(source.Data) != sumBytes*count || len(target.Data) != sumBytes*count {
		return partition{}, errSumsDamaged
	}
	found := partition{width: width}
	for i := range count {
		if !bytes.Equal(source.Data[sumBytes*i:][:sumBytes], target.Data[sumBytes*i:][:sumBytes]) {
			found.ranges = append(found.ranges, parents[i>>shift]<<shift|i&(1<<shift-1))
		}
	}
	return found, nil
}

// refine narrows the second round's differing ranges, if their checksums cost less than the
// rows that need then not be listed. A target that does not give [Parts] is asked for all the ranges of the new width.
func (c *Comparison) refine(ctx context.Context, coarse partition, rows int64, givesParts bool) (partition, error) {
	all, differing := float64(int(1)<<coarse.width), float64(len(coarse.ranges))
	if differing == all {
		return coarse, nil
	}
	// Keys are spread evenly, so the share of ranges that are equal tells how many rows differ.
	drifted := -all * math.Log(1-differing/all)
	best, least := coarse.width, float64(rows)*differing/all*entryBytes
	for width := coarse.width + 1; width <= maxBits; width++ {
		ranges := float64(int(1) << width)
		sums := ranges
		if givesParts {
			sums *= differing / all
		}
		cost := sums*sumBytes + float64(rows)*(1-math.Exp(-drifted/ranges))*entryBytes + messageBytes
		if cost < least {
			best, least = width, cost
		}
	}
	switch {
	case best == coarse.width:
		return coarse, nil
	case givesParts:
		return c.differing(ctx, 1, best, coarse)
	}
	return c.differing(ctx, 1, best, partition{})
}

// parts gives the checksums of the narrower ranges that make up each of an ask's.
func (s *snapshot) parts(a Ask) (out []byte) {
	all, size := s.checksums(a.PartBits), sumBytes<<(a.PartBits-a.Bits)
	for _, r := range a.Ranges {
		out = append(out, all[r*size:][:size]...)
	}
	return out
}
