package cursor

import (
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
)

// usualOverlap is the default of [Settings.Overlap].
const usualOverlap = 5 * time.Minute

// Settings are those of mode = "cursor". A plugin embeds them beside [snapshot.Settings].
type Settings struct {
	Cursor     string            `xflow:"cursor" doc:"With mode = \"cursor\": the column, a time or a number, that rises whenever a row is written."`
	Cursors    map[string]string `xflow:"cursors" doc:"The cursor columns of the tables that have another, by name or pattern. With \"\", each poll reads the whole table."`
	Overlap    time.Duration     `xflow:"overlap" default:"5m" doc:"How far back each poll reads again, for transactions that commit late."`
	CursorZone string            `xflow:"cursor_zone" doc:"The time zone of cursor values that name none."`
}

// check validates the settings of a block that polls.
func (s Settings) check(common snapshot.Settings) error {
	common.Polled = true
	_, err := s.zone()
	errs := []error{err, common.Check(false)}
	if s.Cursor == "" && len(s.Cursors) == 0 {
		errs = append(errs, errors.New(`cursor: mode = "cursor" needs it; name the column that rises whenever a row is written, such as "updated_at"`))
	}
	if s.Overlap < 0 {
		errs = append(errs, errors.New("overlap: must not be negative"))
	}
	if common.Query != "" && len(common.Key) == 0 {
		errs = append(errs, errors.New(`key: a query needs it in mode = "cursor"; name the columns that identify a row`))
	}
	return errors.Join(errs...)
}

// CheckMode validates all the settings of a block in mode "cursor". In any other mode it
// refuses these, and leaves the rest to [snapshot.Settings.Check].
func (s Settings) CheckMode(mode string, common snapshot.Settings, captures bool) error {
	var unused string
	switch {
	case mode == Mode:
		return s.check(common)
	case s.Cursor != "":
		unused = "cursor"
	case len(s.Cursors) > 0:
		unused = "cursors"
	case s.Overlap != usualOverlap:
		unused = "overlap"
	case s.CursorZone != "":
		unused = "cursor_zone"
	default:
		return common.Check(captures)
	}
	return fmt.Errorf(`%s: has no effect without mode = "cursor"`, unused)
}

// zone returns nil if none is given.
func (s Settings) zone() (*time.Location, error) {
	if s.CursorZone == "" {
		return nil, nil
	}
	zone, err := time.LoadLocation(s.CursorZone)
	if err != nil {
		return nil, fmt.Errorf(`cursor_zone: %q is not a time zone; give a name such as "Europe/Berlin" or "UTC"`, s.CursorZone)
	}
	return zone, nil
}
