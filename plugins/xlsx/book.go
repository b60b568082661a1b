package xlsx

import (
	"archive/zip"
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/plugins/xlsx/internal/numfmt"
)

// A book is a workbook that is open for reading.
type book struct {
	in *records.Input
	// parts is by name in lower case.
	parts  map[string]*zip.File
	sheets []worksheet
	// styles says how each style shows a number.
	styles []look
	// formats holds parsed codes of styles.
	formats map[string]numfmt.Format
	strings sharedStrings
	budget  budget
	is1904  bool
	// nulls lists the errors, such as #N/A, that are no fault.
	nulls []string
}

type worksheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func openBook(in *records.Input, maxUnpacked int64) (*book, error) {
	archive, err := zip.NewReader(in, in.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, notZip(in)
	}
	b := &book{in: in, parts: map[string]*zip.File{}}
	b.budget = budget{maxUnpacked: max(maxUnpacked, 0), bySheet: map[string]cited{}}
	// archive/zip refuses a part that outgrows the size that it states.
	for _, f := range archive.File {
		if f.UncompressedSize64 > uint64(b.budget.maxUnpacked-b.budget.parts) {
			return nil, fmt.Errorf("the workbook unpacks to more than the limit of %s: raise max_unpacked if it is sound", size(b.budget.maxUnpacked))
		}
		b.budget.parts += int64(f.UncompressedSize64)
		b.parts[partName(f.Name)] = f
	}
	top, err := b.relationships("")
	if err != nil {
		return nil, err
	}
	for _, r := range top {
		if r.Type == "officeDocument" && strings.HasSuffix(r.Target, ".xml") {
			return b, b.readWorkbook(r.Target)
		}
	}
	return nil, errNoWorkbook
}

var errNoWorkbook = errors.New("the file is a zip archive, but not an xlsx workbook")

func notZip(in *records.Input) error {
	head, _ := io.ReadAll(io.NewSectionReader(in, 0, 4))
	switch string(head) {
	case "\xd0\xcf\x11\xe0":
		return errors.New("the file is an old .xls workbook, or has a password: save it as .xlsx with none")
	case "PK\x03\x04":
		return errors.New("the workbook is cut short or damaged")
	case "":
		return errors.New("the file is empty, so it is not a workbook")
	}
	return errors.New(`the file is not an xlsx workbook; if it is text, use parse "csv"`)
}

func partName(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

// A stream is the XML of one part.
type stream struct {
	*xml.Decoder
	limited bounded.Reader
	// close frees the decompressor. The end of parsing calls it, if nothing has before.
	close func()
}

func (b *book) open(name string) (*stream, error) {
	f := b.parts[partName(name)]
	if f == nil {
		return nil, fmt.Errorf("the workbook lacks its part %q", name)
	}
	r, err := f.Open()
	if err != nil {
		return nil, damaged(err)
	}
	s := &stream{limited: bounded.Reader{Reader: r}, close: func() { _ = r.Close() }}
	b.in.Defer(s.close)
	s.Decoder = xml.NewDecoder(bufio.NewReaderSize(&s.limited, 32<<10))
	return s, nil
}

func damaged(err error) error {
	if err == nil || errors.Is(err, records.ErrTooLong) {
		return err
	}
	return fmt.Errorf("the workbook is damaged: %v", err) //nolint:errorlint // An early end must not pass for io.EOF.
}

// decode reads a small part whole.
func (b *book) decode(name string, into any) error {
	s, err := b.open(name)
	if err != nil {
		return err
	}
	return damaged(s.Decode(into))
}

// relationships returns those of a part, with the last word of each type and the full name of each target.
func (b *book) relationships(of string) ([]relationship, error) {
	folder, base := path.Split(of)
	name := folder + "_rels/" + base + ".rels"
	if b.parts[partName(name)] == nil {
		return nil, errNoWorkbook
	}
	var file struct {
		List []relationship `xml:"Relationship"`
	}
	err := b.decode(name, &file)
	for i := range file.List {
		r := &file.List[i]
		if r.Type = path.Base(r.Type); !strings.HasPrefix(r.Target, "/") {
			r.Target = path.Join(folder, r.Target)
		}
	}
	return file.List, err
}

func (b *book) readWorkbook(name string) error {
	var workbook struct {
		Properties struct {
			Is1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []worksheet `xml:"sheets>sheet"`
	}
	related, err := b.relationships(name)
	if err == nil {
		err = b.decode(name, &workbook)
	}
	b.is1904 = workbook.Properties.Is1904
	worksheets := map[string]string{}
	// A part that is read for each mention of it would escape max_unpacked.
	read := map[string]bool{}
	for _, r := range related {
		switch {
		case err != nil || read[r.Type]:
		case r.Type == "worksheet":
			worksheets[r.ID] = r.Target
		case r.Type == "styles":
			read[r.Type] = true
			err = b.readStyles(r.Target)
		case r.Type == "sharedStrings" && b.parts[partName(r.Target)] != nil:
			read[r.Type] = true
			err = b.readStrings(r.Target)
		}
	}
	if err != nil {
		return err
	}
	return b.addSheets(workbook.Sheets, worksheets)
}

// addSheets keeps the sheets that are worksheets. parts holds the parts of those, by ID.
func (b *book) addSheets(sheets []worksheet, parts map[string]string) error {
	owners := map[string]string{}
	for _, w := range sheets {
		w.part = parts[w.ID]
		if w.part == "" {
			continue
		}
		if owner, taken := owners[partName(w.part)]; taken {
			return damaged(fmt.Errorf("the sheets %.40q and %.40q have the same part", owner, w.Name))
		}
		owners[partName(w.part)] = w.Name
		b.sheets = append(b.sheets, w)
	}
	if len(b.sheets) == 0 {
		return errNoWorkbook
	}
	return nil
}
