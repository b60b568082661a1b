package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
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
	_, err := o.NewWriter(io.Discard)
	return err
}

// A TextWriter writes UTF-8 in a charset, exactly or not at all.
type TextWriter struct {
	Charset charsets.Charset
	w       io.Writer
	// mark is the byte-order mark, until it is written.
	mark []byte
}

// NewWriter returns a writer to w.
func (o TextOutput) NewWriter(w io.Writer) (*TextWriter, error) {
	c, err := charsets.ForWriting(cmp.Or(o.Charset, charsets.UTF8))
	if err != nil {
		return nil, fmt.Errorf("charset: %w", err)
	}
	t := &TextWriter{Charset: c, w: w}
	if o.BOM || c.Wide() {
		t.mark = c.BOM()
	}
	if o.BOM && t.mark == nil {
		return nil, fmt.Errorf("bom: %s has no byte-order mark", c.Name)
	}
	return t, nil
}

// encode checks its result, since some encoders change characters and give no error.
func (t *TextWriter) encode(text []byte) ([]byte, bool) {
	if t.Charset.Name == charsets.UTF8 {
		return text, true
	}
	encoded, err := t.Charset.NewEncoder().Bytes(text)
	if err != nil || !t.Charset.Holds(encoded) {
		return nil, false
	}
	back, err := t.Charset.NewDecoder().Bytes(encoded)
	return encoded, err == nil && bytes.Equal(back, text)
}

// Put writes the text of a record, or returns a [RowError]. values tell which column is at fault.
func (t *TextWriter) Put(text []byte, values []sdk.Value) error {
	if len(text) > sdk.MaxRecord {
		return &RowError{Cause: ErrTooLong}
	}
	encoded, ok := t.encode(text)
	if !ok {
		refusal := &RowError{}
		for i, v := range values {
			if _, ok := t.encode(v.Bytes()); !ok {
				refusal.Column, text = i+1, v.Bytes()
				break
			}
		}
		refusal.Cause = fmt.Errorf("%s has a character that %s lacks: set charset to %q", convert.Quote(text), t.Charset.Name, charsets.UTF8)
		return refusal
	}
	if t.mark != nil {
		encoded, t.mark = append(t.mark, encoded...), nil
	}
	_, err := t.w.Write(encoded)
	return err
}

// Frame writes text that belongs to no record, so that a refusal is the settings' fault.
func (t *TextWriter) Frame(text []byte) error {
	err := t.Put(text, nil)
	if refusal, ok := errors.AsType[*RowError](err); ok {
		return sdk.Invalid(refusal.Cause)
	}
	return err
}
