package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A sender is a folder with one stream.
type sender struct {
	*Store
	stream *OutStream
}

func newSender(t *testing.T) *sender {
	s := &sender{Store: must(Open(t.TempDir())), stream: &OutStream{Recipient: "r"}}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (s *sender) send(event string, b Batch) {
	ok(s.WriteBody(event, []byte(event)))
	b.Packets = []Addressed{{&Packet{Event: event}, []*OutStream{s.stream}}}
	ok(s.Outbox("p/x").Commit([]Batch{b}, []*OutStream{s.stream}))
}

func (s *sender) spool(name string) string {
	ok(os.WriteFile(s.SpoolPath(name), nil, 0o600))
	return name
}

// restart closes the folder, does something to it, and opens it again.
func (s *sender) restart(meanwhile func()) {
	ok(s.Close())
	meanwhile()
	s.Store = must(Open(s.dir))
	s.stream = &must(s.Outbox("p/x").Streams())[0]
}

// backUpIndex returns what puts state.db, and nothing else, back as it is now.
func (s *sender) backUpIndex() (restore func()) {
	path := filepath.Join(s.dir, "state.db")
	var index []byte
	s.restart(func() { index = must(os.ReadFile(path)) })
	return func() { ok(os.WriteFile(path, index, 0o600)) }
}

func names(dir string) (list []string) {
	files, _ := os.ReadDir(dir)
	for _, f := range files {
		list = append(list, f.Name())
	}
	return list
}

func TestWhatACrashLeavesIsSweptQuietly(t *testing.T) {
	s := newSender(t)
	s.send("signed", Batch{Ack: []byte("1")})
	s.stream.Signed = 1
	ok(s.Outbox("p/x").Free(s.stream))
	witness := filepath.Join(s.witnessDir(), names(s.witnessDir())[0])
	s.send("kept", Batch{Ack: []byte("2")})
	s.restart(func() {
		// The last rename of the witness and the removal of a body were lost, and two files were never committed.
		ok(os.Rename(filepath.Join(s.witnessDir(), names(s.witnessDir())[0]), witness))
		ok(s.WriteBody("signed", nil))
		ok(s.WriteBody("draft", nil))
		s.spool("aside-draft")
	})
	s.send("next", Batch{})
	s.restart(func() {})
	if len(s.Rollbacks()) > 0 || len(must(s.Doubts())) > 0 || s.stream.Copying {
		t.Errorf("rollbacks %v, doubts %v, stream %+v", s.Rollbacks(), must(s.Doubts()), s.stream)
	}
	left := slices.Concat(names(s.bodyPath("")), names(s.SpoolPath("")), names(s.ForgottenDir()))
	if !slices.Equal(left, []string{"kept", "next"}) || len(names(s.witnessDir())) != 1 {
		t.Errorf("the folder has %v, and the witnesses %v", left, names(s.witnessDir()))
	}
}

func TestWhatTheIndexHasForgottenIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		lost   func(*sender) Batch
		kept   []string
		doubts int
	}{
		"changes that the source has let go": {func(*sender) Batch { return Batch{Ack: []byte("a")} }, []string{"lost"}, 1},
		"a hub's packet":                     {func(*sender) Batch { return Batch{Advance: &Advance{}} }, []string{"lost"}, 1},
		"a file that the source still has": {func(s *sender) Batch {
			return Batch{Finish: []byte("f"), Spool: &SpoolChanges{Keep: []string{s.spool("file-1")}}}
		}, []string{"file-1", "lost"}, 0},
		"a file that was set aside": {func(s *sender) Batch {
			return Batch{Aside: &AsideChanges{Place: Place{Task: "p/x"}, Added: []*Aside{{Body: s.spool("aside-1"), Batch: []byte("b")}}}}
		}, []string{"aside-1", "lost"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSender(t)
			s.send("known", Batch{Ack: []byte("0")})
			restore := s.backUpIndex()
			s.send("lost", c.lost(s))
			s.restart(restore)
			if r := s.Rollbacks(); len(r) != 1 || r[0].Task != "p/x" || r[0].Commits != 1 || !s.stream.Copying || s.stream.Last != 1 {
				t.Errorf("rollbacks %+v, stream %+v", r, s.stream)
			}
			s.restart(func() {})
			if len(s.Rollbacks()) > 0 || len(must(s.Doubts())) != c.doubts || !slices.Equal(names(s.ForgottenDir()), c.kept) {
				t.Errorf("at the next start: rollbacks %v, doubts %v, kept %v", s.Rollbacks(), must(s.Doubts()), names(s.ForgottenDir()))
			}
		})
	}
}

func TestBackupCopiedOverTheFolderIsNoticed(t *testing.T) {
	s := newSender(t)
	s.send("known", Batch{})
	restore, witness := s.backUpIndex(), filepath.Join(s.witnessDir(), names(s.witnessDir())[0])
	s.send("lost", Batch{})
	s.restart(func() {
		restore()
		ok(os.WriteFile(witness, []byte("p/x"), 0o600))
	})
	if len(s.Rollbacks()) != 1 || !slices.Equal(names(s.ForgottenDir()), []string{"lost"}) {
		t.Errorf("rollbacks %v, kept %v", s.Rollbacks(), names(s.ForgottenDir()))
	}
}

func TestIndexThatNamesFilesWhichAreGoneHoldsNothing(t *testing.T) {
	s := newSender(t)
	parsing := &SpoolChanges{Keep: []string{s.spool("batch-1")}, Place: []byte("{}")}
	s.send("signed", Batch{Spool: parsing, State: []*wire.StateEntry{{Key: []byte("half a file")}}})
	restore := s.backUpIndex()
	s.send("lost", Batch{Spool: &SpoolChanges{Drop: parsing.Keep}})
	s.stream.Signed = 1
	ok(s.Outbox("p/x").Free(s.stream))
	s.restart(restore)
	o := s.Outbox("p/x")
	state := must(o.State(t.Context(), nil, nil)).Entries
	if s.stream.Last != 0 || must(s.Work())[0].Packets != 0 || must(o.Parsing()) != nil || len(state) > 0 {
		t.Errorf("stream %+v, work %+v, parsing %s, state %v", s.stream, must(s.Work()), must(o.Parsing()), state)
	}
}

func TestResyncGetsPastABodyThatIsGone(t *testing.T) {
	s := newSender(t)
	s.send("gone", Batch{})
	s.send("kept", Batch{})
	s.RemoveBody("gone")
	must(s.Outbox("p/x").Resync("r"))
	if first := must(s.Outbox("p/x").Entry("r", 1)); first.Event != "kept" || len(must(s.Doubts())) != 1 {
		t.Errorf("the first packet is %s, and the doubts are %v", first.Event, must(s.Doubts()))
	}
}

func TestFrozenWitnessIsRead(t *testing.T) {
	dir := t.TempDir()
	ok(os.CopyFS(filepath.Join(dir, "commits"), os.DirFS("../../../testdata/v2/commits")))
	s := must(Open(dir))
	defer s.Close()
	if r := s.Rollbacks(); len(r) != 1 || r[0].Task != "shop/postgres" || r[0].Commits != 12 || !r[0].sole {
		t.Errorf("rollbacks %+v", r)
	}
}
