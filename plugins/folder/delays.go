package folder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// mostReported bounds the files that are reported by name.
const mostReported = 100

// delays holds the files and folders that cannot be sent yet, and reports those that are overdue.
type delays struct {
	byName map[string]*delay
	// reported is the last list that xflow was given, if told is set.
	reported []sdk.Doubt
	told     bool
}

type delay struct {
	// dir is the folder whose scan would meet it again, and read the Read that last did.
	dir   string
	read  int
	since time.Time
	// reason is empty until it is overdue.
	reason string
}

// note records that a Read has met a name that it cannot send.
func (ds *delays) note(name, dir string, read int) *delay {
	d := ds.byName[name]
	if d == nil {
		d = &delay{since: time.Now()}
		ds.byName[name] = d
	}
	d.dir, d.read = dir, read
	return d
}

// review forgets the names that a Read would have met and did not, and reports the rest if they have changed.
func (ds *delays) review(ctx context.Context, env *sdk.Env, read int, scanned func(dir string) bool) error {
	maps.DeleteFunc(ds.byName, func(_ string, d *delay) bool { return d.read != read && scanned(d.dir) })
	var overdue []string
	for name, d := range ds.byName {
		if d.reason != "" {
			overdue = append(overdue, name)
		}
	}
	slices.Sort(overdue)
	var list []sdk.Doubt
	for _, name := range overdue[:min(len(overdue), mostReported)] {
		list = append(list, sdk.Doubt{File: name, Reason: ds.byName[name].reason})
	}
	if more := len(overdue) - len(list); more > 0 {
		list[len(list)-1].Reason += fmt.Sprintf(" (%d more files are not sent either)", more)
	}
	if ds.told && slices.Equal(list, ds.reported) {
		return nil
	}
	if err := env.Review(ctx, "unsent", list); err != nil {
		return err
	}
	ds.reported, ds.told = list, true
	return nil
}
