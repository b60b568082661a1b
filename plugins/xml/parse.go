package xml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

type parseSettings struct {
	records.Settings
	Charset  string   `xflow:"charset" doc:"The charset, in place of the one that the document declares."`
	Records  string   `xflow:"records" doc:"The element that is a record: a name, or a path such as \"Invoice/Line\". By default, the one that the root holds."`
	Inherit  []string `xflow:"inherit" doc:"Values of a record's ancestors to add as columns, such as \"Invoice/Number\" or \"Invoice/@id\"."`
	Repeated string   `xflow:"repeated" default:"aside" choices:"aside,json" doc:"What becomes of an element that comes more than once in a record: its row is set aside, or its column is a JSON array."`
	Lists    []string `xflow:"lists" doc:"Names of elements that give a JSON array even in a file where they never repeat."`
	Prefixes bool     `xflow:"prefixes" doc:"Keep namespace prefixes in the names of columns, as in dc:title."`
}

func (s parseSettings) Validate() error {
	_, _, err := s.paths()
	for _, name := range s.Lists {
		if !isName(name) {
			return fmt.Errorf("lists: %q is not the name of an element", name)
		}
	}
	return cmp.Or(err, charsets.Validate(s.Charset), s.Settings.Validate())
}

// paths reads `records` and `inherit`.
func (s parseSettings) paths() (named path, inherit []inheritance, err error) {
	if named, err = parsePath(s.Records); err != nil {
		return named, nil, fmt.Errorf("records: %w", err)
	}
	for _, entry := range s.Inherit {
		h, err := parseInheritance(entry)
		if err != nil {
			return named, nil, fmt.Errorf("inherit: %w", err)
		}
		inherit = append(inherit, h)
	}
	return named, inherit, nil
}

// isList reports whether the elements of a shape within a record give a JSON array.
func (s parseSettings) isList(p *shape) bool {
	listed := slices.ContainsFunc(s.Lists, func(name string) bool { return name == p.name || name == p.local() })
	return !p.attribute && (listed || (p.repeats && s.Repeated == "json"))
}

// Parse returns the parser "xml".
func Parse() sdk.Service {
	info := sdk.Info{Code: "xml", Summary: "Reads an XML document with an element for each record."}
	return sdk.NewParser(info, func(_ context.Context, env *sdk.Env, s parseSettings) (sdk.Parser, error) {
		return records.NewParser(env, s.Settings, s.cut), nil
	})
}

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']*)`)

// declared returns the charset that a document names. It leaves out those of
// Unicode, which the bytes show, and which editors leave in place when they save as another.
func declared(in *records.Input) (string, error) {
	head, err := io.ReadAll(io.NewSectionReader(in, 0, 256))
	if match := declaredEncoding.FindSubmatch(head); match != nil && !strings.HasPrefix(strings.ToLower(string(match[1])), "utf") {
		return string(match[1]), err
	}
	return "", err
}

// cut reads the whole document for its outline, since any record may bring a new column.
func (s parseSettings) cut(in *records.Input) ([]records.Sheet, error) {
	label, err := declared(in)
	if err != nil {
		return nil, err
	}
	text, err := in.Text(cmp.Or(s.Charset, label))
	if err != nil {
		return nil, err
	}
	w, err := newWalker(text)
	if err != nil {
		return nil, err
	}
	named, inherit, err := s.paths()
	if err != nil {
		return nil, err
	}
	record, err := outline(w, named, in.Log)
	if err != nil || record == nil {
		return []records.Sheet{{}}, err
	}
	l := newLayout(record, &s)
	if len(l.numbered) > 0 {
		in.Log.Warn("names that differ only in their prefixes are numbered; set prefixes = true to name them alike in every file", "columns", records.List(l.numbered))
	}
	columns := l.columns
	for _, h := range inherit {
		if (sdk.Table{Columns: columns}).Index(h.column()) >= 0 {
			return nil, fmt.Errorf("inherit: %q gives the column %q, which the record has already", h.entry, h.column())
		}
		columns = append(columns, sdk.Column{Name: h.column(), Type: sdk.TypeText})
	}
	if len(columns) > records.MaxColumns {
		return nil, records.ErrTooWide
	}
	open := func(records.Position) (records.Reader, error) {
		w, err := newWalker(text)
		if err != nil {
			return nil, err
		}
		scouts, err := newScouts(text, inherit, len(l.columns))
		return &reader{walker: w, shape: record, width: len(columns), named: named, scouts: scouts}, err
	}
	return []records.Sheet{{Columns: columns, Open: open}}, checkInheritances(text, inherit, in.Log)
}

