package blocks

import (
	"path/filepath"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

func TestEveryBlockButAWireStageHasAFolderOfItsOwn(t *testing.T) {
	s, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	block := func(kind sdk.Kind) *config.Block { return &config.Block{Kind: kind, Name: "b"} }
	stage, filter := block(sdk.KindCompress), block(sdk.KindTransform)
	p := &config.Pipeline{ID: "p", Wire: []*config.Block{stage}, Routes: map[string]*config.Block{"b": filter}}
	set := NewSet(Options{Plan: &config.Plan{Node: &config.Node{Name: "a"}}, Pipeline: p, Store: s})
	for b, want := range map[*config.Block]string{
		block(sdk.KindExtract):   "data/p/extract/b",
		block(sdk.KindParse):     "data/p/parse/b",
		block(sdk.KindTransform): "data/p/transform/b",
		block(sdk.KindFormat):    "data/p/format/b",
		block(sdk.KindLoad):      "data/p/load/b",
		filter:                   "data/p/route/b",
	} {
		if got := set.spec(b).DataDir; got != filepath.Join(s.Dir(), want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := set.spec(stage).DataDir; got != "" {
		t.Errorf("a wire stage has %s", got)
	}
}
