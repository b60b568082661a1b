package folder

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A countingStore counts the entries that it is asked about.
type countingStore struct {
	*store
	work *atomic.Int64
}

func (s countingStore) List(ctx context.Context, dir string) ([]files.Entry, error) {
	entries, err := s.store.List(ctx, dir)
	s.work.Add(int64(len(entries)))
	return entries, err
}

func (s countingStore) Stat(ctx context.Context, name string) (files.Info, error) {
	s.work.Add(1)
	return s.store.Stat(ctx, name)
}

// A watched is a running source whose rescan never comes.
type watched struct {
	*testing.T
	dir    string
	host   *sdktest.Host
	source *files.Source
	// work counts the entries and the records that the source has gone through.
	work atomic.Int64
	// sent holds the content that was last sent under each name, and tokens are those owed to Finish.
	sent   map[string]string
	tokens [][]byte
	marks  int
}

func watch(t *testing.T, dir string, settings files.SourceSettings) *watched {
	w := &watched{T: t, dir: dir, host: sdktest.NewHost(t), sent: map[string]string{}}
	w.host.Env.Node = t.Name()
	w.host.Env.Block = settings.After
	state := w.host.Env.State
	w.host.Env.State = func(ctx context.Context, prefix string) iter.Seq2[sdk.Entry, error] {
		return func(yield func(sdk.Entry, error) bool) {
			for e, err := range state(ctx, prefix) {
				w.work.Add(1)
				if !yield(e, err) {
					return
				}
			}
		}
	}
	settings.Rescan = time.Hour
	var err error
	w.source, err = files.NewSource(&w.host.Env, settings, countingStore{&store{dir: dir}, &w.work})
	w.check(err)
	t.Cleanup(func() { w.check(w.source.Close()) })
	return w
}

func (w *watched) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *watched) path(name string) string { return filepath.Join(w.dir, name) }

