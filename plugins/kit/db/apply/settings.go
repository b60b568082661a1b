package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// Settings are those that every database's load block has.
type Settings struct {
	Table    string         `xflow:"table" role:"table" doc:"The table to write. The default is the records' own name: their table's, or their file's without its extension."`
	Key      []string       `xflow:"key" role:"key" doc:"The columns that identify a row. The default is the records' key, or the table's primary key. With none, rows are appended."`
	Create   bool           `xflow:"create" doc:"Make tables that are missing."`
	Deletes  string         `xflow:"deletes" default:"apply" choices:"apply,ignore" role:"keeps_rows=ignore" doc:"Whether deletes and truncations remove rows here."`
	Conflict string         `xflow:"conflict" choices:"newest,arrival" role:"conflict,needs_versions=newest" doc:"Which of two changes to a row stands: the newest, or the last to arrive. It must be given where several nodes feed the database."`
	Aliases  tables.Aliases `xflow:"alias" role:"aliases" doc:"A table's names in this database."`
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
	return errors.Join(errs...)
}

func (s Settings) newest() bool { return s.Conflict == "newest" }

func (s Settings) ignoresDeletes() bool { return s.Deletes == "ignore" }
