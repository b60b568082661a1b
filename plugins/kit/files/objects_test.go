package files_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// objects is a store in memory, with flat keys and no rename, times or permissions.
type objects struct {
	byKey  map[string]object
	writes int
	// before, if not nil, is called at the start of an operation, which fails with its error.
	before func(op, key string) error
}

type object struct{ content, tag string }

func (o *objects) set(key, content string) {
	o.writes++
	o.byKey[key] = object{content, fmt.Sprint(o.writes)}
}

// String lists the keys and their contents.
func (o *objects) String() string {
	var all []string
	for key, object := range o.byKey {
		all = append(all, key+"="+object.content)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (o *objects) begin(op, key string) error {
	if o.before == nil {
		return nil
	}
	return o.before(op, key)
}

func (*objects) Location(name string) string { return "memory:/" + name }

func (o *objects) List(_ context.Context, dir string) (entries []files.Entry, err error) {
	for key := range o.byKey {
		rest, ok := strings.CutPrefix(key, strings.TrimPrefix(dir+"/", "./"))
		name, _, isFolder := strings.Cut(rest, "/")
		e := files.Entry{Name: name}
		if isFolder {
			e.Type = fs.ModeDir
		}
		if ok && !slices.Contains(entries, e) {
			entries = append(entries, e)
		}
	}
	return entries, o.begin("list", dir)
}

func (o *objects) Stat(_ context.Context, name string) (files.Info, error) {
	if err := o.begin("stat", name); err != nil {
		return files.Info{}, err
	}
	object, ok := o.byKey[name]
	if !ok {
		return files.Info{}, fs.ErrNotExist
	}
	return files.Info{Size: int64(len(object.content)), Tag: object.tag}, nil
}

type openObject struct {
	*strings.Reader
	stat func() (files.Info, error)
}

func (f openObject) Stat() (files.Info, error) { return f.stat() }

func (openObject) Close() error { return nil }

func (o *objects) Open(ctx context.Context, name string) (files.File, error) {
	return openObject{strings.NewReader(o.byKey[name].content), func() (files.Info, error) { return o.Stat(ctx, name) }}, o.begin("open", name)
}

func (o *objects) Put(_ context.Context, name string, content *io.SectionReader, _ files.Info) error {
	if err := o.begin("put", name); err != nil {
		return err
	}
	data, err := io.ReadAll(content)
	o.set(name, string(data))
	return err
}

func (o *objects) Remove(_ context.Context, name, tag string) error {
	if err := o.begin("remove", name); err != nil {
		return err
	}
	if tag != "" && o.byKey[name].tag != tag {
		return files.ErrChanged
	}
	delete(o.byKey, name)
	return nil
}

func (o *objects) Archive(ctx context.Context, from, name, tag string) error {
	if _, taken := o.byKey["old/"+name]; taken {
		return fs.ErrExist
	}
	o.set("old/"+name, o.byKey[from].content)
	return o.Remove(ctx, from, tag)
}

func (*objects) IsArchive(dir string) bool { return dir == "old" }

func extractOf(store files.Store) sdk.Service {
	return sdk.NewSource(sdk.Info{Code: "objects"}, func(_ context.Context, env *sdk.Env, s files.SourceSettings) (sdk.Source, error) {
		return files.NewSource(env, s, store)
	})
}

func newObjectStation(t *testing.T, after string) (*station, *objects) {
	s, o := newStation(t, after), &objects{byKey: map[string]object{}}
	s.extract = extractOf(o)
	delete(s.settings, "path")
	return s, o
}

func (s *station) has(o *objects, want string) {
	s.Helper()
	if got := o.String(); got != want {
		s.Fatalf("the store has %q, want %q", got, want)
	}
}

func TestTagTellsVersionsApart(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	o.set("d/a", "1")
	o.set("d/large", large)
	o.set("empty", "")
	s.sends("d/a d/large empty")
	o.set("d/a", "2")
	o.set("d/large", large)
	s.sends("d/a")
	s.sends("")
}

func TestObjectThatChangesWhileReadIsSentOnce(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	o.set("a", "1")
	o.before = func(op, _ string) error {
		if op == "open" {
			o.before = nil
			o.set("a", "2")
		}
		return nil
	}
	var sent string
	s.check(s.open().Read(t.Context(), func(b *sdk.Batch, _ sdk.Checkpoint) error {
		for _, p := range b.Parts {
			sent += string(p.Data)
		}
		return nil
	}))
	if sent != "2" {
		t.Errorf("sent %q", sent)
	}
}

func TestKeysThatAreNoPathsAreReported(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	for _, key := range []string{"a", "a/b", "c//d", "c/../e", "z"} {
		o.set(key, "1")
	}
	s.sends("a z")
	s.sends("")
	var reported []string
	for _, d := range s.host.Doubts() {
		reported = append(reported, d.File)
	}
	if want := []string{"a/", "c/", "c/.."}; !slices.Equal(reported, want) {
		t.Errorf("reported %q, want %q", reported, want)
	}
}

func TestOnlyTheVersionSentIsRemovedWithoutRename(t *testing.T) {
	s, o := newObjectStation(t, "delete")
	for _, key := range []string{"early", "late", "same"} {
		o.set(key, "1")
	}
	s.sends("early late same")
	o.set("early", "2")
	o.before = func(op, key string) error {
		if op == "remove" && key == "late" {
			o.set("late", "2")
		}
		return nil
	}
	s.finish()
	s.has(o, "early=2 late=2")
	o.set("same", "1")
	s.sends("early late same")
}

func TestArchiveWithoutRenameReplacesNothing(t *testing.T) {
	s, o := newObjectStation(t, "archive")
	s.settings["ready"] = ".ok"
	for _, content := range []string{"1", "2"} {
		o.set("a.csv", content)
		s.sends("")
		o.set("a.csv.ok", "")
		s.sends("a.csv")
		s.finish()
	}
	s.has(o, "old/a.csv=1 old/a~2.csv=2")
}

func TestCopyOfAStoreOutOfReachFails(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	o.set("a", "1")
	s.sends("a")
	o.before = func(string, string) error { return os.ErrDeadlineExceeded }
	err := s.open().Copy(t.Context(), nil, func(*sdk.Batch, []byte) error { return nil })
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestMissingAbilityIsRefused(t *testing.T) {
	host := sdktest.NewHost(t)
	readOnly := struct{ files.Store }{&objects{}}
	for _, after := range []string{"delete", "archive"} {
		if _, err := files.NewSource(&host.Env, files.SourceSettings{After: after}, readOnly); !errors.Is(err, sdk.ErrInvalid) {
			t.Errorf("after = %q: %v", after, err)
		}
	}
	if _, err := files.NewSink(&host.Env, files.SinkSettings{}, readOnly); !errors.Is(err, sdk.ErrInvalid) {
		t.Errorf("a load: %v", err)
	}
}

func whole(name, content string) sdk.Part {
	return sdk.Part{File: sdk.File{ID: name + content, Name: name, Size: int64(len(content))}, Data: []byte(content), Last: true}
}

// put writes a batch with a sink that has just been opened.
func (s *station) put(o *objects, existing string, seq uint64, parts ...sdk.Part) error {
	sink, err := files.NewSink(&s.host.Env, files.SinkSettings{Existing: existing}, o)
	s.check(err)
	return sink.Write(s.Context(), sdk.Mark{Stream: "s", Epoch: 1, Seq: seq}, &sdk.Batch{Parts: parts})
}

func failOn(op, key string, err error) func(string, string) error {
	return func(gotOp, gotKey string) error {
		if gotOp == op && gotKey == key {
			return err
		}
		return nil
	}
}

func TestObjectIsPutWholeAndOnce(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	f := sdk.File{ID: "1", Name: "d/a", Size: 4}
	s.check(s.put(o, "replace", 1, sdk.Part{File: f, Data: []byte("ab")}))
	s.has(o, "")

	rest := []sdk.Part{{File: f, Offset: 2, Data: []byte("cd"), Last: true}, whole("b", "2")}
	o.before = failOn("put", "b", os.ErrDeadlineExceeded)
	if err := s.put(o, "replace", 2, rest...); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	s.has(o, "d/a=abcd")
	// An application takes the first file before the batch comes again.
	delete(o.byKey, "d/a")
	o.before = nil
	s.check(s.put(o, "replace", 2, rest...))
	s.has(o, "b=2")
}

func TestKeepReplacesNoObject(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	o.set("a.csv", "1")
	s.check(s.put(o, "keep", 1, whole("a.csv", "1")))
	s.has(o, "a.csv=1")
	o.before = failOn("stat", "a.csv", os.ErrDeadlineExceeded)
	if err := s.put(o, "keep", 2, whole("a.csv", "2")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	o.before = nil
	s.check(s.put(o, "keep", 2, whole("a.csv", "2")))
	s.has(o, "a.csv=1 a~2.csv=2")
}

func TestRefusedKeyHoldsOnlyItself(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	o.before = failOn("put", "a", files.ErrRefused)
	s.check(s.put(o, "replace", 1, whole("a", "1"), whole("b", "2")))
	s.has(o, "b=2")
	if doubts := s.host.Doubts(); len(doubts) != 1 || doubts[0].File != "a" {
		t.Errorf("doubts: %v", doubts)
	}
}

type withFolders struct{ *objects }

func (w withFolders) MakeFolder(_ context.Context, name string) error {
	w.set(name+"/", "")
	return nil
}

func TestEmptyFolderNeedsAFolderMaker(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	empty := sdk.Part{File: sdk.File{ID: "d", Name: "d", Mode: fs.ModeDir}, Last: true}
	s.check(s.put(o, "replace", 1, empty))
	s.has(o, "")
	sink, err := files.NewSink(&s.host.Env, files.SinkSettings{}, withFolders{o})
	s.check(err)
	s.check(sink.Write(t.Context(), sdk.Mark{Stream: "s", Epoch: 1, Seq: 2}, &sdk.Batch{Parts: []sdk.Part{empty}}))
	s.has(o, "d/=")
}

func TestFileChoosesOneNameAndEntersNoFolder(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	s.settings["file"] = "a[1]*"
	for _, key := range []string{"a[1]*", "a1", "a[1]x", "d/a[1]*"} {
		o.set(key, "1")
	}
	o.before = failOn("list", "d", os.ErrPermission)
	s.sends("a[1]*")
	if doubts := s.host.Doubts(); len(doubts) > 0 {
		t.Errorf("doubts: %v", doubts)
	}
}
