package status

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	key = Key{Task: "p/folder", From: "station", To: "bureau"}
)

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

func files() (*config.Config, *route.Table) {
	c := &config.Config{
		Nodes: []*config.Node{{Name: "north"}, {Name: "south"}, {Name: "station", Hub: "north"}, {Name: "bureau", Hub: "south"}},
		Pipelines: []*config.Pipeline{{
			Name: "p", ID: "p", Flows: map[string]*config.Flow{"station": {}},
			Extracts: []*config.Block{{Name: "folder", At: []string{"station"}}}, Loads: []*config.Block{{Kind: sdk.KindLoad, Name: "folder", At: []string{"bureau"}}},
		}},
	}
	return c, route.New(c)
}

func running(node string, role Role, e End, changes ...func(*Sight)) Sight {
	e.Key, e.Role = key, role
	s := Sight{Running: true, Live: Live{Node: node, Ends: []End{e}}}
	for _, change := range changes {
		change(&s)
	}
	return s
}

func sender(e End, changes ...func(*Sight)) Sight { return running("station", Sender, e, changes...) }

func report(opts Options, sights ...Sight) *Report {
	c, routes := files()
	return Build(c, routes, sights, opts, now)
}

func TestStates(t *testing.T) {
	busy, down := End{Active: ago(1)}, Trouble{Reason: "it is down", Since: ago(9)}
	link := func(hub string) func(*Sight) { return func(s *Sight) { s.Links = map[string]Trouble{hub: down} } }
	for name, c := range map[string]struct {
		sights []Sight
		state  State
		at     string
	}{
		"nothing to do":           {[]Sight{sender(End{Active: ago(60)})}, Idle, ""},
		"data has just moved":     {[]Sight{sender(busy)}, Flowing, ""},
		"a receipt is late":       {[]Sight{sender(End{Active: ago(0), Stuck: ago(4), Owed: ago(4)})}, Waiting, "bureau"},
		"the link is busy":        {[]Sight{sender(End{Stuck: ago(99), Backlog: Backlog{Packets: 1}})}, Waiting, "station"},
		"data waits beyond a hub": {[]Sight{sender(End{Stuck: ago(99), Passing: true})}, Waiting, "bureau"},
		"half a file":             {[]Sight{running("bureau", Recipient, End{Active: ago(60), Transfer: Transfer{Name: "a"}})}, Waiting, "station"},
		"no answer":               {[]Sight{sender(End{Active: ago(0), Stuck: ago(20), Owed: ago(20), Heard: ago(30)})}, Silent, "bureau"},
		"answers and no progress": {[]Sight{sender(End{Stuck: ago(20), Owed: ago(20), Heard: ago(2)})}, Stalled, "bureau"},
		"answers that have ended": {[]Sight{sender(End{Stuck: ago(900), Owed: ago(900), Heard: ago(800)})}, Silent, "bureau"},
		"a slow target":           {[]Sight{running("bureau", Recipient, End{Stuck: ago(20)})}, Stalled, "bureau"},
		"a held source":           {[]Sight{sender(End{Hold: down})}, Held, "station"},
		"a hold that was told":    {[]Sight{sender(End{Hold: down, Remote: true})}, Held, "bureau"},
		"a hold not yet told":     {[]Sight{sender(busy), running("bureau", Recipient, End{Hold: down})}, Held, "bureau"},
		"a hold overheard":        {[]Sight{running("north", Relay, End{Hold: down})}, Held, "bureau"},
		"a broker's alarm":        {[]Sight{sender(busy, func(s *Sight) { s.Fault = down })}, Offline, "station"},
		"a link on the way":       {[]Sight{sender(busy), running("north", Relay, busy, link("south"))}, Offline, "north"},
		"a link elsewhere":        {[]Sight{sender(busy), running("north", Relay, busy, link("east"))}, Flowing, ""},
		"killed while flowing":    {[]Sight{sender(busy, func(s *Sight) { s.Running = false })}, Stopped, "station"},
		"a stopped hub":           {[]Sight{sender(busy), {Live: Live{Node: "south"}}}, Stopped, "south"},
		"only a relay runs":       {[]Sight{sender(busy), {Live: Live{Node: "south"}}, running("south", Relay, busy)}, Flowing, ""},
		"a frozen process":        {[]Sight{sender(busy, func(s *Sight) { s.Frozen = true })}, Stalled, "station"},
		"a full disk":             {[]Sight{{Running: true, Mute: true, Live: Live{Node: "station"}}}, Stalled, "station"},
		"under earlier files":     {[]Sight{{Running: true, Live: Live{Node: "station"}}}, Stopped, "station"},
		"a retired recipient":     {[]Sight{sender(End{Retired: true}), {Live: Live{Node: "bureau"}}}, Retired, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := report(Options{}, c.sights...)
			if s := r.Stream(key); s.State != c.state || s.At != c.at {
				t.Errorf("it is %s at %q: %s", s.State, s.At, s.Reason)
			}
			if c.state.Faulty() && len(r.Problems) == 0 {
				t.Error("a check would pass")
			}
		})
	}
}

