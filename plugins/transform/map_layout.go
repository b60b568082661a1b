package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/sdk"
)

// A slot is one column that comes out of a map.
type slot struct {
	sdk.Column
	// from is the position of the incoming column whose place it has, or -1.
	from int
	// value replaces that column, if it is not nil.
	value *expr.Bound
	// convert is the type under types, or absent.
	convert sdk.Type
	key     bool
}

// A layout applies a map's settings to one table.
type layout struct {
	in    sdk.Table
	slots []slot
	// timed is [sdk.Env.Timed].
	timed bool
}

func newLayout(t sdk.Table, timed bool) *layout {
	l := &layout{in: t, timed: timed}
	for i, c := range t.Columns {
		l.slots = append(l.slots, slot{Column: c, from: i})
	}
	return l
}

// arrange renames and drops. Even a column to drop must exist, or a slip of the
// pen would let through what was meant to stay behind.
func (l *layout) arrange(rename map[string]string, drop []string) error {
	for _, from := range slices.Sorted(maps.Keys(rename)) {
		i, err := expr.Find(l.in, from)
		if err != nil {
			return fmt.Errorf("rename: %w", err)
		}
		l.slots[i].Name = rename[from]
	}
	for _, name := range drop {
		i, err := expr.Find(l.in, name)
		if err != nil {
			return fmt.Errorf("drop: %w", err)
		}
		l.slots = slices.DeleteFunc(l.slots, func(s slot) bool { return s.from == i })
	}
	return nil
}

// find returns the slot that has a name or had it, among those that are free.
func (l *layout) find(name string, free func(slot) bool) (*slot, error) {
	var slots []*slot
	var now, before sdk.Table
	for i, s := range l.slots {
		if !free(s) {
			continue
		}
		was := s.Column
		if s.from >= 0 {
			was = l.in.Columns[s.from]
		}
		slots, now.Columns, before.Columns = append(slots, &l.slots[i]), append(now.Columns, s.Column), append(before.Columns, was)
	}
	if i := before.Index(name); i >= 0 && now.Index(name) < 0 {
		return slots[i], nil
	}
	i, err := expr.Find(now, name)
	if errors.Is(err, expr.ErrNoColumn) {
		i, err = expr.Find(before, name)
	}
	if err != nil {
		return nil, err
	}
	return slots[i], nil
}

func (l *layout) set(list []sdk.Expr, programs []*expr.Program) error {
	for i, program := range programs {
		name := list[i].Name
		value, err := program.Bind(l.in)
		if err != nil {
			return fmt.Errorf("set %q: %w", name, err)
		}
		// A column that another expression names exactly is not for a name that is only like it.
		s, err := l.find(name, func(s slot) bool {
			return s.value == nil && (s.Name == name || !slices.ContainsFunc(list, func(e sdk.Expr) bool { return e.Name == s.Name }))
		})
		if errors.Is(err, expr.ErrNoColumn) {
			l.slots = append(l.slots, slot{Column: sdk.Column{Name: name}, from: -1})
			s = &l.slots[len(l.slots)-1]
		} else if err != nil {
			return fmt.Errorf("set: %w", err)
		}
		if s.from >= 0 && s.Name != l.in.Columns[s.from].Name {
			name = s.Name
		}
		if s.value, s.Column = value, (sdk.Column{Type: value.Type}); value.Copies {
			s.Column = l.in.Columns[value.Reads[0]]
		}
		s.Name = name
		// A pipeline that knows nothing of times has always had meta.op verified and repaired as any value is.
		if readsChange(value, l.in) || (value.Uses.Op && l.timed) {
			s.SetOfChange()
		}
	}
	return nil
}

func (l *layout) retype(types map[string]sdk.Type) error {
	for _, name := range slices.Sorted(maps.Keys(types)) {
		s, err := l.find(name, func(slot) bool { return true })
		if err != nil {
			return fmt.Errorf("types: %w", err)
		}
		if s.convert = types[name]; s.Type != s.convert {
			s.Column = retyped(s.Column, s.convert)
		}
	}
	return nil
}

// retyped returns a column whose values are converted. What was said of their old type no longer holds.
func retyped(c sdk.Column, to sdk.Type) sdk.Column {
	out := sdk.Column{Name: c.Name, Type: to, Attributes: c.Attributes}
	out.SetWiderType(sdk.TypeAbsent)
	out.SetIgnores(0)
	out.SetLastID(0)
	return out
}

// key returns the key under its new names. Part of a key identifies nothing, so
// there is none if a column of it is dropped.
func (l *layout) key() []string {
	var key []string
	for _, name := range l.in.Key {
		if from := l.in.Index(name); from >= 0 {
			i := slices.IndexFunc(l.slots, func(s slot) bool { return s.from == from })
			if i < 0 {
				return nil
			}
			name = l.slots[i].Name
		}
		key = append(key, name)
	}
	return key
}

func (l *layout) plan() (plan, error) {
	if len(l.slots) == 0 {
		return plan{}, errors.New("drop: no column is left")
	}
	p := plan{table: sdk.Table{Name: l.in.Name, Key: l.key(), Attributes: l.in.Attributes}}
	work := len(l.slots) != len(l.in.Columns)
	for i, s := range l.slots {
		if p.table.Index(s.Name) >= 0 {
			return plan{}, fmt.Errorf("rename: two columns would be named %q; drop or rename the other", s.Name)
		}
		p.table.Columns = append(p.table.Columns, s.Column)
		l.slots[i].key = slices.Contains(p.table.Key, s.Name)
		work = work || s.value != nil || s.convert != sdk.TypeAbsent
	}
	ddl.Refit(&p.table, false)
	if work {
		width := len(l.slots)
		m := &mapper{slots: l.slots, change: newChange(l.in), values: make([]sdk.Value, width), old: make([]sdk.Value, width)}
		p.step, p.inserts = m.step, l.insertPlan()
	}
	return p, nil
}

// insertPlan maps just the slots that are set or converted.
func (l *layout) insertPlan() *insertPlan {
	m := &mapper{change: newChange(l.in)}
	p := &insertPlan{step: m.insert}
	for _, s := range l.slots {
		switch {
		case s.value != nil:
			p.reads = union(p.reads, s.value.Reads)
		case s.convert != sdk.TypeAbsent:
			p.reads = union(p.reads, []int{s.from})
		default:
			p.from = append(p.from, s.from)
			continue
		}
		p.from = append(p.from, computed)
		m.slots = append(m.slots, s)
	}
	m.values = make([]sdk.Value, len(m.slots))
	return p
}

// source names the column that a person would mend if s failed.
func (s *slot) source(in sdk.Table) string {
	if s.value != nil {
		return cmp.Or(s.value.Column, s.Name)
	}
	return in.Columns[s.from].Name
}
