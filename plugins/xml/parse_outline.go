package xml

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// A shape sums up all the elements, or attributes, at one path of a document.
type shape struct {
	name      string
	depth     int
	attribute bool
	// parts lists attributes and children in the order first met.
	parts               []*shape
	byName, byAttribute map[string]*shape
	// hasText is set if any has more than white space, and repeats if a parent has two.
	hasText, repeats bool
	// hasWrittenParts is set if any has a part that is not just a default of the DOCTYPE.
	hasWrittenParts bool
	// met counts the elements; parent is the parent's count when the last was met.
	met, parent int64
	// column counts from 1, and is 0 if the shape has none of its own.
	column int
	// list is set if the elements are the items of a JSON array. column is then an item's.
	list *list
}

func (s *shape) local() string { return string(localName([]byte(s.name))) }

// An outliner builds shapes.
type outliner struct{ count int }

func (o *outliner) part(s *shape, name []byte, attribute bool) *shape {
	index := &s.byName
	if attribute {
		index = &s.byAttribute
	}
	p := (*index)[string(name)]
	if p == nil {
		if *index == nil {
			*index = map[string]*shape{}
		}
		p = &shape{name: string(name), depth: s.depth + 1, attribute: attribute, parent: -1}
		(*index)[p.name], s.parts = p, append(s.parts, p)
		o.count++
	}
	p.repeats = p.repeats || p.parent == s.met
	p.parent = s.met
	p.met++
	return p
}

// outline reads a document and returns the shape of its records, or nil if it has
// none. named is the `records` setting.
func outline(w *walker, named path, log *slog.Logger) (*shape, error) {
	var o outliner
	top := &shape{}
	// Outside the records that are named, the path holds top.
	path := []*shape{top}
	unnamed := len(named.steps) == 0
	others := 0
	err := w.step()
	for ; err == nil; err = w.step() {
		s := path[len(path)-1]
		switch w.kind {
		case kindStart:
			if unnamed || s != top {
				s.hasWrittenParts = true
				s = o.part(s, w.name, false)
			} else if others++; w.at(named) {
				s = o.part(s, localName(w.name), false)
			}
			for i, a := range w.attributes {
				if s != top && isData(a.name) {
					o.part(s, a.name, true)
					s.hasWrittenParts = s.hasWrittenParts || i < len(w.attributes)-w.defaults
				}
			}
			path = append(path, s)
		case kindEnd:
			path = path[:len(path)-1]
		case kindText, kindCDATA:
			s.hasText = s.hasText || !isSpace(w.text)
		case kindOther:
		}
		if o.count > 2*records.MaxColumns {
			return nil, records.AtLine(w.line, records.ErrTooWide)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case len(top.parts) == 0 && others > 1:
		return nil, fmt.Errorf("records names %q, which the document lacks", named)
	case len(top.parts) == 0:
		return nil, nil
	case len(top.parts) > 1:
		return nil, doubt(top.parts)
	case !unnamed || top.parts[0].repeats:
		return top.parts[0], nil
	}
	return chooseRecord(top.parts[0], log)
}

// children returns the elements that have parts, and those that hold only text.
func (s *shape) children() (branches, leaves []*shape) {
	for _, p := range s.parts {
		if p.hasWrittenParts {
			branches = append(branches, p)
		} else if !p.attribute {
			leaves = append(leaves, p)
		}
	}
	return branches, leaves
}

// chooseRecord goes down from the root through elements that only wrap another.
func chooseRecord(root *shape, log *slog.Logger) (*shape, error) {
	branches, leaves := root.children()
	switch {
	case len(branches) == 0 && len(leaves) == 0:
		return nil, nil
	case len(branches) == 0 && len(leaves) == 1:
		return leaves[0], nil
	case len(branches) == 0:
		return root, nil
	case len(branches) > 1 || (len(leaves) > 0 && !branches[0].repeats):
		return nil, doubt(append(branches, root))
	case len(leaves) > 0:
		log.Info("elements beside the records are skipped", "elements", names(leaves))
	}
	for s := branches[0]; ; s = branches[0] {
		branches, _ = s.children()
		switch {
		case s.repeats || len(branches) == 0:
			return s, nil
		case len(branches) == 1 && len(s.parts) == 1:
		case slices.ContainsFunc(branches, func(b *shape) bool { return b.repeats }):
			return nil, doubt(append(branches, s))
		default:
			return s, nil
		}
	}
}

func names(shapes []*shape) string {
	var list []string
	for _, s := range shapes {
		list = append(list, s.local())
	}
	return records.List(list)
}

func doubt(shapes []*shape) error {
	return fmt.Errorf("it is not plain which element is a record: set records to one such as %s", names(shapes))
}
