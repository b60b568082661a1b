package transform

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// A Coverage compares the settings that name tables with the tables that a source has,
// so that a slip of the pen does not let a table pass a mask untouched.
type Coverage struct {
	Selections []config.Selection
	Log        *slog.Logger
	// settled holds the entries and tables that have been warned of, or that [Coverage.Watch] has seen matched.
	settled map[entry]bool
}

type entry struct {
	block *config.Block
	name  string
}

// Tables is what is known of the tables of a pipeline.
type Tables struct {
	// Listed are those that the source has now, and Passing those of a batch, which it may have lost since.
	Listed, Passing []string
	// Columns has, for a listed table, the names of its columns, if the source gave them.
	Columns map[string][]string
	// Others lists those of the pipeline's other extracts. all is false if some cannot be known.
	Others func() (tables []string, all bool, err error)
}

// with returns t with the tables that transforms add. A source that has none gives them nothing to add.
func (t Tables) with(added []string) Tables {
	for _, table := range added {
		if len(t.Listed) > 0 && !slices.Contains(t.Listed, table) {
			t.Listed = append(slices.Clip(t.Listed), table)
		}
	}
	return t
}

// Check fails if a name matches no table, or could mean two. It only warns of a pattern,
// whose tables may be yet to come, and of a name that may be of a table that it cannot see.
//
// Where a transform that sees one table at a time would judge some table wrongly,
// the result holds the tables that it is meant to act on.
func (c *Coverage) Check(source Tables) (meant map[*config.Block][]string, err error) {
	meant = map[*config.Block][]string{}
	for _, s := range c.Selections {
		t := source.with(s.Added)
		all := slices.Concat(t.Listed, t.Passing)
		slices.Sort(all)
		all = slices.Compact(all)
		chosen := map[string]bool{}
		for _, name := range s.Tables {
			if err := c.checkName(s, name, t); err != nil {
				return nil, fmt.Errorf("%s %q: tables: %w", s.Block.Kind, s.Block.Name, err)
			}
			// If a table that has gone makes the name ambiguous, the listed one is meant.
			for _, among := range [][]string{t.Listed, all} {
				found, _ := names.Select(name, among)
				for _, table := range found {
					chosen[table] = true
				}
			}
		}
		c.warnOfKin(s, all, chosen)
		c.warnOfTwins(s, t.Listed, t.Columns, chosen)
		if s.Sure && slices.ContainsFunc(all, func(table string) bool { return covers(s, table) != chosen[table] }) {
			meant[s.Block] = slices.DeleteFunc(slices.Clone(all), func(table string) bool { return !chosen[table] })
		}
	}
	return meant, nil
}

// CheckRenamed fails if a transform acts on one of a table's former names and not on its
// present one. Its rows would pass untouched, while another table answers to the old name.
func (c *Coverage) CheckRenamed(table string, former []string) error {
	for _, s := range c.Selections {
		if s.Block.Kind != sdk.KindTransform {
			continue
		}
		i := slices.IndexFunc(former, func(name string) bool { return covers(s, name) })
		if i >= 0 && !covers(s, table) {
			return fmt.Errorf("transform %q: tables: %q has been renamed to %q, whose rows would pass untouched; nothing more is sent until "+
				"that name is added here, or the extract's tables list it exactly or leave it out", s.Block.Name, former[i], table)
		}
	}
	return nil
}

// spareSuffix ends the folded names that people give to the copy of a table.
var spareSuffix = regexp.MustCompile(`^(old|new|bak|backup|copy|tmp|temp|archive)?[0-9]*$`)

// warnOfKin warns of the tables that pass a transform untouched, though their names suggest
// that they hold the same data as one that it acts on: users_old or tenant.users beside users.
func (c *Coverage) warnOfKin(s config.Selection, tables []string, chosen map[string]bool) {
	if s.Block.Kind != sdk.KindTransform {
		return
	}
	bare := func(table string) string { return names.Fold(table[strings.LastIndex(table, ".")+1:]) }
	for _, name := range s.Tables {
		stem := bare(name)
		for _, table := range tables {
			if chosen[table] {
				continue
			}
			suffix, begins := strings.CutPrefix(bare(table), stem)
			if begins && spareSuffix.MatchString(suffix) && c.settle(entry{s.Block, table}) {
				c.Log.Warn("a table passes a transform untouched, though its name is like one of that block's tables", "transform", s.Block.Name, "table", table, "like", name)
			}
		}
	}
}

