package files

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// The values of `after` and `existing`.
const (
	afterKeep    = "keep"
	afterArchive = "archive"

	existingKeep = "keep"
)

// SourceSettings are those of every extract of files.
type SourceSettings struct {
	Pattern string        `xflow:"pattern" role:"pattern" doc:"Send only files that match, such as \"*.csv\". A pattern with a \"/\" is matched against the path below the folder, and may use \"**\"."`
	File    string        `xflow:"file" role:"file" doc:"Send only the file of this exact name, in place of a pattern. No subfolder is read."`
	Exclude []string      `xflow:"exclude" role:"exclude" doc:"Patterns of files and folders to leave."`
	Settle  time.Duration `xflow:"settle" default:"1s" doc:"How long a file must stay unchanged before it is sent."`
	Ready   string        `xflow:"ready" role:"ready" doc:"A suffix such as \".ok\": a.csv is sent only once a.csv.ok exists."`
	After   string        `xflow:"after" default:"keep" choices:"keep,delete,archive" role:"removes=delete,removes=archive,archives=archive" doc:"What becomes of a file once every recipient has signed for it."`
	WaitFor []string      `xflow:"wait_for" role:"wait_for" doc:"Extracts of this node, as \"PIPELINE/BLOCK\", that must have sent a file too before it is deleted or archived. The default is all that read it."`
	Rescan  time.Duration `xflow:"rescan" default:"30s" doc:"How often the whole folder is searched for changes that the system did not report."`
}

// Validate checks the patterns, the suffix and the period.
func (s SourceSettings) Validate() error {
	var errs []error
	if !doublestar.ValidatePattern(s.Pattern) {
		errs = append(errs, fmt.Errorf("pattern: %q is not a valid pattern", s.Pattern))
	}
	if s.File != "" && (!isPlainElement(s.File) || IsOwn(s.File)) {
		errs = append(errs, fmt.Errorf("file: must be a name with no folder, which does not start with %q", ownPrefix))
	}
	if s.File != "" && s.Pattern != "" {
		errs = append(errs, errors.New("file: cannot go with pattern"))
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
	return errors.Join(errs...)
}

// removes reports whether files are deleted or archived once they have arrived.
func (s SourceSettings) removes() bool { return s.After != afterKeep }

// SinkSettings are those of every load of files.
type SinkSettings struct {
	Existing string `xflow:"existing" default:"replace" choices:"replace,keep" doc:"What becomes of a different file under the same name. With \"keep\", the newcomer is a~2.csv."`
	Name     string `xflow:"name" doc:"The name that a file gets in place of its own, for a source of one file or one table."`
}

// Validate checks that the name stays within the store.
func (s SinkSettings) Validate() error {
	if s.Name == "" {
		return nil
	}
	if err := checkName(s.Name); err != nil {
		return fmt.Errorf("name: no file can be written so: %w", err)
	}
	return nil
}

func (s SinkSettings) replaces() bool { return s.Existing != existingKeep }