// A reader gives a record for each element of one shape.
type reader struct {
	*walker
	shape  *shape
	named  path
	scouts []*scout
	width  int
	record records.Record
	// start is the record's offset, and kept holds the text of its cells.
	start int64
	kept  []byte
	// cells are those being filled: the record's, or an item's. listed is the size of the record's lists.
	cells  []records.Cell
	listed int
}

func (r *reader) Next() (*records.Record, error) {
	for {
		if err := r.step(); err != nil {
			return nil, err
		}
		if r.kind == kindStart && r.atRecord() {
			break
		}
	}
	r.record = records.Record{Cells: appendNulls(r.record.Cells[:0], r.width), Line: r.line}
	r.start, r.kept = r.offset(), r.kept[:0]
	r.cells, r.listed = r.record.Cells, 0
	for _, s := range r.scouts {
		if err := s.give(&r.record, r.walker); err != nil {
			return nil, err
		}
	}
	if err := r.element(r.shape); err != nil {
		return nil, err
	}
	if errors.Is(r.record.Fault, errGrowth) {
		return nil, records.AtLine(r.record.Line, errGrowth)
	}
	return &r.record, nil
}

func (r *reader) atRecord() bool {
	if len(r.named.steps) > 0 {
		return r.at(r.named)
	}
	return r.depth() == r.shape.depth && string(r.name) == r.shape.name
}

// element reads the element whose start is the latest token.
func (r *reader) element(s *shape) error {
	null, coded := r.readAttributes(s)
	var text []byte
	for nested := false; ; {
		err := r.step()
		switch {
		case err != nil:
		case r.offset()-r.start > sdk.MaxRecord || len(r.kept) > sdk.MaxRecord || len(text) > sdk.MaxRecord:
			err = records.AtLine(r.record.Line, records.ErrTooLong)
		case r.kind == kindStart:
			nested, err = true, r.child(s.byName[string(r.name)])
		case r.kind == kindText:
			text = r.keep(text, r.text, inContent, s)
		case r.kind == kindCDATA:
			text = r.keep(text, r.text, inCDATA, s)
		case r.kind == kindEnd:
			if nested && !isSpace(text) {
				r.fault(s, errors.New("the element mixes text with other elements"))
			} else if nested || (null && isSpace(text)) {
				return nil
			}
			r.set(s, r.decode(text, coded, s))
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) child(s *shape) error {
	if s.list != nil {
		return r.item(s)
	}
	return r.element(s)
}

func (r *reader) readAttributes(s *shape) (null, coded bool) {
	for _, a := range r.attributes {
		switch {
		case string(a.name) == codedName:
			coded = true
		case !isData(a.name):
			null = null || isNil(a)
		default:
			own := s.byAttribute[string(a.name)]
			r.set(own, r.keep(nil, a.value, inAttribute, own))
		}
	}
	return null, coded
}

// keep unescapes a piece of text, and adds it to earlier ones. The result outlasts the window.
func (r *reader) keep(earlier, written []byte, p place, s *shape) []byte {
	if len(r.kept) > sdk.MaxRecord {
		r.fault(s, records.ErrTooLong)
		return earlier
	}
	text, err := r.doctype.unescape(written, p)
	if err != nil {
		r.fault(s, err)
		text = written
	}
	if len(earlier) > 0 {
		return append(earlier, text...)
	}
	start := len(r.kept)
	r.kept = append(r.kept, text...)
	return r.kept[start:len(r.kept):len(r.kept)]
}

func (r *reader) decode(text []byte, coded bool, s *shape) []byte {
	if !coded {
		return text
	}
	plain, err := decodeBase64(text)
	if err != nil {
		r.fault(s, errors.New("the element is marked as base64, but is not"))
		return text
	}
	return plain
}

func (r *reader) set(s *shape, text []byte) {
	if s.column == 0 {
		return
	}
	cell := &r.cells[s.column-1]
	if cell.Type != sdk.TypeNull {
		r.fault(s, errors.New(`it comes more than once in the record; set records if each is a record, or else repeated = "json"`))
		text = append(append(cell.Text, '\n'), text...)
	}
	*cell = records.Cell{Text: text}
}

func (r *reader) fault(s *shape, err error) {
	if r.record.Fault == nil {
		r.record.Fault, r.record.Column = err, s.column
	}
}
