// Package folder reads and writes a folder of this machine. It is one store of
// package files, which does the sending and the landing.
package folder

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
)

type extractSettings struct {
	Path sdk.Path `xflow:"path,required" role:"folder" doc:"The folder to read, with all below it."`
	files.SourceSettings
	Archive sdk.Path `xflow:"archive" role:"archive_folder" doc:"Where after = \"archive\" moves files. The default is path with \"-archive\" added."`
}

func (s extractSettings) Validate() error {
	errs := []error{s.SourceSettings.Validate()}
	if s.Archive != "" && s.After != "archive" {
		errs = append(errs, errors.New(`archive: has no effect without after = "archive"`))
	}
	if s.Archive == s.Path {
		errs = append(errs, errors.New("archive: must differ from path"))
	}
	return errors.Join(errs...)
}

// Extract returns the source "folder".
func Extract() sdk.Service {
	info := sdk.Info{Code: "folder", Version: files.StoredFormats(), Summary: "Watches a folder, and sends new and changed files.", Carries: sdk.ContentFiles}
	return sdk.NewSource(info, func(_ context.Context, env *sdk.Env, s extractSettings) (sdk.Source, error) {
		if s.After == "archive" && s.Archive == "" {
			s.Archive = s.Path + "-archive"
		}
		return files.NewSource(env, s.SourceSettings, &store{dir: string(s.Path), archive: string(s.Archive)})
	})
}

type loadSettings struct {
	Path sdk.Path `xflow:"path,required" role:"destination,folder" doc:"The folder to write. It is made if missing."`
	files.SinkSettings
}

// Load returns the sink "folder".
func Load() sdk.Service {
	info := sdk.Info{Code: "folder", Version: files.StoredFormats(), Summary: "Writes files into a folder; each appears whole or not at all.", Carries: sdk.ContentFiles}
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s loadSettings) (sdk.Sink, error) {
		return files.NewSink(env, s.SinkSettings, &store{dir: string(s.Path)})
	})
}
