package folder

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A station is a folder and the state of the sink that writes it.
type station struct {
	*testing.T
	host *sdktest.Host
	dir  string
}

func newStation(t *testing.T) *station {
	t.Parallel()
	return &station{T: t, host: sdktest.NewHost(t), dir: t.TempDir()}
}

func (s *station) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *station) path(name string) string { return filepath.Join(s.dir, name) }

func (s *station) write(name, content string) {
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.check(os.WriteFile(s.path(name), []byte(content), 0o644))
}

func (s *station) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

func whole(name, content string) sdk.Part {
	return sdk.Part{File: sdk.File{ID: name + content, Name: name, Size: int64(len(content))}, Data: []byte(content), Last: true}
}

// deliver writes a batch with a sink that has just been opened.
func (s *station) deliver(stream string, seq uint64, parts ...sdk.Part) {
	s.Helper()
	sink, err := sdktest.Open[sdk.Sink](s.host, Load(), sdktest.Settings{"path": s.path("out")})
	s.check(err)
	s.check(sink.Write(s.Context(), sdk.Mark{Stream: stream, Epoch: 1, Seq: seq}, &sdk.Batch{Parts: parts}))
}

func (s *station) holds(name, want string) {
	s.Helper()
	if got, err := os.ReadFile(s.path(name)); string(got) != want {
		s.Errorf("%s holds %q, want %q: %v", name, got, want, err)
	}
}

func TestObstacleSetsAsideOnlyItsFile(t *testing.T) {
	folder := sdk.Part{File: sdk.File{ID: "d", Name: "x", Mode: fs.ModeDir}, Last: true}
	for name, c := range map[string][2]sdk.Part{
		"file, then folder":       {whole("x", "1"), whole("x/y/z", "2")},
		"file, then empty folder": {whole("x", "1"), folder},
		"folder, then file":       {whole("x/y", "1"), whole("x", "2")},
		"empty folder, then file": {folder, whole("x", "2")},
	} {
		for _, batches := range []string{"one batch", "two batches"} {
			t.Run(name+" in "+batches, func(t *testing.T) {
				s := newStation(t)
				parts := []sdk.Part{c[0], c[1], whole("zz", "3")}
				if batches == "two batches" {
					s.deliver("s", 1, parts[0])
					parts = parts[1:]
				}
				s.deliver("s", 2, parts...)
				s.holds("out/zz", "3")
				// The batch comes again after a crash, when the obstacle has gone.
				s.check(os.RemoveAll(s.path("out/x")))
				s.host.Aside = nil
				s.deliver("s", 2, parts...)
				if len(s.host.Aside) != 1 || s.host.Aside[0].Parts[0].File != c[1].File {
					t.Fatalf("set aside: %v", s.host.Aside)
				}
				s.deliver("s/retry", 1, s.host.Aside[0].Parts...)
				if !s.exists("out/" + c[1].File.Name) {
					t.Error("the retry did not land")
				}
			})
		}
	}
}

func TestRetryDoesNotReplaceALaterVersion(t *testing.T) {
	s := newStation(t)
	s.write("out/x", "in the way")
	s.deliver("s", 1, whole("x/a", "old"))
	s.check(os.Remove(s.path("out/x")))
	s.deliver("s", 2, whole("x/a", "new"))
	s.deliver("s/retry", 1, s.host.Aside[0].Parts...)
	s.holds("out/x/a", "new")
}

func TestLargeFileWithAnObstacleIsKeptAndReported(t *testing.T) {
	s := newStation(t)
	s.write("out/x", "in the way")
	f := sdk.File{ID: "1", Name: "x/a", Size: 4}
	s.deliver("s", 1, sdk.Part{File: f, Data: []byte("ab")})
	s.deliver("s", 2, sdk.Part{File: f, Offset: 2, Data: []byte("cd"), Last: true}, whole("zz", "3"))
	s.holds("out/zz", "3")
	s.holds("out/x", "in the way")
	kept, _ := filepath.Glob(s.path("out/.xflow-unplaced/*"))
	doubts := s.host.Doubts()
	if len(kept) != 1 || len(doubts) != 1 || doubts[0].File != "x/a" || !strings.Contains(doubts[0].Reason, kept[0]) {
		t.Fatalf("kept %v, with doubts %v", kept, doubts)
	}
	s.holds(strings.TrimPrefix(kept[0], s.dir), "abcd")
}

func TestNameTooLongForOnePathLands(t *testing.T) {
	s := newStation(t)
	name := strings.Repeat(strings.Repeat("d", 254)+"/", 16) + "a"
	s.deliver("s", 1, whole(name, "1"))
	root, err := os.OpenRoot(s.path("out"))
	s.check(err)
	defer root.Close()
	if got, err := root.ReadFile(name); string(got) != "1" {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestNameReplacesAFilesOwnButKeepsRetriedRowsApart(t *testing.T) {
	s := newStation(t)
	sink, err := sdktest.Open[sdk.Sink](s.host, Load(), sdktest.Settings{"path": s.path("out"), "name": "day/report.csv"})
	s.check(err)
	parts := []sdk.Part{whole("in/a.csv", "rows"), whole("in/a~retry-0badf00d.csv", "retried")}
	s.check(sink.Write(s.Context(), sdk.Mark{Stream: "s", Epoch: 1, Seq: 1}, &sdk.Batch{Parts: parts}))
	s.holds("out/day/report.csv", "rows")
	s.holds("out/day/report~retry-0badf00d.csv", "retried")

	for _, name := range []string{"../a", "/a", "a//b", ".xflow-a"} {
		if _, err := sdktest.Open[sdk.Sink](s.host, Load(), sdktest.Settings{"path": s.path("out"), "name": name}); err == nil {
			t.Errorf("name = %q is accepted", name)
		}
	}
}
