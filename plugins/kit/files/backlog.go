package files

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// minSettle outlasts a tick of a file system's clock, within which a
	// second write would leave no trace in the timestamps.
	minSettle = 20 * time.Millisecond
	// A file that is still busy this long past settle is overdue: it is reported,
	// and a single run leaves it.
	onceTimeout, runningTimeout = time.Minute, 30 * time.Second
	// rereadAfter is how soon something unreadable is tried again.
	rereadAfter = 5 * time.Second
	// mostReported bounds the files that are reported by name.
	mostReported = 100

	notReadable = "it is not sent until it can be read: %v"
)

// A backlog holds the files and folders that cannot be sent yet. It has them
// scanned again, and reports those that are overdue.
type backlog struct {
	env             *sdk.Env
	schedule        *schedule
	settle, timeout time.Duration

	byName map[string]*delay
	// reported is the last list that xflow was given, if told is set.
	reported []sdk.Doubt
	told     bool
	// firstSeen holds the unsettled files whose own time of change is of no use: it
	// is missing, or in the future, as by a file server's clock.
	firstSeen map[string]sighting
}

type delay struct {
	// dir is the folder whose scan would meet it again.
	dir string
	// met is set if the present scan has.
	met   bool
	since time.Time
	// reason is empty until it is overdue.
	reason string
}

type sighting struct {
	stamp stamp
	at    time.Time
}

func newBacklog(env *sdk.Env, settle time.Duration, schedule *schedule) *backlog {
	b := &backlog{env: env, schedule: schedule, settle: settle, timeout: runningTimeout, byName: map[string]*delay{}, firstSeen: map[string]sighting{}}
	if env.Once {
		b.timeout = onceTimeout
	}
	return b
}

// untilSettled returns how much longer a file must stay as it is.
func (b *backlog) untilSettled(name string, st stamp) time.Duration {
	now, since := time.Now(), time.Unix(0, st.Changed)
	if seen, ok := b.firstSeen[name]; ok && seen.stamp == st {
		since = seen.at
	} else if st.Changed == 0 || since.After(now) {
		since = now
		b.firstSeen[name] = sighting{stamp: st, at: now}
	}
	left := b.settle - now.Sub(since)
	if left <= 0 {
		delete(b.firstSeen, name)
	}
	return left
}

func (b *backlog) note(name, dir string) *delay {
	d := b.byName[name]
	if d == nil {
		d = &delay{since: time.Now()}
		b.byName[name] = d
	}
	d.dir, d.met = dir, true
	return d
}

// postpone has a busy file looked at again after a while. A single run does that itself.
// It reports whether the file has just become overdue; call report or excuse if so.
func (b *backlog) postpone(name string, after time.Duration) (overdue bool) {
	if !b.env.Once {
		b.schedule.fileAfter(name, after)
	}
	d := b.note(name, path.Dir(name))
	return d.reason == "" && time.Since(d.since) >= b.settle+b.timeout
}

// report gives the reason why a postponed file is overdue.
func (b *backlog) report(name, reason string) { b.byName[name].reason = reason }

// excuse starts a postponed file's time afresh.
func (b *backlog) excuse(name string) { b.byName[name].since = time.Now() }

func (b *backlog) isOverdue(name string) bool { return b.byName[name].reason != "" }

// expect makes a postponed file stay in the backlog only if this scan meets it once more.
func (b *backlog) expect(name string) { b.byName[name].met = false }

func (b *backlog) remove(name string) { delete(b.byName, name) }

// refuse reports a name at once, for as long as scans of dir meet it.
func (b *backlog) refuse(name, dir, reason string) { b.note(name, dir).reason = reason }

// unreadable reports a file that cannot be read, and has it tried again.
func (b *backlog) unreadable(name string, err error) {
	if gone(err) {
		return
	}
	b.refuse(name, path.Dir(name), fmt.Sprintf(notReadable, err))
	b.schedule.fileAfter(name, rereadAfter)
}

// unlistable is [backlog.unreadable] for a folder.
func (b *backlog) unlistable(dir string, err error) {
	if gone(err) {
		return
	}
	b.refuse(dir, dir, fmt.Sprintf(notReadable, err))
	b.schedule.folderAfter(dir, rereadAfter)
}

// begin starts a scan.
func (b *backlog) begin() {
	for _, d := range b.byName {
		d.met = false
	}
}

// end forgets the names that the scan would have met and did not, and gives xflow
// the overdue ones if they have changed.
func (b *backlog) end(ctx context.Context, scanned func(name, dir string) bool) error {
	maps.DeleteFunc(b.byName, func(name string, d *delay) bool { return !d.met && scanned(name, d.dir) })
	maps.DeleteFunc(b.firstSeen, func(name string, _ sighting) bool { return b.byName[name] == nil })
	list := b.doubts()
	if b.told && slices.Equal(list, b.reported) {
		return nil
	}
	if err := b.env.Review(ctx, "unsent", list); err != nil {
		return err
	}
	b.reported, b.told = list, true
	return nil
}

func (b *backlog) doubts() []sdk.Doubt {
	var overdue []string
	for name := range b.byName {
		if b.isOverdue(name) {
			overdue = append(overdue, name)
		}
	}
	slices.Sort(overdue)
	var list []sdk.Doubt
	for _, name := range overdue[:min(len(overdue), mostReported)] {
		list = append(list, sdk.Doubt{File: name, Reason: b.byName[name].reason})
	}
	if more := len(overdue) - len(list); more > 0 {
		list[len(list)-1].Reason += fmt.Sprintf(" (%d more files are not sent either)", more)
	}
	return list
}
