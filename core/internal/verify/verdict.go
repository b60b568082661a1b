package verify

import (
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// Comparable says why the two ends of a stream cannot be compared, or returns nil.
func Comparable(s *route.Stream) error { return s.Pipeline.Comparable(s.Origin, s.To) }

// Verdict returns nil if some tables were compared, and all are equal or have been repaired.
func Verdict(tables []TableReport) error {
	var differing, left, kept int64
	compared := false
	for _, t := range tables {
		compared = compared || t.Skipped == ""
		kept += t.Kept
		if t.Left != nil {
			left += *t.Left
		} else {
			differing += t.Differing
		}
	}
	switch {
	case !compared:
		return errors.New("no table could be compared")
	case kept > 0:
		return fmt.Errorf("the target differs in %s, of which %d may have been there before the pipeline; --repair leaves those unless given --delete-extra",
			terminal.Count(differing+left, "row"), kept)
	case left > 0:
		return fmt.Errorf("%s could not be repaired; see what the target has set aside, or repair again", terminal.Count(left, "row"))
	case differing > 0:
		return fmt.Errorf("the target differs in %s; xflow verify --repair mends that", terminal.Count(differing, "row"))
	}
	return nil
}
