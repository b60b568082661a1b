package xlsx

import (
	"archive/zip"
	"cmp"
	"fmt"
	"html"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

const (
	declaration   = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	mainSpace     = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	relationSpace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	packageSpace  = "http://schemas.openxmlformats.org/package/2006/"
	contentType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// The styles, in the order that stylesPart writes them.
const (
	styleGeneral = 0
	// styleText keeps a cell text even when a person edits it.
	styleText = "1"
	// styleDate is followed by those of times and of timestamps.
	styleDate = 2
	// styleFixed shows no places, and is followed by one for each more.
	styleFixed = 5
)

func sheetPart(n int) string { return fmt.Sprintf("xl/worksheets/sheet%d.xml", n) }

// sheetName makes a name that Excel accepts for a table's nth sheet.
func sheetName(table string, n int) string {
	const most = 31
	suffix := ""
	if n > 1 {
		suffix = fmt.Sprintf(" (%d)", n)
	}
	var name []rune
	size := len(suffix)
	for _, r := range table {
		if strings.ContainsRune(`:\/?*[]`, r) || !unicode.IsGraphic(r) {
			r = '_'
		}
		if size += utf16.RuneLen(r); size <= most {
			name = append(name, r)
		}
	}
	return cmp.Or(strings.Trim(string(name), "'"), "Sheet1") + suffix
}

// create begins a part. Its time is fixed, so that the same rows give the same file.
func (e *encoder) create(name string) (io.Writer, error) {
	return e.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)})
}

func (e *encoder) End() error {
	if err := e.endSheet(); err != nil {
		return err
	}
	override := func(part, kind string) string {
		return `<Override PartName="/` + part + `" ContentType="` + contentType + kind + `+xml"/>`
	}
	relation := func(id, kind, target string) string {
		return `<Relationship Id="` + id + `" Type="` + relationSpace + "/" + kind + `" Target="` + target + `"/>`
	}
	relations := func(list string) string {
		return `<Relationships xmlns="` + packageSpace + `relationships">` + list + "</Relationships>"
	}
	types := override("xl/workbook.xml", "sheet.main") + override("xl/styles.xml", "styles")
	related, sheets := relation("styles", "styles", "styles.xml"), ""
	for n := 1; n <= e.sheets; n++ {
		id := fmt.Sprint("rId", n)
		types += override(sheetPart(n), "worksheet")
		related += relation(id, "worksheet", strings.TrimPrefix(sheetPart(n), "xl/"))
		sheets += fmt.Sprintf(`<sheet name="%s" sheetId="%d" r:id="%s"/>`, html.EscapeString(sheetName(e.Sheet, n)), n, id)
	}
	for _, part := range [][2]string{
		{"[Content_Types].xml", `<Types xmlns="` + packageSpace + `content-types"><Default Extension="xml" ContentType="application/xml"/>` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` + types + "</Types>"},
		{"_rels/.rels", relations(relation("rId1", "officeDocument", "xl/workbook.xml"))},
		{"xl/_rels/workbook.xml.rels", relations(related)},
		{"xl/workbook.xml", `<workbook xmlns="` + mainSpace + `" xmlns:r="` + relationSpace + `"><sheets>` + sheets + "</sheets></workbook>"},
		{"xl/styles.xml", stylesPart()},
	} {
		w, err := e.create(part[0])
		if err == nil {
			_, err = io.WriteString(w, declaration+part[1])
		}
		if err != nil {
			return err
		}
	}
	return e.archive.Close()
}

func stylesPart() string {
	const firstCustom, plain = 164, `fontId="0" fillId="0" borderId="0"`
	codes := []string{`yyyy\-mm\-dd`, "hh:mm:ss", `yyyy\-mm\-dd\ hh:mm:ss`, "0"}
	for places := 1; places <= exactDigits; places++ {
		codes = append(codes, "0."+strings.Repeat("0", places))
	}
	formats, styles := "", `<xf numFmtId="0" `+plain+` xfId="0"/><xf numFmtId="49" `+plain+` xfId="0" applyNumberFormat="1"/>`
	for i, code := range codes {
		formats += fmt.Sprintf(`<numFmt numFmtId="%d" formatCode="%s"/>`, firstCustom+i, code)
		styles += fmt.Sprintf(`<xf numFmtId="%d" %s xfId="0" applyNumberFormat="1"/>`, firstCustom+i, plain)
	}
	return fmt.Sprintf(`<styleSheet xmlns="%s"><numFmts count="%d">%s</numFmts>`, mainSpace, len(codes), formats) +
		`<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" ` + plain + `/></cellStyleXfs>` +
		fmt.Sprintf(`<cellXfs count="%d">%s</cellXfs>`, len(codes)+2, styles) +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
}
