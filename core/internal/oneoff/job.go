package oneoff

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// The files of a job's folder, beside the state folder.
const (
	pipelineFile = "copy.hcl"
	recordFile   = "job.json"
	lockFile     = "lock"
)

// recordVersion is the format of recordFile.
const recordVersion = 1

// lockPatience lets a process that has just been killed finish a write to the disk, and so lose its lock.
const lockPatience = 5 * time.Second

// A phase is how far a job has come. Each is stored before anything acts on it.
type phase string

const (
	// none is the phase of a folder that has no job.
	none    phase = ""
	copying phase = "copying"
	// delivered: all of the source has been read, and something is set aside or in doubt.
	delivered phase = "delivered"
	// done and discarded: all that is left is to remove what xflow keeps. The target may have
	// lost its positions already, so to run the pipeline again could double rows.
	done      phase = "done"
	discarded phase = "discarded"
)

// A record is what is stored of a job.
type record struct {
	Version int   `json:"version"`
	Phase   phase `json:"phase"`
	// Pipeline is a name that no other copy has, on any machine.
	Pipeline string    `json:"pipeline"`
	Begun    time.Time `json:"begun"`
	// Source and Shape change with the source's files and with the request.
	Source string `json:"source"`
	Shape  string `json:"shape"`
	// Sent names the tables of a source database.
	Sent []string `json:"sent,omitempty"`
	// Filled names the target's files, or its tables with rows, as last seen. Surveyed is set if nothing has run since.
	Filled   []string `json:"filled,omitempty"`
	Surveyed bool     `json:"surveyed,omitempty"`
}

// A Host does to a job's folder what the commands of those names do to any other.
type Host interface {
	// CountAside returns how many items are set aside.
	CountAside(dir string) (int, error)
	// Retry marks them all, for the next run.
	Retry(dir string) error
	Detach(ctx context.Context, dir, pipeline string) error
}

// A Job is the locked folder of one copy. Other commands take that folder as their FILES.
type Job struct {
	plan   *Plan
	host   Host
	dir    string
	lock   *flock.Flock
	record record
}

// DefaultParent returns the folder in which this user's jobs are kept.
func DefaultParent() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usageError("%w; give --state, a folder for the copy's state", err)
	}
	return filepath.Join(home, ".local", "state"), nil
}

