package aside

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/store"
)

// A Holder is a node that may have set items aside.
type Holder struct {
	Node  string
	Store *store.Store
}

// A Kept is an item, and the node that keeps it.
type Kept struct {
	Holder Holder
	*store.Aside
}

// A Selection is the items that an operator has named.
type Selection struct {
	holders []Holder
	// filters do not overlap.
	filters []store.AsideFilter
}

// A Range is the numbers of some items, from and to.
type Range struct{ From, To int64 }

// Select chooses the items in some ranges, or all if there is none. pipeline, unless empty, is the ID of the only one to look in.
func Select(holders []Holder, pipeline string, ranges []Range) Selection {
	if len(ranges) == 0 {
		return Selection{holders, []store.AsideFilter{{Pipeline: pipeline}}}
	}
	s := Selection{holders: holders}
	var end int64
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.From, b.From) }) {
		if r.To > end {
			s.filters = append(s.filters, store.AsideFilter{Pipeline: pipeline, From: max(r.From, end+1), To: r.To})
			end = r.To
		}
	}
	return s
}

// Locate names the nodes that have items in some ranges, as each counts its own. It fails if a range has none.
func Locate(holders []Holder, pipeline string, ranges []Range) (nodes []string, err error) {
	for _, r := range ranges {
		found := false
		for _, h := range holders {
			n, err := h.Store.CountAsides(store.AsideFilter{Pipeline: pipeline, From: r.From, To: r.To})
			if err != nil {
				return nil, err
			}
			if n == 0 {
				continue
			}
			found = true
			if !slices.Contains(nodes, h.Node) {
				nodes = append(nodes, h.Node)
			}
		}
		switch {
		case found:
		case r.From == r.To:
			return nil, fmt.Errorf("there is no item %d; see xflow aside list", r.From)
		default:
			return nil, fmt.Errorf("there is no item from %d to %d; see xflow aside list", r.From, r.To)
		}
	}
	return nodes, nil
}

// Items yields the items, node by node and in the order of their numbers.
func (s Selection) Items() iter.Seq2[Kept, error] {
	return func(yield func(Kept, error) bool) {
		for _, h := range s.holders {
			for _, filter := range s.filters {
				for item, err := range h.Store.Asides(filter) {
					if !yield(Kept{h, item}, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// Count returns how many there are now.
func (s Selection) Count() (int, error) { return s.total((*store.Store).CountAsides) }

// MarkForRetry asks their nodes to try them again, and returns how many it marked.
func (s Selection) MarkForRetry() (int, error) { return s.total((*store.Store).AskRetry) }

// Drop deletes those that are not in the middle of a retry, and returns how many.
func (s Selection) Drop() (int, error) { return s.total((*store.Store).DropAsides) }

// total adds up what do returns for each node and filter.
func (s Selection) total(do func(*store.Store, store.AsideFilter) (int, error)) (sum int, err error) {
	for _, h := range s.holders {
		for _, filter := range s.filters {
			n, err := do(h.Store, filter)
			sum += n
			if err != nil {
				return sum, fmt.Errorf("%s: %w", h.Node, err)
			}
		}
	}
	return sum, nil
}

// within narrows the selection to a range at one node.
func (s Selection) within(h Holder, r Range) Selection {
	narrow := Selection{holders: []Holder{h}}
	for _, f := range s.filters {
		f.From = max(f.From, r.From)
		f.To = min(cmp.Or(f.To, r.To), r.To)
		narrow.filters = append(narrow.filters, f)
	}
	return narrow
}
