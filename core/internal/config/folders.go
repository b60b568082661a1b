package config

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

const (
	folderPlugin = "folder"
	waitFor      = "wait_for"
)

// A folderBlock is an extract or a load of a folder at one node, with the settings that say where it acts.
type folderBlock struct {
	pipeline *Pipeline
	block    *Block

	Path, Pattern, After, Archive string
	Exclude                       []string
	WaitFor                       []string `json:"wait_for"`
}

func (f *folderBlock) task() string { return f.pipeline.Task(f.block) }

func (f *folderBlock) removes() bool { return f.After == "delete" || f.After == "archive" }

// enters reports whether an extract reads the files in a folder.
func (f *folderBlock) enters(folder string) bool {
	rel, inside := disk.Within(f.Path, folder)
	if !inside {
		return false
	}
	if f.Archive != "" {
		_, archiveInside := disk.Within(f.Path, f.Archive)
		if _, archived := disk.Within(f.Archive, folder); archived && archiveInside {
			return false
		}
	}
	for dir := rel; dir != "."; dir = path.Dir(dir) {
		for _, pattern := range f.Exclude {
			pattern = strings.TrimSuffix(pattern, "/")
			if doublestar.MatchUnvalidated(pattern, dir) || (!strings.Contains(pattern, "/") && doublestar.MatchUnvalidated(pattern, path.Base(dir))) {
				return false
			}
		}
	}
	return true
}

func (f *folderBlock) overlaps(other *folderBlock) bool {
	return f.enters(other.Path) || other.enters(f.Path)
}

func (s *scope) folderBlocks(plan *Plan, of func(*Pipeline) []*Block) (list []*folderBlock) {
	for _, p := range s.config.Pipelines {
		for _, b := range of(p) {
			f := &folderBlock{pipeline: p, block: b}
			if b.Plugin != folderPlugin || json.Unmarshal(plan.Settings[b], f) != nil || f.Path == "" {
				continue
			}
			if f.After == "archive" && f.Archive == "" {
				f.Archive = f.Path + "-archive"
			}
			list = append(list, f)
		}
	}
	return list
}

// shareFolders has each extract that removes files wait for the node's others that read
// them, and warns of folders that are nested in ways that waiting cannot mend.
func (s *scope) shareFolders(plan *Plan, plugins Plugins) {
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
			if f.removes() && f.overlaps(other) {
				sharing = append(sharing, other.task())
			}
		}
		for _, load := range loads {
			s.checkLoad(plan, load, f)
		}
		for _, task := range f.WaitFor {
			if !slices.Contains(others, task) {
				s.errorf(f.block.attrs[waitFor].Expr.Range(), "Invalid value", "Node %q has no other extract of a folder called %q. %s", s.node, task, Suggest(task, others))
			}
		}
		canWait := slices.ContainsFunc(describe(f.block, plugins).GetSettings(), func(s *wire.Setting) bool { return s.Name == waitFor })
		if f.WaitFor == nil && len(sharing) > 0 && canWait {
			plan.Settings[f.block] = WithSetting(plan.Settings[f.block], waitFor, sharing)
		}
	}
}

// checkArchive warns of what another extract would do to the files that f archives.
func (s *scope) checkArchive(f, other *folderBlock) {
	switch {
	case f.Archive == "":
	case other.enters(f.Archive) && (other.removes() || f.overlaps(other)):
		s.warn(f.block.where, "Archive is read by another extract", fmt.Sprintf(
			"%s reads %s, so it takes the archived files for new ones. Put the archive elsewhere, or add it to that block's exclude.", other.task(), f.Archive))
	case other.removes() && other.Archive != f.Archive && f.overlaps(other) && mayMeet(f.Pattern, other.Pattern):
		s.warn(f.block.where, "Two extracts remove the same files", fmt.Sprintf(
			`Both send each file, but %s may remove it first, and then it is missing from %s. Give one of them after = "keep".`, other.task(), f.Archive))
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
	if rel, _ := disk.Within(extract.Path, load.Path); rel == "." || !extract.enters(load.Path) {
		return
	}
	extension, formatted := plan.Formats[load.block]
	switch {
	case formatted && !mayMeet("*."+extension, extract.Pattern):
	case extract.removes():
		s.warn(load.block.where, "Load is inside a folder that is emptied", fmt.Sprintf(
			"%s sends on and removes what lands in %s. If that is not meant, load elsewhere, or add it to that block's exclude.", extract.task(), load.Path))
	case load.pipeline == extract.pipeline && !load.pipeline.TwoWay():
		s.warn(load.block.where, "Load is inside its own source", fmt.Sprintf(
			"What lands in %s is sent again, without end. Load elsewhere, or add it to the extract's exclude.", load.Path))
	}
}

// WithSetting returns settings of [Plan.Settings] with one list changed.
func WithSetting(settings []byte, name string, value []string) []byte {
	var all map[string]json.RawMessage
	_ = json.Unmarshal(settings, &all)
	all[name], _ = json.Marshal(value)
	changed, _ := json.Marshal(all)
	return changed
}
