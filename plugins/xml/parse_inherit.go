package xml

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// maxInherited bounds a value that is copied to any number of records.
const maxInherited = 64 << 10

// An inheritance is one entry of `inherit`.
type inheritance struct {
	entry string
	// path starts with the ancestor, and ends with the element that has the value or the attribute.
	path      path
	attribute string
}

func parseInheritance(entry string) (inheritance, error) {
	elements, attribute, marked := strings.Cut(entry, "/@")
	p, err := parsePath(elements)
	if err != nil || len(p.steps) == 0 || (marked && !isName(attribute)) || (!marked && len(p.steps) < 2) {
		return inheritance{}, fmt.Errorf(`%q is not an ancestor and a path within it, such as "Invoice/Buyer/Name" or "Invoice/@id"`, entry)
	}
	p.rooted = false
	return inheritance{entry: entry, path: p, attribute: string(localName([]byte(attribute)))}, nil
}

func (h inheritance) column() string {
	name := strings.Join(h.path.steps, ".")
	if h.attribute != "" {
		name += "." + h.attribute
	}
	return decodeName(name)
}

// An inherited is the value that an inheritance has in one ancestor.
type inherited struct {
	inheritance
	// index is the position of its column.
	index int
	cell  records.Cell
	fault error
	// open is set within the element that has the value, and null if that is marked nil.
	open, null bool
}

// A scout reads each ancestor of one name to its end, ahead of the records within it.
// So a record inherits the values that come after it too, and no record waits in memory.
type scout struct {
	*walker
	ancestor string
	values   []inherited
	// start and end are the offsets of the latest ancestor, and done is set once there is no other.
	start, end int64
	done       bool
}

// newScouts returns a scout for each ancestor in a list, whose columns start at position first.
func newScouts(text *charsets.Text, list []inheritance, first int) ([]*scout, error) {
	var scouts []*scout
	for i, h := range list {
		at := slices.IndexFunc(scouts, func(s *scout) bool { return s.ancestor == h.path.steps[0] })
		if at < 0 {
			w, err := newWalker(text)
			if err != nil {
				return nil, err
			}
			at = len(scouts)
			scouts = append(scouts, &scout{walker: w, ancestor: h.path.steps[0]})
		}
		scouts[at].values = append(scouts[at].values, inherited{inheritance: h, index: first + i})
	}
	return scouts, nil
}

// checkInheritances refuses an ancestor that the document lacks, and warns of a value that none has.
func checkInheritances(text *charsets.Text, list []inheritance, log *slog.Logger) error {
	scouts, err := newScouts(text, list, 0)
	if err != nil {
		return err
	}
	for _, s := range scouts {
		for len(s.values) > 0 && !s.done {
			if err := s.nextAncestor(); err != nil {
				return err
			}
			if !s.done {
				s.values = slices.DeleteFunc(s.values, func(v inherited) bool { return v.cell.Type != sdk.TypeNull || v.null })
			}
		}
		if s.end == 0 {
			return fmt.Errorf("inherit names the ancestor %q, which the document lacks", s.ancestor)
		}
		for _, v := range s.values {
			log.Warn("inherit names a value that the document lacks; an attribute is written with @", "inherit", v.entry)
		}
	}
	return nil
}

// give fills the inherited cells of the record at whose start w is.
func (s *scout) give(r *records.Record, w *walker) error {
	for !s.done && s.end < w.offset() {
		if err := s.nextAncestor(); err != nil {
			return err
		}
	}
	if s.done || s.start > w.offset() {
		if r.Fault == nil {
			r.Fault = fmt.Errorf("the record is not within <%s>: start the path in inherit at an element that holds the record", s.ancestor)
			r.Column = s.values[0].index + 1
		}
		return nil
	}
	ancestors := 0
	for depth := range w.depth() - 1 {
		if string(w.openName(depth)) == s.ancestor {
			ancestors++
		}
	}
	for _, v := range s.values {
		r.Cells[v.index] = v.cell
		if ancestors > 1 {
			v.fault = fmt.Errorf("the record is within more than one <%s>, so inherit could mean either", s.ancestor)
		}
		if v.fault != nil && r.Fault == nil {
			r.Fault, r.Column = v.fault, v.index+1
		}
	}
	return nil
}

func (s *scout) nextAncestor() error {
	for found := false; !found; found = s.kind == kindStart && string(localName(s.name)) == s.ancestor {
		if err := s.step(); errors.Is(err, io.EOF) {
			s.done = true
			return nil
		} else if err != nil {
			return err
		}
	}
	s.start = s.offset()
	for i, v := range s.values {
		s.values[i] = inherited{inheritance: v.inheritance, index: v.index, cell: records.Null}
	}
	for outside := s.depth() - 1; s.depth() > outside; {
		for i := range s.values {
			s.take(&s.values[i], s.depth()-outside)
		}
		if err := s.step(); err != nil {
			return err
		}
	}
	s.end = s.offset()
	return nil
}

// take gives a value what the latest token has for it. level is 1 in the ancestor itself.
func (s *scout) take(v *inherited, level int) {
	switch {
	case v.fault != nil:
	case s.kind == kindStart && v.open:
		v.fault = errors.New("the inherited element holds other elements: give inherit the path of one of them")
	case s.kind == kindStart && level == len(v.path.steps) && s.at(v.path):
		s.enter(v)
	case !v.open:
	case s.kind == kindText:
		s.add(v, s.text, inContent)
	case s.kind == kindCDATA:
		s.add(v, s.text, inCDATA)
	case s.kind == kindEnd:
		v.open = false
		if v.null && isSpace(v.cell.Text) {
			v.cell = records.Null
		}
	}
}

func (s *scout) enter(v *inherited) {
	if v.attribute == "" {
		v.begin()
		v.open = true
		v.null = slices.ContainsFunc(s.attributes, isNil)
		return
	}
	for _, a := range s.attributes {
		if isData(a.name) && string(localName(a.name)) == v.attribute {
			v.begin()
			s.add(v, a.value, inAttribute)
		}
	}
}

func (v *inherited) begin() {
	if v.cell.Type != sdk.TypeNull {
		v.fault = fmt.Errorf("it comes more than once in <%s>, so inherit could mean either", v.path.steps[0])
	}
	v.cell.Type = records.Bare
}

func (s *scout) add(v *inherited, written []byte, p place) {
	text, err := s.doctype.unescape(written, p)
	if err != nil {
		v.fault, text = err, written
	}
	if len(v.cell.Text)+len(text) > maxInherited {
		v.fault = fmt.Errorf("the inherited value is longer than the limit of %d KiB", maxInherited>>10)
		return
	}
	v.cell.Text = append(v.cell.Text, text...)
}
