package catchup

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/sdk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDoubtsAreWaitedForOnlyIfTheyEndByThemselves(t *testing.T) {
	s, err := store.Open(t.TempDir())
	check(t, err)
	defer s.Close()
	extract := &config.Block{Kind: sdk.KindExtract, Name: "db", At: []string{"a"}}
	p := &config.Pipeline{Name: "p", ID: "p", Extracts: []*config.Block{extract}}
	own := doubt.NewKeeper(s, nil, "a", p, extract)
	check(t, own.Report("", []sdk.Doubt{{Table: "lapsed"}, {Table: "healed", Heal: true}}))
	check(t, own.Report(sdk.TopicPending+" indexes", []sdk.Doubt{{Table: "indexed"}}))
	check(t, own.Report(doubt.RecipientTopic+"b", []sdk.Doubt{{Table: "echoed"}}))
	check(t, doubt.NewKeeper(s, nil, "a", &config.Pipeline{ID: "other"}, extract).Report("", []sdk.Doubt{{Table: "unrelated"}}))

	tables := func(texts []string) string {
		var names []string
		for _, text := range texts {
			names = append(names, strings.Split(text, `"`)[1])
		}
		return strings.Join(names, " ")
	}
	for healing, want := range map[bool][2]string{true: {"healed indexed", "lapsed"}, false: {"indexed", "lapsed healed"}} {
		got, err := Records{Node: "a", Pipeline: p, Store: s, Healing: func() bool { return healing }}.Status()
		check(t, err)
		if tables(got.Pending) != want[0] || tables(got.Concerns) != want[1] {
			t.Errorf("with healing %v: got %+v", healing, got)
		}
	}
}

func TestReceiptsStandForAnAnswerOnlyIfTheyLeaveNothingOpen(t *testing.T) {
	var clean, aside, doubted, passing send.StreamState
	aside.Aside = 1
	doubted.Doubts = 1
	passing.Passing = true
	right := func(s Status) bool { return s.finished() && len(s.Concerns) == 0 }
	recent := &follower{owed: true}
	for i, state := range []send.StreamState{aside, doubted, passing} {
		if right(recent.unanswered(state)) || right(byReceipts(state)) {
			t.Errorf("case %d counts as applied", i)
		}
	}
	if !right(recent.unanswered(clean)) || !right(byReceipts(clean)) {
		t.Error("a clean receipt does not count")
	}
	neighbour := &follower{owed: true, stream: Stream{Neighbour: true}}
	if right(new(follower).unanswered(clean)) || right(neighbour.unanswered(clean)) {
		t.Error("a receipt counts that is old, or whose signer is sure to answer")
	}
}

func TestHoldIsBorneForAWhileAndAPauseNotAtAll(t *testing.T) {
	for hold, fails := range map[monitor.Hold]bool{
		{Reason: "it is down", Since: time.Now()}:                     false,
		{Reason: "it is down", Since: time.Now().Add(-2 * time.Hour)}: true,
		{Reason: pausing.ErrPaused.Error(), Since: time.Now()}:        true,
	} {
		var s Status
		s.noteHold(hold, time.Hour)
		if s.finished() || (s.Held != "") != fails {
			t.Errorf("%v gives %+v", hold, s)
		}
	}
}

func TestOnlyTablesThatACopyWouldMendAreCopiedAgain(t *testing.T) {
	keyless := verify.Result{Source: verify.Tally{Rows: 2}, Target: verify.Tally{Rows: 1}}
	stale, left := judgeCopies([]verify.TableReport{
		{Table: "equal"},
		{Table: "different", Result: verify.Result{Differing: 1}},
		{Table: "changing", Result: verify.Result{Changing: 1}},
		{Table: "keyless", Skipped: verify.NoKey, Result: keyless},
	})
	if !slices.Equal(stale, []string{"different", "changing"}) || len(left.Concerns) != 1 || !strings.Contains(left.Concerns[0], "keyless") {
		t.Errorf("got %q and %+v", stale, left)
	}
}

func TestFrozenQuestionAndAnswerKeepTheirForm(t *testing.T) {
	file, err := os.ReadFile("../../../testdata/v2/cutover/status.json")
	check(t, err)
	var exchange struct {
		Question question `json:"question"`
		Answer   answer   `json:"answer"`
	}
	check(t, json.Unmarshal(file, &exchange))
	written, err := json.Marshal(exchange)
	check(t, err)
	var frozen bytes.Buffer
	check(t, json.Compact(&frozen, file))
	if !bytes.Equal(written, frozen.Bytes()) {
		t.Errorf("it is now written as %s", written)
	}
}

func TestPendingWorkIsNotCountedForReceipts(t *testing.T) {
	s, err := store.Open(t.TempDir())
	check(t, err)
	defer s.Close()
	load := &config.Block{Kind: sdk.KindLoad, Name: "db", At: []string{"a"}}
	p := &config.Pipeline{Name: "p", ID: "p", Loads: []*config.Block{load}}
	own := doubt.NewKeeper(s, nil, "a", p, load)
	check(t, own.Report(sdk.TopicPending+" schema", []sdk.Doubt{{Table: "copying"}}))
	check(t, own.Report("schema", []sdk.Doubt{{Table: "orphaned"}}))
	counts, err := s.DoubtCounts()
	check(t, err)
	if got := counts[doubt.Doubter(p, load)]; got != 1 {
		t.Errorf("a receipt counts %d doubts, want 1", got)
	}
}