// warnOfTwins warns of the tables that pass a transform untouched, though they have just the
// columns of one that it acts on, as a copy of that table has whatever it is called.
func (c *Coverage) warnOfTwins(s config.Selection, tables []string, columns map[string][]string, chosen map[string]bool) {
	if s.Block.Kind != sdk.KindTransform {
		return
	}
	layout := func(table string) string { return strings.Join(columns[table], "\x00") }
	treated := map[string]string{}
	for _, table := range tables {
		if chosen[table] && layout(table) != "" {
			treated[layout(table)] = table
		}
	}
	for _, table := range tables {
		twin, alike := treated[layout(table)]
		if alike && !chosen[table] && c.settle(entry{s.Block, table}) {
			c.Log.Warn("a table passes a transform untouched, though it has the columns of one of that block's tables", "transform", s.Block.Name, "table", table, "like", twin)
		}
	}
}

func covers(s config.Selection, table string) bool {
	return slices.ContainsFunc(s.Tables, func(name string) bool { return names.Covers(name, table) })
}

func (c *Coverage) checkName(s config.Selection, name string, t Tables) error {
	found, err := names.Select(name, t.Listed)
	if err != nil && s.Sure {
		return fmt.Errorf("%w; write one exactly", err)
	}
	if len(found) > 0 || err != nil {
		return nil //nolint:nilerr // A load settles its own ambiguities.
	}
	others, all, err := t.Others()
	if err != nil {
		return err
	}
	if found, _ := names.Select(name, others); len(found) > 0 {
		return nil
	}
	// A source with no tables has nothing to let through, and its first is checked when it comes.
	empty := len(t.Listed)+len(t.Passing) == 0
	if s.Sure && all && !empty && !names.IsPattern(name) {
		return fmt.Errorf("%q matches none of the source's tables, which are %s; nothing is sent until it does, or is removed. "+
			"If that table may be absent, write it as a pattern, with one letter in brackets", name, list(t.Listed))
	}
	c.warn(s, name, "matches none of the source's tables", t.Listed)
	return nil
}

// Watch is for a source whose tables are not known ahead, such as a folder. It is given
// the tables of each batch, and warns once of a name that has matched none by the time
// that a table passes untouched.
func (c *Coverage) Watch(tables []string) {
	for _, s := range c.Selections {
		// Most tables need no alias.
		if s.Block.Kind != sdk.KindTransform {
			continue
		}
		passing := slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return covers(s, table) })
		for _, name := range s.Tables {
			if slices.ContainsFunc(slices.Concat(tables, s.Added), func(table string) bool { return names.Covers(name, table) }) {
				c.settle(entry{s.Block, name})
			} else if len(passing) > 0 {
				c.warn(s, name, "has matched no table so far, and others pass untouched", passing)
			}
		}
	}
}

func (c *Coverage) settle(e entry) (first bool) {
	if c.settled == nil {
		c.settled = map[entry]bool{}
	}
	first = !c.settled[e]
	c.settled[e] = true
	return first
}

func (c *Coverage) warn(s config.Selection, name, what string, tables []string) {
	if !c.settle(entry{s.Block, name}) {
		return
	}
	setting := "an entry of a transform's tables "
	if s.Block.Kind == sdk.KindLoad {
		setting = "the label of a load's alias "
	}
	c.Log.Warn(setting+what, string(s.Block.Kind), s.Block.Name, "table", name, "tables", list(tables))
}

// list quotes the first few of some tables.
func list(tables []string) string {
	const most = 20
	var quoted []string
	for _, table := range tables[:min(len(tables), most)] {
		quoted = append(quoted, strconv.Quote(table))
	}
	switch {
	case len(tables) == 0:
		return "none"
	case len(tables) > most:
		quoted = append(quoted, fmt.Sprintf("and %d more", len(tables)-most))
	}
	return strings.Join(quoted, ", ")
}