func (w *watched) write(name, content string) {
	w.check(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.check(os.WriteFile(w.path(name), []byte(content), 0o644))
}

// fill makes files by linking, which is quick.
func (w *watched) fill(dir string, count int) {
	w.write(dir+"/kept0", "kept")
	for i := 1; i < count; i++ {
		w.check(os.Link(w.path(dir+"/kept0"), w.path(fmt.Sprint(dir, "/kept", i))))
	}
}

// read stores the checkpoints only afterwards, since they may lag.
func (w *watched) read(source *files.Source) (checkpoints []sdk.Checkpoint) {
	w.check(source.Read(w.Context(), func(b *sdk.Batch, c sdk.Checkpoint) error {
		for _, p := range b.Parts {
			if !p.Last || len(p.Data) == 0 {
				continue
			}
			if w.sent[p.File.Name] == string(p.Data) {
				w.Errorf("%s is sent again as it was", p.File.Name)
			}
			w.sent[p.File.Name] = string(p.Data)
		}
		checkpoints = append(checkpoints, c)
		return nil
	}))
	for _, c := range checkpoints {
		w.host.Store(c)
		if c.Finish != nil {
			w.tokens = append(w.tokens, c.Finish)
		}
	}
	return checkpoints
}

func (w *watched) await(name, content string) {
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	for w.sent[name] != content {
		if w.source.Wait(ctx) != nil {
			w.Fatalf("%s is not sent", name)
		}
		w.read(w.source)
	}
}

// catchUp returns once all earlier changes have been seen to. Events come in order, and
// what had not settled at the first mark has by the second.
func (w *watched) catchUp() {
	for range 2 {
		w.marks++
		name := fmt.Sprintf("mark%d.csv", w.marks)
		w.write(name+".ok", "")
		w.write(name, "mark")
		w.await(name, "mark")
	}
}

// expectNothingLeft has a source that lists every folder look for what was missed.
func (w *watched) expectNothingLeft() {
	w.Helper()
	env := w.host.Env
	env.Once = true
	env.Block = "listing"
	listing, err := files.NewSource(&env, files.SourceSettings{After: "keep", Rescan: time.Hour}, &store{dir: w.dir})
	w.check(err)
	defer listing.Close()
	for _, c := range w.read(listing) {
		delete(c.State, "swept-1")
		if len(c.State) > 0 {
			w.Fatalf("a listing changes the records of %q", slices.Sorted(maps.Keys(c.State)))
		}
	}
}

const keptFiles = 1000

func TestChangeCostsNoPassOverTheKeptFiles(t *testing.T) {
	for name, change := range map[string]func(w *watched){
		"new":     func(w *watched) { w.write("new", "1") },
		"changed": func(w *watched) { w.write("own", "2") },
		"deleted": func(w *watched) { w.check(os.Remove(w.path("own"))) },
		"renamed": func(w *watched) { w.check(os.Rename(w.path("own"), w.path("other"))) },
		"touched": func(w *watched) { w.check(os.Chtimes(w.path("own"), time.Time{}, time.Unix(1e9, 0))) },
		"folder":  func(w *watched) { w.write("sub/deep/new", "1") },
		"a burst": func(w *watched) {
			for i := range 20 {
				w.write(fmt.Sprint("new", i), "1")
			}
		},
		"unsettled": func(w *watched) {
			for i := range 5 {
				w.write("own", fmt.Sprint("busy", i))
				w.check(w.source.Wait(w.Context()))
				w.write("own", fmt.Sprint("busier", i))
				w.read(w.source)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := watch(t, t.TempDir(), files.SourceSettings{After: "keep"})
			w.fill(".", keptFiles)
			w.write("own", "1")
			w.catchUp()
			w.work.Store(0)
			change(w)
			w.catchUp()
			if work := w.work.Load(); work > keptFiles/2 {
				t.Errorf("it went through %d entries and records", work)
			}
			w.expectNothingLeft()
		})
	}
}

func TestMarkerCostsNoPassOverTheOtherFiles(t *testing.T) {
	w := watch(t, t.TempDir(), files.SourceSettings{After: "keep", Ready: ".ok"})
	w.fill(".", keptFiles)
	w.catchUp()
	w.work.Store(0)
	w.write("kept7.ok", "")
	w.await("kept7", "kept")
	if work := w.work.Load(); work > keptFiles/2 {
		t.Errorf("it went through %d entries and records", work)
	}
}

func TestNewFilesCostNoPassOverThoseThatHaveGone(t *testing.T) {
	w := watch(t, t.TempDir(), files.SourceSettings{After: "keep"})
	w.fill("sub", 3*keptFiles)
	w.catchUp()
	w.check(os.Rename(w.path("sub"), filepath.Join(t.TempDir(), "away")))
	w.catchUp()
	w.work.Store(0)
	staged := &watched{T: t, dir: t.TempDir()}
	staged.fill("sub", 20)
	w.check(os.Rename(staged.path("sub"), w.path("sub")))
	w.catchUp()
	if work := w.work.Load(); work > 2*keptFiles {
		t.Errorf("it went through %d entries and records", work)
	}
}

func TestRemovalByAnotherExtractCostsNoPassOverTheKeptFiles(t *testing.T) {
	keeper := watch(t, t.TempDir(), files.SourceSettings{After: "keep"})
	remover := watch(t, keeper.dir, files.SourceSettings{After: "delete", Pattern: "*.tmp", WaitFor: []string{"test/keep"}})
	keeper.fill(".", keptFiles)
	keeper.write("a.tmp", "1")
	keeper.catchUp()
	remover.await("a.tmp", "1")
	keeper.work.Store(0)
	keeper.check(remover.source.Finish(t.Context(), remover.tokens[0]))
	clear(keeper.sent)
	keeper.write("a.tmp", "1")
	keeper.await("a.tmp", "1")
	keeper.catchUp()
	if work := keeper.work.Load(); work > keptFiles/2 {
		t.Errorf("it went through %d entries and records", work)
	}
}

// The names are few, so that files, folders and links take each other's places.
func TestLookupsMissNothingThatAListingFinds(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			w := watch(t, t.TempDir(), files.SourceSettings{After: "keep"})
			w.fill(".", 200)
			w.fill("-a", 200)
			w.catchUp()
			pick := func() string {
				names := []string{"-a", "-a/b", "-a/c", "-a/b/c", "b", "B", "b/c", "c", "c.d"}
				return w.path(names[random.IntN(len(names))])
			}
			for step := range 120 {
				// Many of these fail, which changes nothing.
				switch random.IntN(9) {
				case 0, 1, 2:
					_ = os.WriteFile(pick(), fmt.Append(nil, step), 0o644)
				case 3:
					_ = os.Mkdir(pick(), 0o755)
				case 4:
					_ = os.Remove(pick())
				case 5, 6:
					_ = os.Rename(pick(), pick())
				case 7:
					_ = os.Symlink("/nowhere/at/all", pick())
				case 8:
					w.read(w.source)
				}
				if step%12 == 11 {
					w.catchUp()
					w.expectNothingLeft()
				}
			}
		})
	}
}

func TestFindLeavesOtherSpellingsToAListing(t *testing.T) {
	w := &watched{T: t, dir: t.TempDir()}
	s := &store{dir: w.dir}
	for name, other := range map[string]string{"1.csv": "1.Csv", "éA": "éa", "1É": "1é"} {
		w.write(name, "")
		if e, err := s.Find(t.Context(), ".", name); err != nil || e.Name != name {
			t.Errorf("%s alone: %v, %v", name, e, err)
		}
		w.write(other, "")
		if _, err := s.Find(t.Context(), ".", name); err == nil || gone(err) {
			t.Errorf("%s beside %s: %v", name, other, err)
		}
	}
}
