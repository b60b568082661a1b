package postgres

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var errImage = errors.New("a row image is damaged")

// Changes reads the text of rows, whose fields are in the order of the table or
// partition as it was then.
func (c *conn) Changes(e *buffer.Entry, t *tables.Table, trusted bool) ([]buffer.Change, error) {
	width := len(t.Columns)
	if e.Op == sdk.OpTruncate {
		return []buffer.Change{{Op: e.Op, Values: make([]sdk.Value, width), Whole: true}}, nil
	}
	names, err := c.layout(e.Data[0].Bytes())
	if err != nil {
		return nil, err
	}
	names, _ = cutFile(names)
	r := imageReader{text: e.Data[1].Bytes()}
	var changes []buffer.Change
	var places []int
	var room, old []sdk.Value
	for whole := false; len(r.text) > 0; {
		if !r.next() {
			return nil, errImage
		}
		if places == nil {
			if places, whole = place(names, len(r.fields), t, trusted); places == nil {
				return nil, buffer.ErrNoKey
			}
		}
		if len(room) < width {
			room = make([]sdk.Value, width*min(64, max(2, len(changes))))
		}
		row := room[:width:width]
		if room = room[width:]; !c.readImage(&r, row, places, t, whole) {
			return nil, buffer.ErrNoKey
		}
		if e.Op == sdk.OpUpdate && old == nil {
			old = row
			continue
		}
		changes = append(changes, buffer.Change{Op: e.Op, Values: row, Old: old, Whole: whole})
	}
	return changes, nil
}

// Place implements [buffer.Locator].
func (c *conn) Place(e *buffer.Entry) string {
	// Changes reports a layout that cannot be read.
	names, _ := c.layout(e.Data[0].Bytes())
	if _, file := cutFile(names); file != "" {
		return fileMark + file
	}
	return ""
}

// cutFile takes the number of a partition's file from the end of a layout, if it has one.
func cutFile(layout []string) (names []string, file string) {
	if n := len(layout); n >= 2 && layout[n-2] == "" {
		return layout[:n-2], layout[n-1]
	}
	return layout, ""
}

func (c *conn) layout(text []byte) (names []string, err error) {
	const most = 256
	if names = c.layouts[string(text)]; names != nil {
		return names, nil
	}
	if c.layouts == nil || len(c.layouts) > most {
		c.layouts = map[string][]string{}
	}
	if err = json.Unmarshal(text, &names); err == nil {
		c.layouts[string(text)] = names
	}
	return names, err
}

// place returns the column of each field, or -1; or nil if the key is not among them.
func place(names []string, fields int, t *tables.Table, trusted bool) (places []int, whole bool) {
	if len(names) != fields {
		// The writer's snapshot was older than the table's layout, so the names are too.
		if fields != len(t.Columns) || t.Omitted != nil {
			return nil, false
		}
		names, trusted = nil, false
		for _, c := range t.Columns {
			names = append(names, c.Name)
		}
	}
	for i, name := range names {
		if i >= len(t.Columns) || t.Columns[i].Name != name {
			i = slices.Index(t.Columns, t.Column(name))
		}
		places = append(places, i)
	}
	if trusted && len(places) == len(t.Columns) && !slices.Contains(places, -1) {
		return places, true
	}
	keyed := slices.Repeat([]int{-1}, fields)
	for _, c := range t.Key() {
		at := slices.Index(t.Columns, c)
		field := slices.Index(places, at)
		if field < 0 && at < fields && places[at] < 0 {
			field = at // It has been renamed.
		} else if field < 0 {
			return nil, false
		}
		keyed[field] = at
	}
	return keyed, false
}

// readImage reports whether the fields are of their columns' types.
func (c *conn) readImage(r *imageReader, row []sdk.Value, places []int, t *tables.Table, whole bool) bool {
	if len(r.fields) != len(places) {
		return false
	}
	for i, text := range r.fields {
		if places[i] < 0 {
			continue
		}
		switch column, v := t.Columns[places[i]], &row[places[i]]; {
		case text == nil:
			*v = sdk.Null()
		case (len(text) == 0 && column.Type != sdk.TypeText) || (len(text) < 2 && column.Type == sdk.TypeBytes):
			return false
		case column.Cast == moneyCast:
			*v = readMoney(text, c.moneyScale)
		default:
			*v, r.room = readValue(r.room, column, text)
		}
		if !whole && (row[places[i]].Check() != nil || c.substituted(text)) {
			return false
		}
	}
	return true
}

// readMoney takes text such as -$1,234.50 or (1.234,50 €), whose digits count the smallest unit in any locale.
func readMoney(text []byte, scale int) sdk.Value {
	digits := strings.Join(strings.FieldsFunc(string(text), func(r rune) bool { return r < '0' || r > '9' }), "")
	digits = fmt.Sprintf("%0*s", scale+1, strings.TrimLeft(digits, "0"))
	if point := len(digits) - scale; scale > 0 {
		digits = digits[:point] + "." + digits[point:]
	}
	if bytes.ContainsAny(text, "-(\u2212") {
		digits = "-" + digits
	}
	return sdk.Raw(sdk.TypeDecimal, []byte(digits))
}

// An imageReader splits rows such as (1,,"a ""b""") that follow one another.
type imageReader struct {
	text []byte
	// fields are those of the latest row, with nil for null.
	fields [][]byte
	// room holds the values that are not just as in text. It is only appended to.
	room []byte
}

func (r *imageReader) next() bool {
	r.fields = r.fields[:0]
	if r.text[0] != '(' {
		return false
	}
	for r.text[0] != ')' {
		var field []byte
		if r.text = r.text[1:]; len(r.text) > 0 && r.text[0] == '"' {
			field = r.quoted()
		} else {
			end := 0
			for end < len(r.text) && r.text[end] != ',' && r.text[end] != ')' {
				end++
			}
			if end > 0 {
				field, r.text = r.text[:end], r.text[end:]
			}
		}
		if r.fields = append(r.fields, field); len(r.text) == 0 {
			return false
		}
	}
	r.text = r.text[1:]
	return true
}

// quoted takes a field in which each quote and backslash is doubled.
func (r *imageReader) quoted() []byte {
	text := r.text[1:]
	if end := bytes.IndexByte(text, '"'); end >= 0 && end+1 < len(text) && text[end+1] != '"' && bytes.IndexByte(text[:end], '\\') < 0 {
		r.text = text[end+1:]
		return text[:end]
	}
	start := len(r.room)
	for i := 0; i+1 < len(text); i++ {
		if text[i] == '"' && text[i+1] != '"' {
			r.text = text[i+1:]
			return r.room[start:len(r.room):len(r.room)]
		} else if text[i] == '"' || text[i] == '\\' {
			i++
		}
		r.room = append(r.room, text[i])
	}
	r.text = nil
	return nil
}
