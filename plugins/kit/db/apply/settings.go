package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// Settings are those that every database's load block has.
type Settings struct {
	Table           string         `xflow:"table" role:"table" doc:"The table to write. The default is the records' own name: their table's, or their file's without its extension."`
	Key             []string       `xflow:"key" role:"key" doc:"The columns that identify a row. The default is the records' key, or the table's primary key. With none, rows are appended."`
	Create          bool           `xflow:"create" doc:"Make tables that are missing."`
	Alter           bool           `xflow:"alter" role:"alters" doc:"Follow a source database's changes of schema: add, rename and widen columns, drop NOT NULL, and make and rename tables. Nothing is dropped or narrowed."`
	Schema          string         `xflow:"schema" default:"plain" choices:"plain,full" doc:"What create makes: columns and a key, or also the nearest native types, defaults, identity, checks, indexes and foreign keys."`
	Names           string         `xflow:"names" default:"source" choices:"source,lower" doc:"Whether the names that xflow gives to tables, columns and indexes are the source's, or those in lower case."`
	Deletes         string         `xflow:"deletes" default:"apply" choices:"apply,ignore,mark" role:"keeps_rows=ignore,needs_times=mark" doc:"Whether deletes and truncations remove rows here. With \"mark\" they set deleted_at, and the rows stay."`
	History         bool           `xflow:"history" role:"needs_times" doc:"Keep every version of a row, between valid_from and valid_to."`
	DeletedAtColumn string         `xflow:"deleted_at_column" doc:"Another name for deleted_at."`
	ValidFromColumn string         `xflow:"valid_from_column" doc:"Another name for valid_from."`
	ValidToColumn   string         `xflow:"valid_to_column" doc:"Another name for valid_to."`
	Triggers        string         `xflow:"triggers" default:"fire" choices:"fire,skip" doc:"Whether the tables' own triggers fire for loaded rows. On PostgreSQL, \"skip\" also skips foreign keys. MySQL cannot skip them."`
	Conflict        string         `xflow:"conflict" choices:"newest,arrival" role:"conflict,needs_versions=newest" doc:"Which of two changes to a row stands: the newest, or the last to arrive. It must be given where several nodes feed the database."`
	Aliases         tables.Aliases `xflow:"alias" role:"aliases" doc:"A table's names in this database."`
	convert.Options
}

// Validate implements [sdk.Validator].
func (s Settings) Validate() error {
	_, err := convert.New(s.Options)
	errs := []error{err, s.Aliases.Validate()}
	if tables.Own(s.Table) {
		errs = append(errs, fmt.Errorf("table: %w", schema.ErrOwn))
	}
	if len(slices.Compact(slices.Sorted(slices.Values(s.Key)))) < len(s.Key) {
		errs = append(errs, errors.New("key: a column is named twice"))
	}
	if s.full() && !s.Creates() {
		errs = append(errs, errors.New(`schema: "full" needs create = true`))
	}
	return errors.Join(append(errs, s.checkPolicy()...)...)
}

func (s Settings) checkPolicy() (errs []error) {
	refuse := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, errors.New(message))
		}
	}
	p := s.policy()
	const oneWay = `: it does not go with conflict = "newest", where every node must end with the same rows; load it in a pipeline of its own`
	refuse(s.newest() && s.History, "history"+oneWay)
	refuse(s.newest() && p.DeletedAt != "", `deletes = "mark"`+oneWay)
	refuse(s.DeletedAtColumn != "" && p.DeletedAt == "", `deleted_at_column: has no effect without deletes = "mark"`)
	refuse(s.ValidFromColumn != "" && !s.History, "valid_from_column: has no effect without history = true")
	refuse(s.ValidToColumn != "" && !s.History, "valid_to_column: has no effect without history = true")
	alike := names.Alike(p.ValidFrom, p.ValidTo) || names.Alike(p.ValidFrom, p.DeletedAt) || names.Alike(p.ValidTo, p.DeletedAt)
	refuse(s.History && alike, "valid_from_column, valid_to_column and deleted_at_column must name different columns")
	return errs
}

func (s Settings) policy() (p retain.Policy) {
	if s.Deletes == "mark" {
		p.DeletedAt = cmp.Or(s.DeletedAtColumn, "deleted_at")
	}
	if s.History {
		p.ValidFrom = cmp.Or(s.ValidFromColumn, "valid_from")
		p.ValidTo = cmp.Or(s.ValidToColumn, "valid_to")
	}
	return p
}

// SkipsTriggers reports whether the sessions must be a [tables.TriggerSkipper].
func (s Settings) SkipsTriggers() bool { return s.Triggers == "skip" }

// Creates reports whether the load makes what is missing.
func (s Settings) Creates() bool { return s.Create || s.Alter }

func (s Settings) full() bool { return s.Schema == "full" }

func (s Settings) newest() bool { return s.Conflict == "newest" }

func (s Settings) ignoresDeletes() bool { return s.Deletes == "ignore" }
