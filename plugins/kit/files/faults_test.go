package files_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMarkerThatCannotBeLookedUpIsReported(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	s.settings["ready"] = ".ok"
	for _, key := range []string{"a", "a.ok", "b", "b.ok", "c"} {
		o.set(key, "1")
	}
	o.before = failOn("stat", "a.ok", os.ErrDeadlineExceeded)
	s.sends("b")
	if doubts := s.host.Doubts(); len(doubts) != 1 || doubts[0].File != "a" {
		t.Errorf("doubts: %v", doubts)
	}
	o.before = nil
	s.sends("a")
}

func TestFileStaysForAnotherExtractThatMayReachItsFolder(t *testing.T) {
	for name, obscure := range map[string]func(*objects){
		"Stat fails":             func(o *objects) { o.before = failOn("stat", "d", os.ErrDeadlineExceeded) },
		"an object has its name": func(o *objects) { o.set("d", "") },
	} {
		t.Run(name, func(t *testing.T) {
			s, o := newObjectStation(t, "delete")
			s.settings["pattern"], s.settings["wait_for"] = "*.csv", []string{"other/objects"}
			other := &station{T: t, host: sdktest.NewHost(t), extract: s.extract, settings: sdktest.Settings{"pattern": "*.csv", "settle": 0}}
			s.host.Env.Node, other.host.Env.Node = t.Name(), t.Name()
			other.host.Env.Pipeline, other.host.Env.Block = "other", "objects"
			other.host.Env.Once = true
			other.sends("")

			o.set("d/a.csv", "1")
			s.sends("d/a.csv")
			obscure(o)
			s.check(s.open().Finish(t.Context(), s.tokens[0]))
			other.sends("d/a.csv")
			s.finish()
			if _, stays := o.byKey["d/a.csv"]; stays {
				t.Error("the file stays although both have sent it")
			}
		})
	}
}

// withRename is a store that is a [files.Renamer].
type withRename struct{ *objects }

var _ files.Renamer = withRename{}

func (w withRename) Rename(_ context.Context, from, to string) error {
	w.byKey[to] = w.byKey[from]
	delete(w.byKey, from)
	return nil
}

func (withRename) SyncFolder(context.Context, string) error { return nil }

func TestMarkerDoesNotOutliveItsFile(t *testing.T) {
	s, o := newObjectStation(t, "delete")
	s.extract = extractOf(withRename{o})
	s.settings["ready"] = ".ok"
	o.set("a", "1")
	o.set("a.ok", "")
	s.sends("a")
	o.before = func(op, key string) error {
		if _, there := o.byKey["a"]; op == "stat" && key == "a" && !there {
			return os.ErrDeadlineExceeded
		}
		return nil
	}
	if err := s.open().Finish(t.Context(), s.tokens[0]); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	o.before = nil
	s.finish()
	s.has(o, "")
}
