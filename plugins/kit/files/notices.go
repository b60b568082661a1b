package files

import "log/slog"

// maxNotices bounds the memory of what has been said.
const maxNotices = 10_000

// notices logs each warning of a source once, however often its cause is scanned.
type notices struct {
	log   *slog.Logger
	store Store
	given map[string]bool
	// misses counts the files that have been named for each reason.
	misses map[string]int
	// patternChecked is set once the pattern has matched a file, or has been warned of.
	patternChecked bool
}

func (n *notices) file(name, message string) {
	key := message + name
	if !n.given[key] && len(n.given) < maxNotices {
		n.given[key] = true
		n.log.Warn(message, "file", n.store.Location(name))
	}
}

// nearMiss names the first few files that a pattern only just leaves. reason is empty for any other.
func (n *notices) nearMiss(name, reason string) {
	const most = 20
	if reason == "" || n.given[reason+name] || n.misses[reason] == most {
		return
	}
	if n.misses == nil {
		n.misses = map[string]int{}
	}
	n.misses[reason]++
	n.file(name, reason)
}

// A tally counts the files that a scan's selection took and left.
type tally struct{ taken, left int }

// pattern warns of a pattern that takes none of the files of a full scan.
func (n *notices) pattern(pattern string, t tally, full bool) {
	if t.taken > 0 {
		n.patternChecked = true
	}
	if full && !n.patternChecked && pattern != "" && t.left > 0 {
		n.patternChecked = true
		n.log.Warn("pattern matches no file in the folder; letter case counts", "folder", n.store.Location("."), "pattern", pattern, "files", t.left)
	}
}
