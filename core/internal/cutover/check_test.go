package cutover

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

const frozen = "../../../testdata/v2/cutover/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A pair is the two nodes "old" and "new", with their keys.
type pair map[string]*identity.PrivateKey

func newPair() pair { return pair{"old": must(identity.Generate()), "new": must(identity.Generate())} }

func (p pair) keys(node string) []identity.PublicKey { return []identity.PublicKey{p[node].Public} }

// prove signs a cut-over of one table, once change has had its two statements.
func (p pair) prove(change func(source, target *Statement)) Proof {
	statement := func(role Role) Statement {
		return Statement{
			Subject: Subject{ID: "one", Pipeline: "move", Task: "move/mysql", From: "old", To: "new"}, Role: role,
			Tables:   []Table{{Load: "db", Name: "a<b", Tally: verify.Tally{Rows: 3, Checksum: "ab"}}},
			Counters: []Counter{{Load: "db", Table: "a<b", Column: "id", Last: 5}},
		}
	}
	source, target := statement(Source), statement(Target)
	change(&source, &target)
	theirs := must(sign(target, p["new"]))
	source.Answers = theirs.digest()
	return Proof{Source: must(sign(source, p["old"])), Target: theirs}
}

func unchanged(_, _ *Statement) {}

func checkFile(file []byte, keys Keys) (Finding, error) {
	r, err := ReadReport(file)
	if err != nil {
		return Finding{}, err
	}
	return r.Proofs[0].Check(keys)
}

func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestStatementsMustAgree(t *testing.T) {
	nodes := newPair()
	tally := func(variance Variance, rows int64) func(source, target *Statement) {
		return func(source, target *Statement) {
			source.Tables[0].Variance = variance
			target.Tables[0].Tally = verify.Tally{Rows: rows, Checksum: "cd"}
		}
	}
	for name, c := range map[string]struct {
		change func(source, target *Statement)
		want   string
	}{
		"equal":                  {unchanged, ""},
		"another checksum":       {tally("", 3), "differs"},
		"respelled":              {tally(Respelled, 3), ""},
		"respelled, a row fewer": {tally(Respelled, 2), "differs"},
		"shared":                 {tally(Shared, 4), ""},
		"shared, a row fewer":    {tally(Shared, 2), "differs"},
		"an unknown variance":    {tally("near", 3), "differs"},
		"another table":          {func(_, s *Statement) { s.Tables[0].Name = "c" }, "does not tell of table"},
		"a table fewer":          {func(_, s *Statement) { s.Tables = nil }, "and the target of 0"},
		"no tables":              {func(a, b *Statement) { a.Tables, b.Tables = nil, nil }, "tells of 0 tables"},
		"a counter fewer":        {func(_, s *Statement) { s.Counters = nil }, "1 counters"},
		"another counter":        {func(_, s *Statement) { s.Counters[0].Column = "n" }, "does not tell of the counter"},
		"another cut-over":       {func(_, s *Statement) { s.ID = "two" }, "not of one cut-over"},
	} {
		_, err := nodes.prove(c.change).Check(nodes.keys)
		wantError(t, name, err, c.want)
	}
}

func TestEachNodeMustHaveSignedItsOwnStatement(t *testing.T) {
	nodes := newPair()
	good := nodes.prove(unchanged)
	later := nodes.prove(func(_, s *Statement) { s.Counters[0].Last++ })
	swapped := good
	swapped.Source.Signature = good.Target.Signature
	swapped.Target.Signature = good.Source.Signature
	for name, c := range map[string]struct {
		proof Proof
		want  string
	}{
		"swapped signatures":      {swapped, "signature is invalid"},
		"swapped statements":      {Proof{Source: good.Target, Target: good.Source}, "made as the target's"},
		"another run's target":    {Proof{Source: good.Source, Target: later.Target}, "not of one cut-over"},
		"no target":               {Proof{Source: good.Source}, "the target's statement"},
		"the source signs twice":  {pair{"old": nodes["old"], "new": nodes["old"]}.prove(unchanged), "not one of new's"},
		"strangers sign for both": {newPair().prove(unchanged), "not one of old's"},
	} {
		_, err := c.proof.Check(nodes.keys)
		wantError(t, name, err, c.want)
	}
	finding := must(good.Check(func(string) []identity.PublicKey { return nil }))
	if finding.Signers[0].Known || finding.Signers[1].Known {
		t.Errorf("keys that nobody has listed count as known: %+v", finding.Signers)
	}
}

func TestOnlyAReportsWhiteSpaceMayChange(t *testing.T) {
	nodes := newPair()
	file := must(json.Marshal(NewReport([]Proof{nodes.prove(unchanged)})))
	var indented bytes.Buffer
	wantError(t, "indent", json.Indent(&indented, file, "", "\t"), "")
	must(checkFile(indented.Bytes(), nodes.keys))
	for i := range file {
		edited := bytes.Clone(file)
		edited[i] ^= 1
		if _, err := checkFile(edited, nodes.keys); err == nil {
			t.Errorf("it passes with byte %d changed: %s", i, edited)
		}
	}
	for _, c := range [][3]string{
		{`"proofs"`, `"note":"approved","proofs"`, "has been changed"},
		{`"statement"`, `"statement":{"tables":[]},"statement"`, "has been changed"},
		{`"proofs"`, `"PROOFS"`, "has been changed"},
		{`"version":1`, `"version":2`, "of version 2"},
		{string(file), string(file) + "{}", "damaged"},
		{string(file), string(must(json.Marshal(NewReport(nil)))), "proves nothing"},
	} {
		_, err := checkFile([]byte(strings.Replace(string(file), c[0], c[1], 1)), nodes.keys)
		wantError(t, c[1], err, c[2])
	}
}

func TestAKeyHasOneSpelling(t *testing.T) {
	nodes := newPair()
	proof := nodes.prove(unchanged)
	key := proof.Target.Key
	for _, last := range "abcdefghijklmnopqrstuvwxyz234567" {
		proof.Target.Key = key[:len(key)-1] + string(last)
		if _, err := proof.Check(nodes.keys); (err == nil) != (proof.Target.Key == key) {
			t.Errorf("%s in place of %s: got %v", proof.Target.Key, key, err)
		}
	}
}

func TestFrozenReportIsValid(t *testing.T) {
	file := must(os.ReadFile(frozen + "report.json"))
	f := must(checkFile(file, func(node string) []identity.PublicKey { return must(identity.Folder(frozen).Public(node)) }))
	if !IsReport(file) || !f.Signers[0].Known || !f.Signers[1].Known || len(f.Tables) != 2 {
		t.Fatalf("got %+v", f)
	}
	if f.Tables[0].Variance != Respelled || f.Tables[1].Target.Rows != 2 || f.Counters[0] != (CounterPair{"postgres", "orders", "id", 3, 3}) {
		t.Errorf("got %+v", f)
	}
}