func TestLagAndLeftoversAreProblems(t *testing.T) {
	behind := sender(End{Oldest: ago(90), Stuck: ago(1)})
	if r := report(Options{}, behind); len(r.Problems) > 0 || r.Streams[0].Lag != 90 {
		t.Errorf("without a limit: %+v", r)
	}
	behind.Stored = []store.TaskStream{
		{Task: "old/folder", OutStream: store.OutStream{Recipient: "bureau", Sender: delivery.Sender{Last: 2}}},
		{Task: "done/folder", OutStream: store.OutStream{Recipient: "bureau"}},
	}
	got := report(Options{MaxLag: time.Minute}, behind).Problems
	if len(got) != 2 || !strings.Contains(got[0], "1m30s behind") || !strings.Contains(got[1], "xflow retire bureau --pipeline old") {
		t.Errorf("the problems are %q", got)
	}
}

func TestPendingWorkIsADoubtOnlyWhileItsNodeIsStopped(t *testing.T) {
	by := store.Doubter{Pipeline: "p", Block: "load/folder"}
	for _, runs := range []bool{true, false} {
		s := running("bureau", Recipient, End{})
		s.Running = runs
		s.Doubts = []store.Doubt{{Doubter: by, Topic: sdk.TopicPending + " schema", Reason: "indexes wait"}, {Doubter: by, Reason: "rows were missed"}}
		r := report(Options{}, s)
		if len(r.Doubts)+len(r.Pending) != 2 || (len(r.Pending) == 1) != runs {
			t.Errorf("with running = %v, the doubts are %v, and %v is pending", runs, r.Doubts, r.Pending)
		}
	}
}

func TestBarsFitAndShowHowFar(t *testing.T) {
	for want, sight := range map[string]Sight{
		"25% of 400 MB": running("bureau", Recipient, End{Transfer: Transfer{Name: strings.Repeat("数", 60), Size: 400e6, Done: 100e6}, ContentRate: 1e6}),
		"70,000 rows":   sender(End{Transfer: Transfer{Name: "orders", Rows: 70_000}}),
		"backlog":       sender(End{Backlog: Backlog{Packets: 9, Bytes: 90e6}, Rate: 1e6}),
	} {
		for _, columns := range []int{80, 160} {
			var out strings.Builder
			lines, _ := new(Bars).Lines(report(Options{}, sight), columns)
			if err := terminal.Open(&out).Print(lines...); err != nil || !strings.Contains(out.String(), want) || lines[0].Width() >= columns {
				t.Errorf("in %d columns, want %q: %s", columns, want, &out)
			}
		}
	}
}

type stillNode struct{ store *store.Store }

func (stillNode) Live() Live                            { return sender(End{Receipt: now}).Live }
func (n stillNode) Store() *store.Store                 { return n.store }
func (stillNode) Files() (*config.Config, *route.Table) { return files() }

func TestIdleNodeAnswersAndWritesNothing(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	own, err := store.Open(t.TempDir())
	check(err)
	defer own.Close()
	w := Watch([]Source{stillNode{own}}, Options{}, slog.New(slog.DiscardHandler))
	path := filepath.Join(own.Dir(), liveFile)
	check(os.Chtimes(path, now, now))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { w.Run(ctx); close(done) }()
	visited, err := store.Visit(own.Dir())
	check(err)
	defer visited.Close()
	sights, err := Visit(ctx, []Folder{{"station", visited}})
	stop()
	<-done
	if check(err); !sights[0].Running || sights[0].Frozen || !sights[0].Ends[0].Receipt.Equal(now) {
		t.Errorf("the visitor saw %+v", sights[0])
	}
	if info, err := os.Stat(path); err != nil || !info.ModTime().Equal(now) {
		t.Errorf("it was written again: %v", err)
	}
}
