package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	maxNamePart = 255
	maxName     = 4096
	// parallelSyncs lets the file system commit many small files together.
	parallelSyncs = 16
)

type loadSettings struct {
	Path     sdk.Path `xflow:"path,required" role:"destination,folder" doc:"The folder to write. It is made if missing."`
	Existing string   `xflow:"existing" default:"replace" choices:"replace,keep" doc:"What becomes of a different file under the same name. With \"keep\", the newcomer is a~2.csv."`
}

// Load returns the sink "folder".
func Load() sdk.Service {
	info := sdk.Info{Code: "folder", Version: storedVersions, Summary: "Writes files into a folder; each appears whole or not at all.", Carries: sdk.ContentFiles}
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s loadSettings) (sdk.Sink, error) {
		if err := disk.MkdirAll(env.DataDir, 0o700); err != nil {
			return nil, err
		}
		refused, err := openRefusals(env.DataDir)
		return &sink{loadSettings: s, env: env, streams: map[string]*staging{}, refused: refused}, err
	})
}

type sink struct {
	loadSettings
	env     *sdk.Env
	streams map[string]*staging
	refused *refusals
}

// Write stages and syncs the data, records in the journal which names it is
// about to take, and only then renames. A batch that comes again finds the
// journal, and renames just what is still staged.
func (s *sink) Write(ctx context.Context, m sdk.Mark, b *sdk.Batch) error {
	if len(b.Rows) > 0 {
		return sdk.Invalid(errors.New(`it was sent records; add a block such as format "csv" {} to write them as files`))
	}
	files, err := s.group(b)
	if err != nil {
		return err
	}
	// The folder is opened each time, since an application may have replaced it.
	if err := disk.MkdirAll(string(s.Path), 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(s.Path))
	if err != nil {
		return err
	}
	defer root.Close()
	st, err := s.staging(ctx, root, m)
	if err != nil {
		return err
	}
	defer st.tidy(root)

	if last := st.journal; last.Epoch == m.Epoch && last.Seq >= m.Seq {
		if last.Seq > m.Seq {
			return nil
		}
		if err := s.setAside(files, last.Refused); err != nil {
			return err
		}
		return s.take(ctx, root, last, true)
	}
	accepted, refused, err := s.screen(root, m, b.Origin, files)
	if err != nil {
		return err
	}
	if err := s.setAside(files, refused); err != nil {
		return err
	}
	if err := st.stage(root, m, accepted); err != nil {
		return err
	}
	j, err := s.plan(root, m, b.Origin, accepted)
	if err != nil || len(j.Steps) == 0 {
		return err
	}
	j.Refused = refused
	if err := st.record(j); err != nil {
		return err
	}
	return s.take(ctx, root, j, false)
}

// An arrival is what one batch holds of one file.
type arrival struct {
	parts []sdk.Part
	// staged is its name in the staging folder, or empty if it was skipped.
	staged string
}

func (a *arrival) last() *sdk.Part { return &a.parts[len(a.parts)-1] }

// group gathers parts by file, and sets aside those that can never be written.
func (s *sink) group(b *sdk.Batch) ([]*arrival, error) {
	var files []*arrival
	byID := map[string]*arrival{}
	for i, p := range b.Parts {
		a := byID[p.File.ID]
		err := checkName(p.File.Name)
		if err == nil && a != nil && (a.last().Last || a.last().Abort || a.last().File.Name != p.File.Name) {
			err = errors.New("its ID is that of an earlier file in the batch")
		}
		if end := p.Offset + int64(len(p.Data)); err == nil && !p.Abort && (p.Offset < 0 || (p.Last && end != p.File.Size)) {
			err = fmt.Errorf("a part ends at byte %d, but its size is %d", end, p.File.Size)
		}
		if err != nil {
			if err := s.env.SetAside(sdk.Aside{Parts: b.Parts[i : i+1], Reason: err}); err != nil {
				return nil, err
			}
			continue
		}
		if a == nil {
			a = &arrival{}
			byID[p.File.ID], files = a, append(files, a)
		}
		a.parts = append(a.parts, p)
	}
	return files, nil
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || (runtime.GOOS == "windows" && strings.Contains(name, `\`)) {
		return errors.New("its name leads outside the folder")
	}
	if len(name) > maxName {
		return fmt.Errorf("its name is longer than %d bytes", maxName)
	}
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case part == "" || part == "." || part == ".." || strings.Contains(part, "\x00"):
			return errors.New("its name is not a plain relative path")
		case len(part) > maxNamePart:
			return fmt.Errorf("part of its name is longer than %d bytes", maxNamePart)
		case strings.HasPrefix(strings.ToLower(part), ownPrefix):
			return fmt.Errorf("names that start with %q are xflow's own", ownPrefix)
		}
	}
	return nil
}
