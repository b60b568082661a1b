package xml

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// A walker scans a document as a stream, and checks how its elements nest.
type walker struct {
	scanner
	window bounded.Window
	// line is where the latest token starts, and following where the next does.
	line, following int64
	// open holds the names of the open elements end to end, and starts where each begins.
	open   []byte
	starts []int
	// doctype is nil unless the document declares entities or attributes.
	doctype *doctype
	// defaults counts the last attributes of the latest start, which doctype has supplied.
	defaults int
}

func newWalker(text *charsets.Text) (*walker, error) {
	r, err := text.Open(0)
	return &walker{window: bounded.Window{Source: r}, following: 1}, err
}

func (w *walker) depth() int    { return len(w.starts) }
func (w *walker) offset() int64 { return w.window.Offset + int64(w.pos) }

// step reads a token, which lasts until the next. It returns [io.EOF] only outside any element.
func (w *walker) step() error {
	w.line = w.following
	start := w.pos
	err := w.next()
	for errors.Is(err, errShort) && !w.whole {
		if err = w.window.Slide(w.pos); err == nil {
			w.data, w.whole, w.pos, start = w.window.Data, w.window.Whole, 0, 0
			err = w.next()
		}
	}
	if err == nil {
		w.following += records.Lines(w.data[start:w.pos])
		err = w.nest()
	}
	if err == nil && (w.declared != nil || w.doctype != nil) {
		err = w.applyDoctype()
	}
	switch ended := errors.Is(err, io.EOF); {
	case err == nil || (ended && w.depth() == 0):
		return err
	case ended:
		err = errShort
	}
	return records.AtLine(w.line, err)
}

// applyDoctype takes the latest token if it is a DOCTYPE, and completes it if it is a start.
func (w *walker) applyDoctype() (err error) {
	if w.declared != nil {
		if w.doctype == nil && w.depth() == 0 {
			w.doctype, err = parseDoctype(w.declared)
		}
		w.declared = nil
		return err
	}
	w.doctype.read = w.offset()
	if w.kind == kindStart {
		written := len(w.attributes)
		w.attributes, err = w.doctype.withDefaults(w.name, w.attributes)
		w.defaults = len(w.attributes) - written
	}
	return err
}

func (w *walker) nest() error {
	top := w.depth() - 1
	switch {
	case w.kind == kindStart && w.depth() == records.MaxDepth:
		return records.ErrTooDeep
	case w.kind == kindStart && len(w.name) > maxName:
		return fmt.Errorf("the name of <%.40s…> is longer than the limit of %d bytes", w.name, maxName)
	case w.kind == kindStart:
		w.starts, w.open = append(w.starts, len(w.open)), append(w.open, w.name...)
	case w.kind == kindEnd && top < 0:
		return fmt.Errorf("</%.40s> closes nothing", w.name)
	case w.kind == kindEnd && !bytes.Equal(w.name, w.open[w.starts[top]:]):
		return fmt.Errorf("</%.40s> comes where <%.40s> must be closed", w.name, w.open[w.starts[top]:])
	case w.kind == kindEnd:
		w.open, w.starts = w.open[:w.starts[top]], w.starts[:top]
	case top < 0 && w.kind != kindOther && !isSpace(w.text):
		return fmt.Errorf("%.20q is outside any element, so this is not XML", bytes.TrimSpace(w.text))
	}
	return nil
}

// maxName bounds the memory of an outline.
const maxName = 1024

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

// isNil reports whether an attribute marks its element as null.
func isNil(a attribute) bool {
	return !isData(a.name) && string(localName(a.name)) == "nil" && (string(a.value) == "true" || string(a.value) == "1")
}

// isData reports whether an attribute holds a value, and is not XML's own machinery.
func isData(name []byte) bool {
	prefix, local, prefixed := bytes.Cut(name, []byte(":"))
	switch string(prefix) {
	case "xmlns", "xsi", codedName:
		return false
	}
	return !prefixed || (string(local) != "nil" && string(name) != "xml:space")
}
