package doubt

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A bench is the node "a" of one pipeline.
type bench struct {
	*testing.T
	config        *config.Config
	store         *store.Store
	extract, load Keeper
	log           strings.Builder
}

func newBench(t *testing.T, senders, loaders []string) *bench {
	p := &config.Pipeline{
		Name: "shop", ID: "p",
		Extracts: []*config.Block{{Kind: sdk.KindExtract, Name: "db", At: senders}},
		Loads:    []*config.Block{{Kind: sdk.KindLoad, Name: "db", At: loaders}},
	}
	s, err := store.Open(t.TempDir())
	b := &bench{T: t, config: &config.Config{Pipelines: []*config.Pipeline{p}}, store: s}
	b.check(err)
	t.Cleanup(func() { b.check(s.Close()) })
	log := slog.New(slog.NewTextHandler(&b.log, nil))
	b.extract = NewKeeper(s, log, "a", p, p.Extracts[0])
	b.load = NewKeeper(s, log, "a", p, p.Loads[0])
	return b
}

func oneWay(t *testing.T) *bench { return newBench(t, []string{"a"}, []string{"b", "c"}) }

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) standing() []Standing {
	stored, err := b.store.Doubts()
	b.check(err)
	return List(b.config, "a", stored)
}

func (b *bench) past() []store.Doubt {
	list, err := b.extract.Healing().Past()
	b.check(err)
	return list
}

func TestOnlyASourcesDoubtAboutThePastAsksForHealing(t *testing.T) {
	b := newBench(t, []string{"a"}, []string{"a"})
	b.check(b.extract.Report("", []sdk.Doubt{{Table: "asked", Heal: true}, {Table: "plain"}}))
	b.check(b.extract.Report("keys", []sdk.Doubt{{Table: "reviewed", Heal: true}}))
	b.check(b.load.Report("", []sdk.Doubt{{Table: "loaded", Heal: true}}))
	list := b.standing()
	for _, d := range list {
		if d.Heal != (d.Table == "asked") || d.Ongoing != (d.Table == "reviewed") {
			t.Errorf("got %+v", d)
		}
	}
	if len(list) != 4 {
		t.Errorf("%d doubts stand", len(list))
	}
}

func TestRepeatedAskIsLoggedOnceAndOutlivesAnEarlierComparison(t *testing.T) {
	b := oneWay(t)
	ask, peers := []sdk.Doubt{{Table: "t", Reason: "missed", Heal: true}}, []string{"b", "c"}
	b.check(b.extract.Report("", ask))
	for _, provedFirst := range []bool{false, true} {
		before := b.past()
		if provedFirst {
			b.check(b.extract.Prove(before, "b", peers))
		}
		b.check(b.extract.Report("", ask))
		b.check(b.extract.Prove(before, "c", peers))
		if now := b.past(); len(now) != 1 || now[0].ProvedAt("b") || now[0].ProvedAt("c") {
			t.Fatalf("got %+v", now)
		}
	}
	for _, peer := range peers {
		b.check(b.extract.Prove(b.past(), peer, peers))
	}
	if log := b.log.String(); len(b.standing()) > 0 || strings.Count(log, `msg="in doubt"`) != 1 || strings.Count(log, "a doubt has ended") != 1 {
		t.Errorf("%v stand, after:\n%s", b.standing(), log)
	}
}

func TestAskThatWasGivenUpSaysWhyUntilItIsRaisedAgain(t *testing.T) {
	b := oneWay(t)
	ask := []sdk.Doubt{{Table: "t", Reason: "missed", Heal: true}}
	b.check(b.extract.Report("", ask))
	if got := b.standing()[0].String(); got != `table "t" of shop is in doubt at a: missed (xflow heals it by itself)` {
		t.Error(got)
	}
	b.check(b.extract.Healing().Fail(b.past()[0], "b", "it has no key", true))
	if got := b.standing()[0].Explain(); got != "missed (not healed at b: it has no key)" {
		t.Error(got)
	}
	for _, want := range []int{1, 0} {
		givenUp, err := b.extract.Healing().GivenUp("b")
		if err != nil || len(givenUp) != want {
			t.Errorf("%v are given up: %v", givenUp, err)
		}
		b.check(b.extract.Report("", ask))
	}
}

func TestAskOutlastsLaterDoubtsOfItsTable(t *testing.T) {
	b := oneWay(t)
	b.check(b.extract.Report("", []sdk.Doubt{{Table: "t", Reason: "missed", Heal: true}}))
	for n := range 10 {
		b.check(b.extract.Report("", []sdk.Doubt{{Table: "t", Reason: fmt.Sprint(n)}}))
	}
	if list := b.standing(); !list[0].Heal || len(list) > 5 {
		t.Errorf("got %+v", list)
	}
}

func TestNodeThatIsBehindMayNotRepairItsPeers(t *testing.T) {
	both := []string{"a", "b"}
	for advice, b := range map[string]*bench{"--repair --node b --to a": newBench(t, both, both), "save those that you need": oneWay(t)} {
		b.check(b.extract.Report("", []sdk.Doubt{{Table: "t", Reason: "restored", Behind: true}}))
		if reason := b.standing()[0].Reason; !strings.Contains(reason, advice) {
			t.Errorf("the reason is %q", reason)
		}
		if refused := b.extract.CheckRepair("t") != nil; refused != b.config.Pipelines[0].TwoWay() {
			t.Errorf("%s: refused is %t", advice, refused)
		}
		b.check(b.extract.CheckRepair("other"))
		b.check(b.extract.Disprove(store.Proof{Table: "t", Peer: "b", Began: time.Now().Add(time.Hour)}, []string{"b"}))
		b.check(b.extract.CheckRepair("t"))
	}
}

func TestListLeavesOutWhatNothingWouldEnd(t *testing.T) {
	b := oneWay(t)
	b.check(b.extract.Report("", []sdk.Doubt{{Table: "past"}}))
	b.check(b.extract.Report("keys", []sdk.Doubt{{Table: "present"}}))
	b.config.Pipelines[0].Extracts[0].At = []string{"elsewhere"}
	if got := Summary(b.standing()); got != `table "past" in doubt; see xflow doubts` {
		t.Error(got)
	}
	b.config.Pipelines = nil
	if list := b.standing(); len(list) > 0 {
		t.Errorf("got %+v", list)
	}
}

func TestLongListsAreCutShort(t *testing.T) {
	b := oneWay(t)
	var list []sdk.Doubt
	for n := range mostLogged + 3 {
		list = append(list, sdk.Doubt{File: fmt.Sprint(n)})
	}
	b.check(b.extract.Report("files", list))
	if log := b.log.String(); strings.Count(log, `msg="in doubt"`) != mostLogged || !strings.Contains(log, "doubts=3") {
		t.Error(log)
	}
	if got := Summary(b.standing()); !strings.Contains(got, `file "4" and 18 more in doubt`) {
		t.Error(got)
	}
}
