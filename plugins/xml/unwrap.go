package xml

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/internal/traits"
	"github.com/xflow-etl/xflow/sdk"
)

func (protocol) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) {
	u := unwrapper{scanner: scanner{data: src, whole: true}, old: []sdk.Value{}}
	if err := u.document(); err != nil {
		if errors.Is(err, io.EOF) {
			err = errShort
		}
		return nil, sdk.Bad(fmt.Errorf("XML document, line %d: %w", 1+bytes.Count(src[:u.pos], []byte("\n")), err))
	}
	return traits.Finish(&u.batch), nil
}

type unwrapper struct {
	scanner
	batch    sdk.Batch
	sequence int64

	// Of the present table:
	rows  *sdk.Rows
	names []string

	values, old []sdk.Value
}

// tag moves to the next start or end tag.
func (u *unwrapper) tag() error {
	for {
		switch err := u.next(); {
		case err != nil || u.kind == kindStart || u.kind == kindEnd:
			return err
		case u.kind != kindOther && !isSpace(u.text):
			return fmt.Errorf("the text %.20q is out of place", u.text)
		}
	}
}

// expect moves to the next tag, which must be as given.
func (u *unwrapper) expect(k kind, name string) error {
	if err := u.tag(); err != nil {
		return err
	}
	return u.is(k, name)
}

func (u *unwrapper) is(k kind, name string) error {
	if u.kind == k && string(u.name) == name {
		return nil
	}
	slash := map[kind]string{kindEnd: "/"}
	return fmt.Errorf("found <%s%.80s> in place of <%s%.80s>", slash[u.kind], u.name, slash[k], name)
}

// children calls read at the start of each child of the open element.
func (u *unwrapper) children(parent string, read func() error) error {
	for {
		if err := u.tag(); err != nil {
			return err
		}
		if u.kind == kindEnd {
			return u.is(kindEnd, parent)
		}
		if err := read(); err != nil {
			return err
		}
	}
}

func (u *unwrapper) document() error {
	if err := u.expect(kindStart, "root"); err != nil {
		return err
	}
	if err := traits.CheckVersion(u.take("version")); err != nil {
		return err
	}
	err := u.children("root", func() error {
		switch string(u.name) {
		case "File_xml":
			return u.part()
		case "Table_xml":
			return u.table()
		}
		return u.row()
	})
	if err == nil && !errors.Is(u.tag(), io.EOF) {
		err = errors.New("there is more after </root>")
	}
	return err
}

// take removes an attribute from the latest tag, and returns its value.
func (u *unwrapper) take(name string) []byte {
	for i, a := range u.attributes {
		if string(a.name) == name {
			u.attributes = append(u.attributes[:i], u.attributes[i+1:]...)
			return a.value
		}
	}
	return nil
}

// traits reads the attributes of the latest tag.
func (u *unwrapper) traits(list traits.List) error {
	for _, a := range u.attributes {
		name, encoded := strings.CutSuffix(string(a.name), base64Suffix)
		text, err := unescape(a.value, inAttribute)
		if encoded && err == nil {
			text, err = decodeBase64(text)
		}
		if err == nil {
			err = list.Set(name, string(text))
		}
		if err != nil {
			return fmt.Errorf("<%.40s>: %w", u.name, err)
		}
	}
	u.attributes = u.attributes[:0]
	return nil
}

func decodeBase64(text []byte) ([]byte, error) { return base64.StdEncoding.AppendDecode(nil, text) }

// content reads the rest of an element that holds only text.
func (u *unwrapper) content(encoding []byte) (text []byte, err error) {
	if len(u.attributes) > 0 || (encoding != nil && string(encoding) != "base64") {
		return nil, fmt.Errorf("<%.80s> has an attribute that is not known", u.name)
	}
	for name := u.name; ; {
		if err := u.next(); err != nil {
			return nil, err
		}
		switch u.kind {
		case kindText, kindCDATA:
			if text, err = u.appendText(text); err != nil {
				return nil, err
			}
		case kindStart, kindEnd:
			if u.kind == kindStart || !bytes.Equal(u.name, name) {
				return nil, u.is(kindEnd, string(name))
			}
			if encoding != nil {
				return decodeBase64(text)
			}
			return text, nil
		}
	}
}

