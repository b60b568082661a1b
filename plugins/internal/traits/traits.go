// Package traits names all that a batch says besides its values, so that the
// protocols that write text describe files, runs and columns alike.
package traits

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

// A Trait is one field of a description, as text.
type Trait struct {
	Name string
	// Text is the field's value when the list was made. It is empty for a zero
	// value, which need not be written.
	Text string
	set  func(string) error
}

// A List holds the traits of one thing, which [List.Set] changes.
type List []Trait

// Set reads text into the trait of that name.
func (l List) Set(name, text string) error {
	for _, t := range l {
		if t.Name != name {
			continue
		}
		if t.set(text) != nil {
			return fmt.Errorf("%s cannot be %.40q", name, text)
		}
		return nil
	}
	return fmt.Errorf("%.40q is not known here", name)
}

// NewFile returns the file that no trait has been set on.
func NewFile() sdk.File { return sdk.File{ModTime: time.Unix(0, 0).UTC()} }

// File lists the traits of f.
func File(f *sdk.File) List {
	return List{
		text("name", &f.Name),
		{"id", f.ID, func(s string) error {
			if f.ID = s; !utf8.ValidString(s) {
				return errors.New("not UTF-8")
			}
			return nil
		}},
		integer("size", &f.Size),
		number("modified", f.ModTime.Unix(), func(n int64) { f.ModTime = time.Unix(n, int64(f.ModTime.Nanosecond())).UTC() }),
		number("nanos", int64(f.ModTime.Nanosecond()), func(n int64) { f.ModTime = time.Unix(f.ModTime.Unix(), n).UTC() }),
		{"mode", strconv.FormatUint(uint64(f.Mode.Perm()), 8), func(s string) error {
			n, err := strconv.ParseUint(s, 8, 9)
			f.Mode = f.Mode&fs.ModeDir | fs.FileMode(n)
			return err
		}},
		mark("folder", f.Mode.IsDir(), func() { f.Mode |= fs.ModeDir }),
		attributes("attributes", &f.Attributes),
	}
}

// Part lists the traits of p and of its file.
func Part(p *sdk.Part) List {
	return append(File(&p.File), integer("offset", &p.Offset), flag("last", &p.Last), flag("abort", &p.Abort),
		Trait{"checksum", hex.EncodeToString(p.Checksum), func(s string) (err error) {
			p.Checksum, err = hex.DecodeString(s)
			return err
		}})
}

// Run lists the traits of r, without its file, columns and key.
func Run(r *sdk.Rows) List {
	return List{
		text("name", &r.Table.Name), text("sheet", &r.Sheet),
		flag("first", &r.First), flag("last", &r.Last), flag("abort", &r.Abort), flag("retried", &r.Retried),
		attributes("attributes", &r.Attributes), attributes("table_attributes", &r.Table.Attributes),
	}
}

// Column lists the traits of c.
func Column(c *sdk.Column) List {
	return List{
		text("name", &c.Name),
		{"type", c.Type.String(), func(s string) error { return c.Type.UnmarshalText([]byte(s)) }},
		flag("not_null", &c.NotNull), integer("precision", &c.Precision), integer("scale", &c.Scale), text("native", &c.Native),
		attributes("attributes", &c.Attributes),
	}
}

// Key lists the traits of one column of a key.
func Key(name *string) List { return List{text("name", name)} }

// Describe calls write for each part of r's description after its own traits.
func Describe(r *sdk.Rows, write func(kind string, l List)) {
	if r.File != nil {
		write("file", File(r.File))
	}
	for i := range r.Table.Columns {
		write("column", Column(&r.Table.Columns[i]))
	}
	for i := range r.Table.Key {
		write("key", Key(&r.Table.Key[i]))
	}
}

// Add undoes one step of [Describe]: it gives r a blank part of that kind, and
// returns its traits.
func Add(r *sdk.Rows, kind string) (List, error) {
	t := &r.Table
	switch {
	case r.Len() > 0:
		return nil, fmt.Errorf("%.40q cannot follow a record", kind)
	case kind == "file":
		r.File = new(NewFile())
		return File(r.File), nil
	case kind == "column":
		t.Columns = append(t.Columns, sdk.Column{})
		return Column(&t.Columns[len(t.Columns)-1]), nil
	case kind == "key":
		t.Key = append(t.Key, "")
		return Key(&t.Key[len(t.Key)-1]), nil
	}
	return nil, fmt.Errorf("%.40q is not part of a table", kind)
}

func text(name string, p *string) Trait {
	return Trait{name, *p, func(s string) error {
		*p = s
		return nil
	}}
}

func attributes(name string, p *sdk.Attributes) Trait {
	return Trait{name, p.String(), func(s string) error { return p.UnmarshalText([]byte(s)) }}
}

func integer[T int | int64](name string, p *T) Trait {
	return number(name, int64(*p), func(n int64) { *p = T(n) })
}

func number(name string, n int64, set func(int64)) Trait {
	t := Trait{Name: name, set: func(s string) error {
		n, err := strconv.ParseInt(s, 10, 64)
		set(n)
		return err
	}}
	if n != 0 {
		t.Text = strconv.FormatInt(n, 10)
	}
	return t
}

func flag(name string, p *bool) Trait { return mark(name, *p, func() { *p = true }) }

func mark(name string, on bool, set func()) Trait {
	t := Trait{Name: name, set: func(s string) error {
		if s != "true" {
			return errors.New("not true")
		}
		set()
		return nil
	}}
	if on {
		t.Text = "true"
	}
	return t
}
