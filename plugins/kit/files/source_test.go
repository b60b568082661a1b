package files_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/plugins/folder"
	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A station is a folder and the state of the source that reads it. Each call opens the source afresh, as a single run does.
type station struct {
	*testing.T
	host     *sdktest.Host
	dir      string
	extract  sdk.Service
	settings sdktest.Settings
	// tokens are the finish tokens that are owed.
	tokens [][]byte
}

func newStation(t *testing.T, after string) *station {
	t.Parallel()
	s := &station{T: t, host: sdktest.NewHost(t), dir: t.TempDir(), extract: folder.Extract()}
	s.host.Env.Once, s.host.Env.Batch.Bytes = true, 1<<10
	s.settings = sdktest.Settings{"path": s.path("in"), "after": after, "settle": 0, "rescan": time.Hour}
	s.check(os.Mkdir(s.path("in"), 0o755))
	return s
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

func (s *station) move(from, to string) { s.check(os.Rename(s.path(from), s.path(to))) }

func (s *station) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

func (s *station) open() *files.Source {
	src, err := sdktest.Open[*files.Source](s.host, s.extract, s.settings)
	s.check(err)
	return src
}

func completed(b *sdk.Batch) (names []string) {
	for _, p := range b.Parts {
		if p.Last {
			names = append(names, p.File.Name)
		}
	}
	return names
}

// readWith returns the names that a Read sends whole. It stores the checkpoints only afterwards, since they may lag.
func (s *station) readWith(src *files.Source) string {
	s.Helper()
	var names []string
	var checkpoints []sdk.Checkpoint
	s.check(src.Read(s.Context(), func(b *sdk.Batch, c sdk.Checkpoint) error {
		names, checkpoints = append(names, completed(b)...), append(checkpoints, c)
		return nil
	}))
	for _, c := range checkpoints {
		s.host.Store(c)
		if c.Finish != nil {
			s.tokens = append(s.tokens, c.Finish)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (s *station) sends(want string) {
	s.Helper()
	if got := s.readWith(s.open()); got != want {
		s.Fatalf("sent %q, want %q", got, want)
	}
}

// finish gives each token twice, as a crash may.
func (s *station) finish() {
	for _, token := range slices.Concat(s.tokens, s.tokens) {
		s.check(s.open().Finish(s.Context(), token))
	}
	s.tokens = nil
}

var large = strings.Repeat("0123456789", 500)

// disguises change everything about in/sub/a but its content.
var disguises = map[string]func(*station){
	"chmod":     func(s *station) { s.check(os.Chmod(s.path("in/sub/a"), 0o600)) },
	"chown":     func(s *station) { s.check(os.Chown(s.path("in/sub/a"), os.Getuid(), os.Getgid())) },
	"touch":     func(s *station) { s.check(os.Chtimes(s.path("in/sub/a"), time.Time{}, time.Unix(1e9, 0))) },
	"link":      func(s *station) { s.check(os.Link(s.path("in/sub/a"), s.path("link"))) },
	"rewritten": func(s *station) { s.write("in/sub/a", large) },
	"new inode": func(s *station) {
		s.write("next", large)
		s.move("next", "in/sub/a")
	},
	"restored": func(s *station) {
		s.check(os.RemoveAll(s.path("in/sub")))
		s.sends("")
		s.write("in/sub/a", large)
	},
	"unmounted": func(s *station) {
		s.move("in", "share")
		s.check(os.Mkdir(s.path("in"), 0o755))
		s.sends("")
		s.check(os.Remove(s.path("in")))
		s.move("share", "in")
	},
	"unmounted at the receipt": func(s *station) {
		s.move("in/sub", "share")
		s.check(os.Mkdir(s.path("in/sub"), 0o755))
		s.sends("")
		s.finish()
		s.check(os.Remove(s.path("in/sub")))
		s.move("share", "in/sub")
	},
	"chmod before the receipt": func(s *station) {
		s.check(os.Chmod(s.path("in/sub/a"), 0o600))
		s.finish()
	},
}

func TestSameContentIsNotSentAgain(t *testing.T) {
	for name, disguise := range disguises {
		for _, after := range []string{"keep", "delete"} {
			t.Run(name+" "+after, func(t *testing.T) {
				s := newStation(t, after)
				s.write("in/sub/a", large)
				s.sends("sub/a")
				disguise(s)
				s.sends("")
				s.finish()
				if s.exists("in/sub/a") != (after == "keep") {
					t.Fatal("after was not heeded")
				}
				s.write("in/sub/a", large)
				s.sends(map[string]string{"delete": "sub/a"}[after])
			})
		}
	}
}

func TestChangeWithTheSameSizeAndTimeIsSent(t *testing.T) {
	s := newStation(t, "keep")
	for _, content := range []string{large + "a", large + "b", large + "a"} {
		s.write("in/a", content)
		s.check(os.Chtimes(s.path("in/a"), time.Time{}, time.Unix(1e9, 0)))
		s.sends("a")
	}
	s.check(os.Remove(s.path("in/a")))
	s.sends("")
	s.write("in/a", large+"b")
	s.sends("a")
	s.check(os.Remove(s.path("in/a")))
	s.sends("")
	s.write("in/a", large+"a")
	s.sends("a")
}

func TestFileMovedBackFromTheArchiveIsSent(t *testing.T) {
	s := newStation(t, "archive")
	s.write("in/a", "1")
	s.sends("a")
	s.finish()
	s.move("in-archive/a", "in/a")
	s.sends("a")
	s.finish()
	s.sends("")
	if len(s.host.State) > 0 {
		t.Errorf("the state still holds %q", s.host.State)
	}
}

func TestManyFilesComeBackAndOldOnesAreForgotten(t *testing.T) {
	s := newStation(t, "keep")
	const count = files.FewAbsent + 1
	for i := range count {
		s.write(fmt.Sprint("in/", i), "x")
	}
	s.readWith(s.open())
	for round := range 2 {
		s.move("in", "share")
		s.check(os.Mkdir(s.path("in"), 0o755))
		s.sends("")
		if round == 0 {
			s.check(os.Remove(s.path("in")))
			s.move("share", "in")
			s.sends("")
		}
	}
	for key, value := range s.host.State {
		_, r, err := files.ParseRecord(sdk.Entry{Key: key, Value: value})
		if key == files.SweptKey {
			delete(s.host.State, key)
			continue
		}
		s.check(err)
		r.Absent -= int64(files.AbsentFor)
		s.host.State[key], _ = json.Marshal(r)
	}
	if len(s.host.State) != count {
		t.Fatalf("%d records of %d files", len(s.host.State), count)
	}
	s.sends("")
	if len(s.host.State) != 1 {
		t.Errorf("the state still holds %q", s.host.State)
	}
}

func TestDigestOutlastsARestartWithinAFile(t *testing.T) {
	s := newStation(t, "keep")
	s.write("in/a", large)
	err := s.open().Read(t.Context(), func(_ *sdk.Batch, c sdk.Checkpoint) error {
		s.host.Store(c)
		return os.ErrClosed
	})
	if err == nil {
		t.Fatal("the read was not cut short")
	}
	s.sends("a")
	s.check(os.Chmod(s.path("in/a"), 0o600))
	s.sends("")
}

func TestRecordWithNoDigestGetsOne(t *testing.T) {
	s := newStation(t, "keep")
	s.write("in/a", large)
	id, err := s.open().IDOf(t.Context(), "a")
	s.check(err)
	s.host.State["1:.\x00a"] = fmt.Appendf(nil, `{"id":%q}`, id)
	s.sends("")
	s.check(os.Chmod(s.path("in/a"), 0o600))
	s.sends("")
}

func TestWhatACopyMissedIsSentWhenItIsBack(t *testing.T) {
	s := newStation(t, "keep")
	for _, name := range []string{"in/early/a", "in/late/b", "in/touched"} {
		s.write(name, name)
	}
	s.sends("early/a late/b touched")
	s.move("in/early", "early")
	s.sends("")
	s.move("in/late", "late")
	s.check(os.Chmod(s.path("in/touched"), 0o600))
	var copied []string
	s.check(s.open().Copy(t.Context(), nil, func(b *sdk.Batch, _ []byte) error {
		copied = append(copied, completed(b)...)
		return nil
	}))
	if !slices.Equal(copied, []string{"touched"}) {
		t.Fatalf("copied %q", copied)
	}
	s.move("early", "in/early")
	s.move("late", "in/late")
	s.sends("early/a late/b")
	s.sends("")
	s.sends("")
}

func TestFileThatNeverSettlesIsReported(t *testing.T) {
	for _, once := range []bool{true, false} {
		t.Run(fmt.Sprint("once=", once), func(t *testing.T) {
			s := newStation(t, "keep")
			s.write("in/touched", "same")
			s.sends("touched")
			s.write("in/touched", "same")
			s.write("in/log", "1")
			s.host.Env.Once, s.settings["settle"] = once, time.Hour
			src := s.open()
			src.SetTimeout(-time.Hour)
			sent := s.readWith(src)
			doubts := s.host.Doubts()
			if sent != "" || len(doubts) != 1 || doubts[0].File != "log" || !strings.Contains(doubts[0].Reason, "settle") {
				t.Fatalf("sent %q, with doubts %v", sent, doubts)
			}
			src.SetSettle(0)
			src.Rescan()
			if sent := s.readWith(src); sent != "log" || len(s.host.Doubts()) > 0 {
				t.Errorf("sent %q, with doubts %v", sent, s.host.Doubts())
			}
		})
	}
}

func TestWhatCannotBeReadHoldsOnlyItself(t *testing.T) {
	s := newStation(t, "keep")
	s.write("in/z", "z")
	// Not even root can read a path that is too long.
	root, err := os.OpenRoot(s.path("in"))
	s.check(err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("d", 250)+"/", 17)
	s.check(cmp.Or(root.MkdirAll(deep, 0o755), root.WriteFile(deep+"a", nil, 0o644)))
	s.sends("z")
	if doubts := s.host.Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0].Reason, "until it can be read") {
		t.Fatalf("doubts: %v", doubts)
	}
	s.check(root.RemoveAll(deep[:250]))
	s.sends("")
	if doubts := s.host.Doubts(); len(doubts) > 0 {
		t.Errorf("doubts: %v", doubts)
	}
}