func (u *unwrapper) part() (err error) {
	p, encoding := sdk.Part{File: traits.NewFile()}, u.take("encoding")
	if err := u.traits(traits.Part(&p)); err != nil {
		return err
	}
	p.Data, err = u.content(encoding)
	u.batch.Parts = append(u.batch.Parts, p)
	return err
}

func (u *unwrapper) table() error {
	u.rows = new(sdk.Rows)
	u.batch.Rows = append(u.batch.Rows, u.rows)
	if err := u.traits(traits.Run(u.rows)); err != nil {
		return err
	}
	err := u.children("Table_xml", func() error {
		name := string(u.name)
		list, err := traits.Add(u.rows, name)
		if err != nil {
			return err
		}
		if err := u.traits(list); err != nil {
			return err
		}
		return u.expect(kindEnd, name)
	})
	u.names = elementNames(u.rows.Table.Columns)
	return err
}

func (u *unwrapper) row() (err error) {
	if err := u.is(kindStart, "Data_xml"); err != nil {
		return err
	}
	if u.rows == nil {
		return errors.New("<Data_xml> comes before any <Table_xml>")
	}
	u.sequence++
	row, err := u.info()
	if err != nil {
		return err
	}
	if err := u.expect(kindStart, "data"); err != nil {
		return err
	}
	if u.values, err = u.readValues(u.values, "data"); err != nil {
		return err
	}
	err = u.children("Data_xml", func() (err error) {
		if err = u.is(kindStart, "old"); err == nil {
			u.old, err = u.readValues(u.old, "old")
			row.Old = u.old
		}
		return err
	})
	if row.Values = u.values; err == nil {
		u.rows.Append(row)
	}
	return err
}

func (u *unwrapper) info() (row sdk.Row, err error) {
	if err := u.expect(kindStart, "info"); err != nil {
		return row, err
	}
	sequence, op := int64(0), int64(-1)
	err = u.children("info", func() error {
		text, err := u.content(u.take("encoding"))
		if err != nil {
			return err
		}
		ok := true
		switch string(u.name) {
		case "SEQUENCE":
			sequence, ok = readNumber(text)
		case "SOURCE_TABLE":
			ok = string(text) == u.rows.Table.Name
		case "PRIMARY_KEY":
		case "OPERATION":
			op, ok = readNumber(text)
		case "TIMESTAMP":
			row.Version.Clock, ok = readClock(text)
		case "NODE":
			row.Version.Node = string(text)
		case "LINE":
			row.Line, ok = readNumber(text)
		case "NUMBER":
			row.Number, ok = readNumber(text)
		default:
			ok = false
		}
		if !ok {
			return fmt.Errorf("<%.40s> cannot hold %.40q here", u.name, text)
		}
		return nil
	})
	switch row.Op = sdk.Op(op); {
	case err != nil:
	case sequence != u.sequence:
		err = fmt.Errorf("record %d has the SEQUENCE %d", u.sequence, sequence)
	case op < 0 || op > int64(sdk.OpTruncate):
		err = fmt.Errorf("record %d has no OPERATION from 0 to 3", u.sequence)
	}
	return row, err
}

func readNumber(text []byte) (int64, bool) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil
}

func readClock(text []byte) (int64, bool) {
	if len(text) == 0 {
		return 0, true
	}
	if at, err := time.Parse(time.RFC3339, string(text)); err == nil {
		return at.UnixMicro(), true
	}
	return readNumber(text)
}

// readValues reads an element for each column and the end of parent, reusing into.
func (u *unwrapper) readValues(into []sdk.Value, parent string) ([]sdk.Value, error) {
	into = into[:0]
	for i, name := range u.names {
		if err := u.expect(kindStart, name); err != nil {
			return nil, err
		}
		t := u.rows.Table.Columns[i].Type
		if own := u.take("type"); own != nil {
			if err := t.UnmarshalText(own[:min(len(own), 40)]); err != nil {
				return nil, err
			}
		}
		text, err := u.content(u.take("encoding"))
		if err != nil {
			return nil, err
		}
		if t <= sdk.TypeNull && len(text) > 0 {
			return nil, fmt.Errorf("<%.80s> is %s, yet holds text", name, t)
		}
		into = append(into, sdk.Raw(t, text))
	}
	return into, u.expect(kindEnd, parent)
}
