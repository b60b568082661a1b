package postgres

import (
	"bytes"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

var _ buffer.Selector = (*conn)(nil)

// unmappedBytes has, by encoding, the bytes that a database stores but cannot convert to UTF-8.
// A query that meets one fails.
var unmappedBytes = map[string]string{
	"WIN874":     "\x81\x82\x83\x84\x86\x87\x88\x89\x8a\x8b\x8c\x8d\x8e\x8f\x90\x98\x99\x9a\x9b\x9c\x9d\x9e\x9f\xdb\xdc\xdd\xde\xfc\xfd\xfe\xff",
	"WIN1250":    "\x81\x83\x88\x90\x98",
	"WIN1251":    "\x98",
	"WIN1252":    "\x81\x8d\x8f\x90\x9d",
	"WIN1253":    "\x81\x88\x8a\x8c\x8d\x8e\x8f\x90\x98\x9a\x9c\x9d\x9e\x9f\xaa\xd2\xff",
	"WIN1254":    "\x81\x8d\x8e\x8f\x90\x9d\x9e",
	"WIN1255":    "\x81\x8a\x8c\x8d\x8e\x8f\x90\x9a\x9c\x9d\x9e\x9f\xca\xd9\xda\xdb\xdc\xdd\xde\xdf\xfb\xfc\xff",
	"WIN1257":    "\x81\x83\x88\x8a\x8c\x90\x98\x9a\x9c\x9f\xa1\xa5",
	"WIN1258":    "\x81\x8a\x8d\x8e\x8f\x90\x9a\x9d\x9e",
	"ISO_8859_6": "\xa1\xa2\xa3\xa5\xa6\xa7\xa8\xa9\xaa\xab\xae\xaf\xb0\xb1\xb2\xb3\xb4\xb5\xb6\xb7\xb8\xb9\xba\xbc\xbd\xbe\xc0\xdb\xdc\xdd\xde\xdf\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff",
	"ISO_8859_7": "\xae\xd2\xff",
	"ISO_8859_8": "\xa1\xbf\xc0\xc1\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xca\xcb\xcc\xcd\xce\xcf\xd0\xd1\xd2\xd3\xd4\xd5\xd6\xd7\xd8\xd9\xda\xdb\xdc\xdd\xde\xfb\xfc\xff",
	"LATIN3":     "\xa5\xae\xbe\xc3\xd0\xe3\xf0",
}

// substitute is ASCII's character for one that is invalid.
const substitute = 0x1a

func (c *conn) unmapped() string { return unmappedBytes[c.pg.ParameterStatus("server_encoding")] }

// EntryColumns puts a substitute for each unmapped byte, and marks such an entry as
// doubtful. Its rows are then read by their keys, and only the bad ones are set aside.
func (c *conn) EntryColumns() string {
	unmapped := c.unmapped()
	if unmapped == "" {
		return "*"
	}
	set := fmt.Sprintf("convert_from(decode('%x', 'hex'), getdatabaseencoding())", unmapped)
	images := fmt.Sprintf("translate(images, %s, repeat(chr(%d), %d))", set, substitute, len(unmapped))
	return fmt.Sprintf("seq, tbl, CASE WHEN %s = images THEN op ELSE op | %d END, clock, trail, stamps, txn, items, size, layout, %[1]s", images, buffer.Doubtful)
}

// substituted reports whether a field of an entry may not be as it was stored.
func (c *conn) substituted(field []byte) bool {
	return bytes.IndexByte(field, substitute) >= 0 && c.unmapped() != ""
}
