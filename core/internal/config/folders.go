package config

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// A folderBlock is an extract or a load of a folder at one node, with the settings that say where it acts.
type folderBlock struct {
	pipeline *Pipeline
	block    *Block

	path, pattern, archive string
	exclude, waitFor       []string
	// oneFile is set for an extract that reads a single file, and so no subfolder.
	oneFile bool
	// removes is set for an extract that deletes or archives what it has sent.
	removes bool
}

func (f *folderBlock) task() string { return f.pipeline.Task(f.block) }

// enters reports whether an extract reads the files in a folder.
func (f *folderBlock) enters(folder string) bool {
	rel, inside := disk.Within(f.path, folder)
	if !inside || (f.oneFile && rel != ".") {
		return false
	}
	if f.archive != "" {
		_, archiveInside := disk.Within(f.path, f.archive)
		if _, archived := disk.Within(f.archive, folder); archived && archiveInside {
			return false
		}
	}
	for dir := rel; dir != "."; dir = path.Dir(dir) {
		for _, pattern := range f.exclude {
			pattern = strings.TrimSuffix(pattern, "/")
			if doublestar.MatchUnvalidated(pattern, dir) || (!strings.Contains(pattern, "/") && doublestar.MatchUnvalidated(pattern, path.Base(dir))) {
				return false
			}
		}
	}
	return true
}

func (f *folderBlock) overlaps(other *folderBlock) bool {
	return f.enters(other.path) || other.enters(f.path)
}

func (s *scope) folderBlocks(plan *Plan, of func(*Pipeline) []*Block) (list []*folderBlock) {
	for _, p := range s.config.Pipelines {
		for _, b := range of(p) {
			settings := plan.evaluated(b)
			f := &folderBlock{
				pipeline: p, block: b, removes: settings.holds(sdk.RoleRemoves),
				path: settings.text(sdk.RoleFolder), pattern: settings.text(sdk.RolePattern), archive: settings.text(sdk.RoleArchiveFolder),
				exclude: settings.texts(sdk.RoleExclude), waitFor: settings.texts(sdk.RoleWaitFor), oneFile: settings.text(sdk.RoleFile) != "",
			}
			if f.path == "" || plan.Settings[b] == nil {
				continue
			}
			if settings.holds(sdk.RoleArchives) && f.archive == "" {
				f.archive = f.path + "-archive"
			}
			list = append(list, f)
		}
	}
	return list
}

// shareFolders has each extract that removes files wait for the node's others that read
// them, and warns of folders that are nested in ways that waiting cannot mend.
func (s *scope) shareFolders(plan *Plan) {
	extracts := s.folderBlocks(plan, func(p *Pipeline) []*Block { return p.Extracts })
	loads := s.folderBlocks(plan, func(p *Pipeline) []*Block { return p.Loads })
	for _, f := range extracts {
		var others, sharing []string
		for _, other := range extracts {
			if other == f {
				continue
			}
			others = append(others, other.task())
			s.checkArchive(f, other)
			if f.removes && f.overlaps(other) {
				sharing = append(sharing, other.task())
			}
		}
		for _, load := range loads {
			s.checkLoad(plan, load, f)
		}
		for _, task := range f.waitFor {
			if a := f.block.attr(sdk.RoleWaitFor); a != nil && !slices.Contains(others, task) {
				s.errorf(a.Expr.Range(), "Invalid value", "Node %q has no other extract of a folder called %q. %s", s.node, task, Suggest(task, others))
			}
		}
		if f.waitFor == nil && len(sharing) > 0 && f.block.roles.has(sdk.RoleWaitFor) {
			plan.Settings[f.block] = plan.With(f.block, sdk.RoleWaitFor, sharing)
		}
	}
}

// checkArchive warns of what another extract would do to the files that f archives.
func (s *scope) checkArchive(f, other *folderBlock) {
	switch {
	case f.archive == "":
	case other.enters(f.archive) && (other.removes || f.overlaps(other)):
		s.warn(f.block.where, "Archive is read by another extract", fmt.Sprintf(
			"%s reads %s, so it takes the archived files for new ones. Put the archive elsewhere, or add it to that block's exclude.", other.task(), f.archive))
	case other.removes && other.archive != f.archive && f.overlaps(other) && mayMeet(f.pattern, other.pattern):
		s.warn(f.block.where, "Two extracts remove the same files", fmt.Sprintf(
			`Both send each file, but %s may remove it first, and then it is missing from %s. Give one of them after = "keep".`, other.task(), f.archive))
	}
}

// mayMeet reports whether two patterns can match one file, as far as their plain ends tell.
func mayMeet(a, b string) bool {
	const signs = `*?[]{}\/`
	end := func(pattern string) string { return pattern[strings.LastIndexAny(pattern, signs)+1:] }
	start := func(pattern string) string {
		if strings.Contains(pattern, "/") {
			return ""
		}
		return pattern[:strings.IndexAny(pattern+"*", signs)]
	}
	return (strings.HasSuffix(end(a), end(b)) || strings.HasSuffix(end(b), end(a))) &&
		(strings.HasPrefix(start(a), start(b)) || strings.HasPrefix(start(b), start(a)))
}

// checkLoad warns of a load that writes below an extract's folder. One that writes into
// that very folder is a link in a chain.
func (s *scope) checkLoad(plan *Plan, load, extract *folderBlock) {
	if rel, _ := disk.Within(extract.path, load.path); rel == "." || !extract.enters(load.path) {
		return
	}
	extension, formatted := plan.Formats[load.block]
	switch {
	case formatted && !mayMeet("*."+extension, extract.pattern):
	case extract.removes:
		s.warn(load.block.where, "Load is inside a folder that is emptied", fmt.Sprintf(
			"%s sends on and removes what lands in %s. If that is not meant, load elsewhere, or add it to that block's exclude.", extract.task(), load.path))
	case load.pipeline == extract.pipeline && !load.pipeline.TwoWay():
		s.warn(load.block.where, "Load is inside its own source", fmt.Sprintf(
			"What lands in %s is sent again, without end. Load elsewhere, or add it to the extract's exclude.", load.path))
	}
}
