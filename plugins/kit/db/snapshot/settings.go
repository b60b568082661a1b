package snapshot

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/schedule"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// compareFirst is the value of first_copy for a target that has the rows already.
const compareFirst = "compare"

// Settings are those that every database's extract block has.
type Settings struct {
	Tables         []string       `xflow:"tables" doc:"The tables or views to read, by name or by a pattern such as \"invoice*\". The default is every table."`
	Exclude        []string       `xflow:"exclude" doc:"The tables to leave out, by name or pattern."`
	ExcludeColumns []string       `xflow:"exclude_columns" doc:"The columns that are never read, such as \"users.hash\" or \"*.password\"."`
	Query          string         `xflow:"query" role:"query" doc:"A SELECT whose result is read in place of tables."`
	Name           string         `xflow:"name" role:"table" doc:"The name that a query's records travel under. The default is the pipeline's."`
	Key            []string       `xflow:"key" doc:"The columns that identify a row of a query's result, or with a cursor, of a view or a table that has no key."`
	Every          time.Duration  `xflow:"every" doc:"How often to copy, or to poll a cursor. The default is one copy, or a poll about every 5 seconds."`
	Schedule       string         `xflow:"schedule" doc:"When to do so, in place of every, as a cron expression such as \"30 2 * * *\"."`
	Zone           string         `xflow:"zone" doc:"The time zone of schedule, such as \"Europe/Berlin\". The default is the machine's."`
	FirstCopy      string         `xflow:"first_copy" choices:"all,compare" doc:"What the first copy sends. With \"compare\", only the rows that the target lacks or has otherwise. The default is all."`
	Aliases        tables.Aliases `xflow:"alias" doc:"A table's names in this database."`
	// Polled is set where a cursor finds the changes. A query's Select then takes a WHERE, and Key is also for a table or a view that has none.
	Polled bool
}

// Timing returns what every, schedule and zone say.
func (s Settings) Timing() (schedule.Schedule, error) {
	return schedule.New(s.Every, s.Schedule, s.Zone)
}

// Check validates the settings of a block that captures changes, or of one that does not.
func (s Settings) Check(captures bool) error {
	_, err := s.Timing()
	errs := []error{s.Aliases.Validate(), err}
	refuse := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, errors.New(message))
		}
	}
	refuse(captures && s.Every > 0, `every: has no effect where changes are captured; set mode = "copy"`)
	refuse(captures && s.Schedule != "", `schedule: has no effect where changes are captured; set mode = "copy"`)
	refuse(!captures && s.FirstCopy == compareFirst, `first_copy: "compare" needs changes to be captured, by triggers or from the log`)
	refuse(s.Query != "" && len(s.Tables) > 0, "tables: has no effect beside query")
	refuse(s.Query == "" && s.Name != "", "name: has no effect without query; an alias block renames a table")
	refuse(s.Query == "" && len(s.Key) > 0 && !s.Polled, "key: has no effect without query; a table has its own, and a load block may set another")
	refuse(s.Query != "" && len(s.Exclude) > 0, "exclude: has no effect beside query")
	for _, entry := range s.ExcludeColumns {
		refuse(!strings.Contains(strings.Trim(entry, "."), "."),
			fmt.Sprintf(`exclude_columns: %q is not a table and a column; write them as in "users.hash" or "*.password"`, entry))
	}
	return errors.Join(errs...)
}