// Open locks a plan's folder within parent. Its name is one of xflow's own, so no extract sends it.
func Open(ctx context.Context, p *Plan, parent string, host Host) (*Job, error) {
	dir, err := filepath.Abs(filepath.Join(parent, ownPrefix+"-copy-"+p.key()))
	if err != nil {
		return nil, err
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make a folder for the copy's state, which --state can put elsewhere: %w", err)
	}
	j := &Job{plan: p, host: host, dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	free, err := j.lock.TryLockContext(ctx, 20*time.Millisecond)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	// One that was ending may have removed the file that is now locked.
	if _, err := os.Stat(j.lock.Path()); !free || err != nil {
		return nil, errors.Join(errors.New("another process is making this very copy"), j.lock.Close())
	}
	err = disk.ReadJSON(filepath.Join(dir, recordFile), &j.record)
	if err == nil && j.record.Version > recordVersion {
		err = fmt.Errorf("%s was begun by a later xflow, which must finish it", dir)
	}
	if err != nil {
		return nil, errors.Join(err, j.lock.Close())
	}
	return j, nil
}

// Dir returns the folder.
func (j *Job) Dir() string { return j.dir }

// Begun returns when the copy began.
func (j *Job) Begun() time.Time { return j.record.Begun }

// A Start says what a run of the job's pipeline would do.
type Start int

// The starts.
const (
	Afresh Start = iota
	// Resuming goes on with a copy that was stopped.
	Resuming
	// Retrying has only what is set aside or in doubt to try again.
	Retrying
	// Finished needs no run, but only [Job.Finish].
	Finished
)

// Prepare writes the pipeline. It goes on with an earlier copy where that gives the right target, and
// otherwise begins again. With restart it always does.
func (j *Job) Prepare(ctx context.Context, r reading.Reader, restart bool) (Start, error) {
	shape, err := j.plan.shapeStamp()
	if err != nil {
		return 0, err
	}
	sameSource, sameShape := j.record.Source == j.plan.listing.stamp, j.record.Shape == shape
	switch phase := j.record.Phase; {
	case restart || phase == none || phase == discarded:
	case phase == done && sameSource && sameShape:
		return Finished, nil
	case phase == copying && sameSource && sameShape:
		return Resuming, j.goOn(ctx, r)
	case phase == delivered && sameSource && sameShape:
		if err := j.goOn(ctx, r); err != nil {
			return 0, err
		}
		return Retrying, j.host.Retry(j.dir)
	case phase != done:
		if err := j.checkRestart(); err != nil {
			return 0, err
		}
	}
	g := &guard{Plan: j.plan, reader: r}
	if err := g.check(ctx); err != nil {
		return 0, err
	}
	return Afresh, j.begin(ctx, shape, g.sent)
}

// goOn readies an earlier copy for another run.
func (j *Job) goOn(ctx context.Context, r reading.Reader) error {
	g := j.guard(r)
	// The flag may be new, and must not reach into the source.
	if g.Existing == "replace" && g.source.isFolder() && !g.target.isDatabase() {
		if err := g.checkFiles(ctx); err != nil {
			return err
		}
	}
	if err := j.checkFilled(ctx, g); err != nil {
		return err
	}
	if err := j.writePipeline(); err != nil {
		return err
	}
	j.record.Surveyed = false
	return j.enter(j.record.Phase)
}

// checkRestart refuses to begin again unasked where that would lose items, or where no guard keeps it from doubling data.
func (j *Job) checkRestart() error {
	const changed = "the source or the settings have changed since this copy was begun"
	items, err := j.host.CountAside(j.dir)
	switch {
	case err != nil:
		return err
	case items > 0:
		return usageError("%s, and it has items set aside in %s; give --restart to drop them and copy everything again", changed, j.dir)
	case j.record.Phase == delivered || j.plan.Append || j.plan.Existing == "keep":
		return usageError("%s, and part of it may have arrived; give --restart to copy everything again", changed)
	}
	return nil
}

// begin takes the place of any earlier copy. It keeps that one's name, so that a folder's load removes its partial files.
func (j *Job) begin(ctx context.Context, shape string, sent []sdk.Table) error {
	name := j.record.Pipeline
	if j.record.Phase == none {
		name = "copy-" + strings.ToLower(rand.Text()[:12])
	} else if err := j.end(ctx, discarded); err != nil {
		return err
	}
	if err := j.clear(); err != nil {
		return err
	}
	j.record = record{Version: recordVersion, Pipeline: name, Begun: time.Now(), Source: j.plan.listing.stamp, Shape: shape}
	for _, t := range sent {
		j.record.Sent = append(j.record.Sent, t.Name)
	}
	if err := j.writePipeline(); err != nil {
		return err
	}
	return j.enter(copying)
}

// Keep notes that the run has read all of the source, and has left something set aside or in doubt.
func (j *Job) Keep() error { return j.enter(delivered) }

// Finish removes what xflow keeps of a copy that has succeeded, at the target and here.
func (j *Job) Finish(ctx context.Context) error { return j.remove(ctx, done) }

// Discard does the same for a copy that is given up, and reports whether there was one.
func (j *Job) Discard(ctx context.Context) (bool, error) {
	if j.record.Phase == none {
		return false, nil
	}
	return true, j.remove(ctx, discarded)
}

func (j *Job) remove(ctx context.Context, last phase) error {
	if err := j.end(ctx, last); err != nil {
		return err
	}
	if err := j.clear(); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(j.dir, recordFile)); err != nil {
		return err
	}
	j.record = record{}
	return disk.SyncDir(j.dir)
}

// end removes xflow's tables from the target. It is safe to repeat.
func (j *Job) end(ctx context.Context, last phase) error {
	if err := j.enter(last); err != nil || !j.plan.target.isDatabase() {
		return err
	}
	if _, err := os.Stat(filepath.Join(j.dir, pipelineFile)); errors.Is(err, fs.ErrNotExist) {
		// It is removed only after those tables.
		return nil
	}
	if err := j.host.Detach(ctx, j.dir, j.record.Pipeline); err != nil {
		return fmt.Errorf("remove xflow's own tables from the target: %w", err)
	}
	return nil
}

// clear removes all but the record and the lock.
func (j *Job) clear() error {
	entries, err := os.ReadDir(j.dir)
	for _, e := range entries {
		if e.Name() != recordFile && e.Name() != lockFile {
			err = errors.Join(err, os.RemoveAll(filepath.Join(j.dir, e.Name())))
		}
	}
	return err
}

// Close unlocks the folder, and removes it unless it holds a copy.
func (j *Job) Close() error {
	if j.record.Phase != none {
		return j.lock.Close()
	}
	return errors.Join(os.RemoveAll(j.dir), j.lock.Close())
}

func (j *Job) enter(next phase) error {
	j.record.Phase = next
	return disk.ReplaceJSON(filepath.Join(j.dir, recordFile), j.record)
}

func (j *Job) writePipeline() error {
	return disk.Replace(filepath.Join(j.dir, pipelineFile), []byte(j.plan.ownHCL(j.record.Pipeline)))
}

func (p *Plan) shapeStamp() (string, error) {
	text, err := json.Marshal(p.Shape)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:]), err
}
