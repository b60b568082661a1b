package xml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// A layout gives columns to the shapes within a record, or within an item of a list.
type layout struct {
	settings *parseSettings
	columns  []sdk.Column
	// prefixes holds, for each column, the namespace prefixes on its path.
	prefixes []string
	// numbered lists the columns whose names have a number because they differ only by those.
	numbered []string
}

func newLayout(record *shape, settings *parseSettings) *layout {
	l := &layout{settings: settings}
	l.add(record, "", "")
	l.numberRepeats()
	return l
}

func (l *layout) nameOf(s *shape) string {
	if l.settings.Prefixes {
		return decodeName(s.name)
	}
	return decodeName(s.local())
}

// add gives columns to s and its parts. path is empty for the record itself.
func (l *layout) add(s *shape, path, prefixes string) {
	if s.hasText || (!s.hasWrittenParts && path != "") {
		s.column = l.addColumn(cmp.Or(path, l.nameOf(s)), sdk.TypeText, prefixes)
	}
	for _, p := range s.parts {
		name := cmp.Or(l.nameOf(p), p.name)
		if p.attribute && s.byName[p.name] != nil {
			name = "@" + name
		}
		if path != "" {
			name = path + "." + name
		}
		own := prefixes + strings.TrimSuffix(p.name, p.local())
		if l.settings.isList(p) {
			l.addList(p, name, own)
		} else {
			l.add(p, name, own)
		}
	}
}

// addList gives one column to all the elements of a shape. Each is laid out as a record would be.
func (l *layout) addList(s *shape, name, prefixes string) {
	s.list = &list{column: l.addColumn(name, sdk.TypeJSON, prefixes)}
	if len(s.parts) == 0 {
		s.column = 1
		return
	}
	item := newLayout(s, l.settings)
	s.list.members = item.columns
	l.numbered = append(l.numbered, item.numbered...)
}

func (l *layout) addColumn(name string, t sdk.Type, prefixes string) (column int) {
	l.columns = append(l.columns, sdk.Column{Name: name, Type: t})
	l.prefixes = append(l.prefixes, prefixes)
	return len(l.columns)
}

// numberRepeats tells columns of one name apart. The one with no prefix keeps the name
// wherever it stands, and the rest follow in the document's order.
func (l *layout) numberRepeats() {
	var bare, prefixed []int
	for i, prefixes := range l.prefixes {
		if prefixes == "" {
			bare = append(bare, i)
		} else {
			prefixed = append(prefixed, i)
		}
	}
	taken := map[string]bool{}
	for _, i := range slices.Concat(bare, prefixed) {
		c := &l.columns[i]
		plain := c.Name
		for n := 2; taken[c.Name]; n++ {
			c.Name = fmt.Sprintf("%s_%d", plain, n)
		}
		taken[c.Name] = true
		if c.Name != plain && l.prefixes[i] != "" {
			l.numbered = append(l.numbered, c.Name)
		}
	}
}
