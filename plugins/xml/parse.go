package xml

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

type parseSettings struct {
	records.Settings
	Charset string `xflow:"charset" doc:"The charset, in place of the one that the document declares."`
	Records string `xflow:"records" doc:"The name of the element that is a record. By default, the one that the root holds."`
}

func (s parseSettings) Validate() error {
	return cmp.Or(charsets.Validate(s.Charset), s.Settings.Validate())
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
	record, err := outline(w, s.Records, in.Log)
	if err != nil || record == nil {
		return []records.Sheet{{}}, err
	}
	var l layout
	if l.add(record, ""); len(l.columns) > records.MaxColumns {
		return nil, records.ErrTooWide
	}
	return []records.Sheet{{Columns: l.columns, Open: func(records.Position) (records.Reader, error) {
		w, err := newWalker(text)
		return &reader{walker: w, shape: record, width: len(l.columns), anyDepth: s.Records != ""}, err
	}}}, nil
}

// A reader gives a record for each element of one shape.
type reader struct {
	*walker
	shape    *shape
	anyDepth bool
	width    int
	record   records.Record
	// start is the record's offset, and kept holds the text of its cells.
	start int64
	kept  []byte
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
	r.record = records.Record{Cells: r.record.Cells[:0], Line: r.line}
	r.start, r.kept = r.offset(), r.kept[:0]
	for range r.width {
		r.record.Cells = append(r.record.Cells, records.Null)
	}
	return &r.record, r.element(r.shape)
}

func (r *reader) atRecord() bool {
	if r.anyDepth {
		return string(localName(r.name)) == r.shape.name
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
		case r.offset()-r.start > sdk.MaxRecord:
			err = records.AtLine(r.record.Line, records.ErrTooLong)
		case r.kind == kindStart:
			nested, err = true, r.element(s.byName[string(r.name)])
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

func (r *reader) readAttributes(s *shape) (null, coded bool) {
	for _, a := range r.attributes {
		switch {
		case string(a.name) == codedName:
			coded = true
		case !isData(a.name):
			null = null || (string(localName(a.name)) == "nil" && (string(a.value) == "true" || string(a.value) == "1"))
		default:
			own := s.byAttribute[string(a.name)]
			r.set(own, r.keep(nil, a.value, inAttribute, own))
		}
	}
	return null, coded
}

// keep unescapes a piece of text, and adds it to earlier ones. The result outlasts the window.
func (r *reader) keep(earlier, written []byte, p place, s *shape) []byte {
	text, err := unescape(written, p)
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
	cell := &r.record.Cells[s.column-1]
	if cell.Type != sdk.TypeNull {
		r.fault(s, errors.New("it comes more than once in the record; if each is a record, set records"))
		text = append(append(cell.Text, '\n'), text...)
	}
	*cell = records.Cell{Text: text}
}

func (r *reader) fault(s *shape, err error) {
	if r.record.Fault == nil {
		r.record.Fault, r.record.Column = err, s.column
	}
}
