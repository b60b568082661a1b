package files

import (
	"errors"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// An arrival is what one batch holds of one file.
type arrival struct {
	parts []sdk.Part
	// staged is its name in the stage's root, or empty if it was skipped.
	staged string
}

func (a *arrival) last() *sdk.Part { return &a.parts[len(a.parts)-1] }

// group gathers parts by file, and sets aside those that can never be written.
func group(parts []sdk.Part, setAside func(sdk.Aside) error) ([]*arrival, error) {
	var files []*arrival
	byID := map[string]*arrival{}
	for i, p := range parts {
		a := byID[p.File.ID]
		if reason := checkPart(p, a); reason != nil {
			if err := setAside(sdk.Aside{Parts: parts[i : i+1], Reason: reason}); err != nil {
				return nil, err
			}
			continue
		}
		if a == nil {
			a = &arrival{}
			byID[p.File.ID] = a
			files = append(files, a)
		}
		a.parts = append(a.parts, p)
	}
	return files, nil
}

// checkPart says why a part can never be written. earlier is nil, or has the batch's parts of the same ID.
func checkPart(p sdk.Part, earlier *arrival) error {
	if err := checkName(p.File.Name); err != nil {
		return err
	}
	if earlier != nil && (earlier.last().Last || earlier.last().Abort || earlier.last().File.Name != p.File.Name) {
		return errors.New("its ID is that of an earlier file in the batch")
	}
	end := p.Offset + int64(len(p.Data))
	if !p.Abort && (p.Offset < 0 || (p.Last && end != p.File.Size)) {
		return fmt.Errorf("a part ends at byte %d, but its size is %d", end, p.File.Size)
	}
	return nil
}

// screen returns the files to write, and why others are set aside, by the hash of their ID.
// Only a file that is whole in the batch is set aside: a retry could not put a larger one together.
func (s *Sink) screen(stage Stage, m sdk.Mark, origin string, files []*arrival) (accepted []*arrival, refused map[string]string, err error) {
	replaces := s.settings.replaces()
	refused = map[string]string{}
	for _, a := range files {
		if a.parts[0].Offset > 0 || !a.last().Last {
			accepted = append(accepted, a)
			continue
		}
		f := a.last().File
		superseded, err := s.refusals.superseded(origin, f)
		if err != nil {
			return nil, nil, err
		}
		if superseded && replaces && strings.Contains(m.Stream, "/retry") {
			s.env.Log.Info("dropped: a later version of the file has arrived since this one was set aside", "file", f.Name)
			continue
		}
		reason := stage.Obstacle(f, replaces && len(s.env.Origins) <= 1)
		if reason == "" {
			accepted = append(accepted, a)
			continue
		}
		if err := s.refusals.add(origin, f); err != nil {
			return nil, nil, err
		}
		refused[shortHash(f.ID)] = reason
	}
	return accepted, refused, nil
}

func (s *Sink) setAside(files []*arrival, refused map[string]string) error {
	if len(refused) == 0 {
		return nil
	}
	for _, a := range files {
		reason := refused[shortHash(a.last().File.ID)]
		if reason == "" {
			continue
		}
		if err := s.env.SetAside(sdk.Aside{Parts: a.parts, Reason: errors.New(reason)}); err != nil {
			return err
		}
	}
	return nil
}
