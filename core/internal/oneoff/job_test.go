package oneoff

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/reading"
)

// A target is a host whose Detach can fail, as if the process were killed there.
type target struct {
	away     bool
	detached []string
}

func (*target) CountAside(string) (int, error) { return 0, nil }

func (*target) Retry(string) error { return nil }

func (h *target) Detach(_ context.Context, _, pipeline string) error {
	if h.away {
		return errors.New("away")
	}
	h.detached = append(h.detached, pipeline)
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, r Request, parent string, host Host) *Job {
	t.Helper()
	p, err := New(r)
	check(t, err)
	j, err := Open(t.Context(), p, parent, host)
	check(t, err)
	return j
}

func prepare(t *testing.T, j *Job, want Start) {
	t.Helper()
	if start, err := j.Prepare(t.Context(), reading.Reader{}, false); start != want || err != nil {
		t.Fatalf("start %d, want %d: %v", start, want, err)
	}
}

func TestCopyThatIsStoppedWhileItCleansUpIsNotRunAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("a.csv", []byte("a\n1\n"), 0o600))
	r := Request{Source: "a.csv", Target: "sqlite:a.db", Append: true}
	host := &target{away: true}

	j := open(t, r, "state", host)
	prepare(t, j, Afresh)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Open(brief, j.plan, "state", host); err == nil {
		t.Error("the job was opened twice")
	}
	if j.Finish(t.Context()) == nil {
		t.Fatal("it finished without its target")
	}
	check(t, j.Close())

	host.away = false
	j = open(t, r, "state", host)
	prepare(t, j, Finished)
	check(t, j.Finish(t.Context()))
	check(t, j.Close())
	if left, _ := os.ReadDir("state"); len(left) > 0 || len(host.detached) != 1 {
		t.Errorf("left %v, and detached %v", left, host.detached)
	}
}

func TestStoredJobStillOpens(t *testing.T) {
	frozen, err := os.ReadFile("../../../testdata/v2/copy/job.json")
	check(t, err)
	r := Request{Source: "postgres://ann:secret@old/shop", Target: "mysql://ann@new/shop", Tables: []string{"t"}, Shape: Shape{Key: []string{"id"}}}
	parent := t.TempDir()
	dir := filepath.Join(parent, ".xflow-copy-6ac12bae49bd")
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, recordFile), frozen, 0o600))
	j := open(t, r, parent, &target{})
	if shape, _ := j.plan.shapeStamp(); j.Dir() != dir || j.record.Shape != shape {
		t.Fatalf("the job is %s, with the shape %s", j.Dir(), shape)
	}
	prepare(t, j, Finished)
	check(t, j.Close())

	check(t, os.WriteFile(filepath.Join(dir, recordFile), []byte(`{"version":2}`), 0o600))
	if _, err := Open(t.Context(), j.plan, parent, &target{}); err == nil || !strings.Contains(err.Error(), "a later xflow") {
		t.Errorf("a later version: %v", err)
	}
}

func TestPasswordIsInNoPipelineOrError(t *testing.T) {
	t.Chdir(t.TempDir())
	for address, sound := range map[string]bool{
		"postgres://u:hunter2@h/d": true, "mariadb://u:hunter2@h:1/d": true, "postgresql://h/d?password=hunter2": true,
		"postgres://h/d?sslPassword=hunter2&user=u": true, "postgres://u:a@hunter2@h/d": true, "postgres://h/d?pass%77ord=hunter2": true,
		"mysql://h/d?pwd=hunter2": true, "mysql://h/d?Passwd=hunter2": true, "postgres://h/d?pass=hunter2": true, "host=h passwd=hunter2": false,

		"postgres://u:12/hunter2@h/d": false, "postgres://u:12?hunter2@h/d": false, "mysql://u:12#hunter2@h/d": false, "postgres://u:hunter2%@h/d": false,
		"postgres:/u:hunter2@h/d": false, "postgres:u:hunter2@h/d": false, "postgress://u:hunter2@h/d": false, "host=h password=hunter2": false,
		"u:hunter2@tcp(h)/d": false, "env:postgres://u:hunter2@h/d": false, "postgres://h/d?a=1;password=hunter2": false,
	} {
		for _, r := range []Request{{Source: address, Target: "out/"}, {Source: "mysql://h/other", Target: address}} {
			p, err := New(r)
			var said string
			if err != nil {
				said = err.Error()
			} else {
				said = p.HCL() + p.ownHCL("copy")
			}
			if strings.Contains(said, "hunter2") || (err == nil) != sound {
				t.Errorf("%s gives %s", address, said)
			}
		}
	}
}
