package store

import (
	"strconv"
	"strings"
)

// An Item is what one packet holds of a file or a table.
type Item struct {
	Name string
	// Version tells the versions of a file, or the copies of a table, apart. It is
	// zero for changes to a table.
	Version uint32
	// Size is that of the whole file, and Upto how much of it has gone, with this packet.
	Size, Upto int64
	Rows       int64
	// First and Last mark the ends of the whole, and Abort its withdrawal.
	First, Last, Abort bool
}

// Items are the content of a packet. They are stored as one text, a line each,
// since a row for each of 20,000 small files would slow their delivery.
type Items []Item

func (items Items) text() string {
	var text []byte
	for _, it := range items {
		text = strconv.AppendQuoteToGraphic(text, it.Name)
		var flags int64
		for bit, set := range [...]bool{it.First, it.Last, it.Abort} {
			if set {
				flags |= 1 << bit
			}
		}
		for _, n := range [...]int64{int64(it.Version), it.Size, it.Upto, it.Rows, flags} {
			text = strconv.AppendInt(append(text, ' '), n, 10)
		}
		text = append(text, '\n')
	}
	return string(text)
}

// readItems returns the items of a text whose names pass keep.
func readItems(text string, keep func(name string) bool) (items Items) {
	for line := range strings.Lines(text) {
		end := strings.LastIndexByte(line, '"') + 1
		name, err := strconv.Unquote(line[:end])
		if err != nil || !keep(name) {
			continue
		}
		var n [5]int64
		fields := strings.Fields(line[end:])
		for i := range min(len(n), len(fields)) {
			n[i], _ = strconv.ParseInt(fields[i], 10, 64)
		}
		items = append(items, Item{Name: name, Version: uint32(n[0]), Size: n[1], Upto: n[2], Rows: n[3], First: n[4]&1 != 0, Last: n[4]&2 != 0, Abort: n[4]&4 != 0})
	}
	return items
}

// asStored returns how part of a name looks in the text of items.
func asStored(part string) string {
	quoted := strconv.QuoteToGraphic(part)
	return quoted[1 : len(quoted)-1]
}
