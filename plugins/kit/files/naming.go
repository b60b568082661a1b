package files

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// A namer decides the names of the files that one batch ends.
type namer struct {
	env      *sdk.Env
	stage    Stage
	refusals *refusals
	origin   string
	// replaces is set if a file takes the place of a different one under its name.
	replaces bool
	// byContent is set for a store that may not keep the sender's time and permissions.
	byContent bool
	// taken holds the names given so far.
	taken map[string]bool
}

// plan returns the steps of the batch's journal.
func (n namer) plan(ctx context.Context, files []*arrival) ([]step, error) {
	var steps []step
	for _, a := range files {
		switch last := a.last(); {
		case a.staged == "":
		case last.Abort:
			steps = append(steps, step{Staged: a.staged})
		case last.File.Mode.IsDir():
			steps = append(steps, step{Name: []byte(last.File.Name)})
		case last.Last:
			name, err := n.choose(ctx, a)
			if err != nil {
				return nil, err
			}
			if err := n.refusals.land(n.origin, last.File); err != nil {
				return nil, err
			}
			n.taken[name] = true
			steps = append(steps, step{Staged: a.staged, Name: []byte(name)})
		}
	}
	return steps, nil
}

// choose returns the name for a file, or "" if the same file is already there.
func (n namer) choose(ctx context.Context, a *arrival) (string, error) {
	wanted := a.last().File.Name
	if len(n.env.Origins) > 1 {
		var err error
		if wanted, err = n.claim(ctx, wanted); err != nil {
			return "", err
		}
	}
	for i := 1; ; i++ {
		name := numbered(wanted, i)
		info, exists, err := n.lookup(ctx, name)
		if err != nil && !n.replaces {
			return "", err
		}
		if exists && !n.taken[name] && n.isSame(ctx, a, name, info) {
			return "", nil
		}
		if n.replaces || (!exists && !n.taken[name]) {
			return name, nil
		}
	}
}

// lookup fails if it cannot tell whether a name is free, since a guess could replace a file.
func (n namer) lookup(ctx context.Context, name string) (info Info, exists bool, err error) {
	info, err = n.stage.Stat(ctx, name)
	if gone(err) || errors.Is(err, ErrRefused) {
		return info, false, nil
	}
	return info, err == nil, err
}

// isSame reports whether the file under a name is the one that has arrived. One that cannot be read is not.
func (n namer) isSame(ctx context.Context, a *arrival, name string, info Info) bool {
	want := a.last().File
	if !info.Mode.IsRegular() || info.Size != want.Size {
		return false
	}
	if !n.byContent && (info.Mode != want.Mode || !info.ModTime.Equal(want.ModTime)) {
		return false
	}
	there, err := n.stage.Open(ctx, name)
	if err != nil {
		return false
	}
	defer there.Close()
	staged, err := n.stage.Root().Open(a.staged)
	if err != nil {
		return false
	}
	defer staged.Close()
	theirs, errThere := hashOf(ctx, there, want.Size)
	ours, errStaged := hashOf(ctx, staged, want.Size)
	return errThere == nil && errStaged == nil && bytes.Equal(theirs, ours)
}

// claim keeps one node's file from replacing another's. Where a name holds a
// file from elsewhere, the newcomer is a~origin.csv. A marker in the data
// folder says whose each name is.
func (n namer) claim(ctx context.Context, name string) (string, error) {
	hash := shortHash(name)
	marker := filepath.Join(n.env.DataDir, "owners-1", hash[:2], hash)
	owner, err := os.ReadFile(marker)
	if err != nil && !gone(err) {
		return "", err
	}
	if string(owner) == n.origin {
		return name, nil
	}
	// A marker lost in a power cut makes the name nobody's, which replaces nothing.
	_, exists, err := n.lookup(ctx, name)
	if err != nil {
		return "", err
	}
	if exists {
		other := tagged(name, n.origin)
		n.env.Log.Warn("a file from elsewhere has this name", "file", name, "origin", n.origin, "kept_as", other)
		return other, nil
	}
	if err := os.MkdirAll(filepath.Dir(marker), 0o700); err != nil {
		return "", err
	}
	if len(owner) > 0 {
		return name, disk.Replace(marker, []byte(n.origin))
	}
	return name, os.WriteFile(marker, []byte(n.origin), 0o600)
}
