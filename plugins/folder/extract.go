package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// minSettle outlasts a tick of the file system's clock, within which a
	// second write would leave no trace in the timestamps.
	minSettle = 20 * time.Millisecond
	// A file that is still busy this long past settle is reported, and a single run leaves it.
	oncePatience, runningPatience = time.Minute, 30 * time.Second
	// rereadAfter is how soon something unreadable is tried again.
	rereadAfter = 5 * time.Second
	maxNoticed  = 10_000
)

type extractSettings struct {
	Path    sdk.Path      `xflow:"path,required" role:"folder" doc:"The folder to read, with all below it."`
	Pattern string        `xflow:"pattern" role:"pattern" doc:"Send only files that match, such as \"*.csv\". A pattern with a \"/\" is matched against the path below the folder, and may use \"**\"."`
	Exclude []string      `xflow:"exclude" role:"exclude" doc:"Patterns of files and folders to leave."`
	Settle  time.Duration `xflow:"settle" default:"1s" doc:"How long a file must stay unchanged before it is sent."`
	Ready   string        `xflow:"ready" role:"ready" doc:"A suffix such as \".ok\": a.csv is sent only once a.csv.ok exists."`
	After   string        `xflow:"after" default:"keep" choices:"keep,delete,archive" role:"removes=delete,removes=archive,archives=archive" doc:"What becomes of a file once every recipient has signed for it."`
	Archive sdk.Path      `xflow:"archive" role:"archive" doc:"Where after = \"archive\" moves files. The default is path with \"-archive\" added."`
	WaitFor []string      `xflow:"wait_for" role:"wait_for" doc:"Extracts of this node, as \"PIPELINE/BLOCK\", that must have sent a file too before it is deleted or archived. The default is all that read it."`
	Rescan  time.Duration `xflow:"rescan" default:"30s" doc:"How often the whole folder is searched for changes that the system did not report."`
}

func (s extractSettings) Validate() error {
	var errs []error
	if !doublestar.ValidatePattern(s.Pattern) {
		errs = append(errs, fmt.Errorf("pattern: %q is not a valid pattern", s.Pattern))
	}
	for _, p := range s.Exclude {
		if !doublestar.ValidatePattern(p) {
			errs = append(errs, fmt.Errorf("exclude: %q is not a valid pattern", p))
		}
	}
	if strings.Contains(s.Ready, "/") {
		errs = append(errs, errors.New(`ready: a suffix cannot hold "/"`))
	}
	if s.Rescan <= 0 {
		errs = append(errs, errors.New("rescan: must be more than zero"))
	}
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
	info := sdk.Info{Code: "folder", Version: storedVersions, Summary: "Watches a folder, and sends new and changed files.", Carries: sdk.ContentFiles}
	return sdk.NewSource(info, func(_ context.Context, env *sdk.Env, s extractSettings) (sdk.Source, error) {
		return openSource(env, s)
	})
}

func openSource(env *sdk.Env, settings extractSettings) (*source, error) {
	if settings.After == "archive" && settings.Archive == "" {
		settings.Archive = settings.Path + "-archive"
	}
	settings.Settle = max(settings.Settle, minSettle)
	s := &source{
		extractSettings: settings, env: env, patience: runningPatience,
		noticed: map[string]bool{}, early: map[string]sighting{}, delays: delays{byName: map[string]*delay{}},
	}
	if env.Once {
		s.patience = oncePatience
	}
	var err error
	if s.removals, err = openRemovals(env.DataDir); err != nil {
		return nil, err
	}
	if s.missed, err = openMissed(env.DataDir); err != nil {
		return nil, err
	}
	s.clock.last = max(s.removals.begun, s.missed.copied)
	// The files that the pattern matched may all have been taken away.
	s.patternKnown = s.removals.begun > 0
	s.watcher = newWatcher(env, string(s.Path), s.Settle, s.Rescan)
	return s, nil
}

type source struct {
	extractSettings
	env      *sdk.Env
	watcher  *watcher
	removals *removals
	missed   *missed
	clock    clock
	reading  atomic.Bool
	// reads counts the calls of Read.
	reads    int
	delays   delays
	patience time.Duration
	// patternKnown is set once the pattern has matched a file, or has been reported.
	patternKnown bool
	// buffer is kept from one Read to the next.
	buffer  []byte
	noticed map[string]bool
	// early holds files stamped in the future, as by a file server's clock.
	early map[string]sighting
}

type sighting struct {
	stamp stamp
	at    time.Time
}

func (s *source) checkPath() error {
	if info, err := os.Stat(string(s.Path)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("folder %s does not exist", s.Path)
	} else if err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is a file; give its folder as path and its name as pattern", s.Path)
	}
	return nil
}

func (s *source) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if err := s.checkPath(); err != nil {
		return err
	}
	// An instance that is only asked for its tables never reads, and is no reader.
	readers.Store(readerKey(s.env, s.env.Pipeline+"/"+s.env.Block), s)
	s.reading.Store(true)
	defer s.reading.Store(false)
	s.reads++
	sc := &scan{source: s, packer: s.newPacker(emit), seen: map[string]bool{}, busy: map[string]record{}}
	err := sc.run(ctx)
	if err != nil {
		// The folders that were due may not all have been scanned.
		s.watcher.scheduleFull()
	}
	return err
}

func (s *source) Wait(ctx context.Context) error { return s.watcher.wait(ctx) }

func (s *source) Close() error {
	readers.CompareAndDelete(readerKey(s.env, s.env.Pipeline+"/"+s.env.Block), s)
	return s.watcher.close()
}

func (s *source) abs(name string) string {
	return filepath.Join(string(s.Path), filepath.FromSlash(name))
}

// wanted reports whether the settings select a file, or let a folder be entered.
func (s *source) wanted(name string, folder bool) bool {
	if strings.HasPrefix(path.Base(name), ownPrefix) {
		return false
	}
	for _, p := range s.Exclude {
		if matches(strings.TrimSuffix(p, "/"), name) {
			return false
		}
	}
	if folder {
		return !s.isArchive(name)
	}
	if s.Ready != "" && strings.HasSuffix(name, s.Ready) {
		return false
	}
	return s.Pattern == "" || matches(s.Pattern, name)
}

// isArchive reports whether a folder is the archive, whose path may be spelt through a link.
func (s *source) isArchive(name string) bool {
	if s.Archive == "" {
		return false
	}
	rel, _ := disk.Within(string(s.Path), string(s.Archive))
	return rel == name
}

// reachable reports whether a scan from the top would enter dir.
func (s *source) reachable(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(s.abs(dir)); err != nil || !info.IsDir() || !s.wanted(dir, true) {
			return false
		}
	}
	return true
}

func matches(pattern, name string) bool {
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(pattern, name)
}

// settling returns how much longer a file must stay as it is.
func (s *source) settling(name string, st stamp) time.Duration {
	now, since := time.Now(), time.Unix(0, st.Changed)
	if seen, ok := s.early[name]; ok && seen.stamp == st {
		since = seen.at
	} else if since.After(now) {
		s.early[name], since = sighting{stamp: st, at: now}, now
	}
	left := s.Settle - now.Sub(since)
	if left <= 0 {
		delete(s.early, name)
	}
	return left
}

// notice logs a message about a name once, however often it is scanned.
func (s *source) notice(name, message string) {
	if key := message + name; !s.noticed[key] && len(s.noticed) < maxNoticed {
		s.noticed[key] = true
		s.env.Log.Warn(message, "file", s.abs(name))
	}
}
