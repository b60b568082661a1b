package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// TextOutput holds the settings of formatters that write text.
type TextOutput struct {
	Charset string `xflow:"charset" default:"utf-8" doc:"The charset to write, such as gbk, gb18030, windows-1252 or utf-16."`
	BOM     bool   `xflow:"bom" doc:"Begin with a byte-order mark, by which Excel knows UTF-8. UTF-16 always has one."`
}

// Validate checks the charset.
func (o TextOutput) Validate() error {
	c, err := LookupCharset(o.Charset)
	if err == nil && o.BOM && c.Name != "" && !strings.HasPrefix(c.Name, "utf-") && c.Name != "gb18030" {
		return fmt.Errorf("bom: %s has no byte-order mark", c.Name)
	}
	return err
}

// A TextWriter writes UTF-8 in a charset, exactly or not at all.
type TextWriter struct {
	Charset Charset
	w       io.Writer
	// mark is the byte-order mark, until it is written.
	mark []byte
}

// NewWriter returns a writer to w.
func (o TextOutput) NewWriter(w io.Writer) (*TextWriter, error) {
	c, err := LookupCharset(cmp.Or(o.Charset, utf8Name))
	t := &TextWriter{Charset: c, w: w}
	if err == nil && (o.BOM || c.Wide()) {
		t.mark, err = c.NewEncoder().Bytes([]byte("\ufeff"))
	}
	return t, err
}

// encode checks its result, since some encoders change characters and give no error.
func (t *TextWriter) encode(text []byte) ([]byte, bool) {
	if t.Charset.Name == utf8Name {
		return text, true
	}
	encoded, err := t.Charset.NewEncoder().Bytes(text)
	if err != nil {
		return nil, false
	}
	back, err := t.Charset.NewDecoder().Bytes(encoded)
	return encoded, err == nil && bytes.Equal(back, text)
}

// Put writes the text of a record, or returns a [Misfit]. values tell which column is at fault.
func (t *TextWriter) Put(text []byte, values []sdk.Value) error {
	if len(text) > sdk.MaxRecord {
		return &Misfit{Cause: ErrTooLong}
	}
	encoded, ok := t.encode(text)
	if !ok {
		misfit := &Misfit{}
		for i, v := range values {
			if _, ok := t.encode(v.Bytes()); !ok {
				misfit.Column, text = i+1, v.Bytes()
				break
			}
		}
		misfit.Cause = fmt.Errorf("%s has a character that %s lacks: set charset to %q", convert.Quote(text), t.Charset.Name, utf8Name)
		return misfit
	}
	if t.mark != nil {
		encoded, t.mark = append(t.mark, encoded...), nil
	}
	_, err := t.w.Write(encoded)
	return err
}

// Frame writes text that belongs to no record, so that a misfit is the settings' fault.
func (t *TextWriter) Frame(text []byte) error {
	err := t.Put(text, nil)
	if misfit, ok := errors.AsType[*Misfit](err); ok {
		return sdk.Invalid(misfit.Cause)
	}
	return err
}
