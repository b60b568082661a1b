package cutover

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/catchup"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	three      = verify.Tally{Rows: 3, Checksum: "ab"}
	otherThree = verify.Tally{Rows: 3, Checksum: "cd"}
	four       = verify.Tally{Rows: 4, Checksum: "ef"}
)

func compared(skipped string, r verify.Result) []verify.TableReport {
	return []verify.TableReport{{Table: "t", To: "new", Skipped: skipped, Result: r}}
}

func TestOnlyEqualTablesAreVouchedFor(t *testing.T) {
	for name, c := range map[string]struct {
		reports  []verify.TableReport
		variance Variance
		want     string
	}{
		"equal":            {reports: compared("", verify.Result{Source: three, Target: three})},
		"equal, no key":    {reports: compared(verify.NoKey, verify.Result{Source: three, Target: three})},
		"respelled":        {reports: compared("", verify.Result{Source: three, Target: otherThree}), variance: Respelled},
		"shared":           {reports: compared("", verify.Result{Source: three, Target: four, Others: 1}), variance: Shared},
		"a row differs":    {reports: compared("", verify.Result{Source: three, Target: otherThree, Differing: 1}), want: "differs in 1 row"},
		"a row is written": {reports: compared("", verify.Result{Source: three, Target: otherThree, Changing: 1}), want: "being written"},
		"differs, no key":  {reports: compared(verify.NoKey, verify.Result{Source: three, Target: otherThree}), want: "no key"},
		"rows were merged": {reports: compared("", verify.Result{Source: four, Target: three}), want: "share a key"},
		"only files":       {reports: compared(verify.NoTables, verify.Result{}), want: "no table could be compared"},
	} {
		tables, err := judge(c.reports)
		wantError(t, name, err, c.want)
		if err == nil && (len(tables) != 1 || tables[0].Variance != c.variance || tables[0].Tally != three) {
			t.Errorf("%s: got %+v", name, tables)
		}
	}
}

func TestAnyWriteToTheSourceIsNoticed(t *testing.T) {
	at := func(seq uint64, lastID int64) watermark {
		id := sdk.Column{Name: "id"}
		id.SetLastID(lastID)
		return watermark{position: delivery.Position{Epoch: 1, Seq: seq}, numbered: []sdk.Table{{Name: "t", Columns: []sdk.Column{id}}}}
	}
	wantError(t, "nothing", at(1, 5).checkSame(at(1, 5), false), "")
	wantError(t, "a packet", at(1, 5).checkSame(at(2, 5), false), "changes have come")
	wantError(t, "a copy on its timer", at(1, 5).checkSame(at(2, 5), true), "")
	wantError(t, "an open transaction", at(1, 5).checkSame(at(1, 6), true), "handed out an id")
	wantError(t, "a first id", watermark{}.checkSame(at(0, 1), true), "handed out an id")

	reports := compared("", verify.Result{Source: three})
	wantError(t, "the same rows", checkTallies(reports, map[string]verify.Tally{"t": three}), "")
	wantError(t, "an update", checkTallies(reports, map[string]verify.Tally{"t": otherThree}), "has changed")
	wantError(t, "a drop", checkTallies(reports, nil), "has changed")
	wantError(t, "a new table", checkTallies(reports, map[string]verify.Tally{"t": three, "u": {}}), `"u" has been made`)
}

func TestRecipientSignsOnlyWhatItHasSeenWhileNothingIsAmiss(t *testing.T) {
	var steps struct{ Begin, Counters, Sign json.RawMessage }
	wantError(t, "the frozen steps", json.Unmarshal(must(os.ReadFile(frozen+"steps.json")), &steps), "")
	nodes := newPair()
	var status catchup.Status
	r := &Responder{
		Route:  &route.Stream{Pipeline: &config.Pipeline{ID: "move"}, From: "old", To: "new"},
		Status: func() (catchup.Status, error) { return status, nil },
		Key:    func() *identity.PrivateKey { return nodes["new"] },
	}
	refuses := func(step json.RawMessage, want string) {
		t.Helper()
		_, err := r.Handler()(t.Context(), step)
		wantError(t, string(step), err, want)
	}
	refuses(steps.Sign, "was restarted")
	must(r.Handler()(t.Context(), steps.Begin))
	r.Saw("one", "db", "t", four)
	r.Saw("one", "db", "t", three)
	r.Saw("another", "db", "u", four)
	refuses(steps.Counters, `no load "db"`)
	for _, status = range []catchup.Status{{Concerns: []string{"a row"}}, {Pending: []string{"an index"}}} {
		refuses(steps.Sign, "will not sign")
	}
	status = catchup.Status{}
	signed, _ := must(r.Handler()(t.Context(), steps.Sign)).(Signed)
	statement, _, err := signed.open(Target, nodes.keys)
	if err != nil || len(statement.Tables) != 1 || statement.Tables[0].Tally != three {
		t.Errorf("got %+v: %v", statement, err)
	}
}
