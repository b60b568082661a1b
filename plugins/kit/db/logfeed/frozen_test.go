package logfeed

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

const frozenFolder = "../../../../testdata/v2/log/"

func frozen(t *testing.T, name string) []byte {
	data, err := os.ReadFile(frozenFolder + name)
	must(t, err)
	return data
}

func compact(t *testing.T, text []byte) []byte {
	var out bytes.Buffer
	must(t, json.Compact(&out, text))
	return out.Bytes()
}

func TestFrozenLedgerLosesNoField(t *testing.T) {
	var state map[string]json.RawMessage
	must(t, json.Unmarshal(frozen(t, "state.json"), &state))
	h := sdktest.NewHost(t)
	for key, value := range state {
		h.State[key] = compact(t, value)
	}
	l := &ledger{env: &h.Env}
	must(t, l.open(t.Context()))
	for _, r := range l.sorted() {
		l.put(r)
	}
	l.putCatalog(l.catalog)
	l.position.Serial--
	c, err := l.checkpoint(t.Context())
	must(t, err)
	for key, want := range h.State {
		if !bytes.Equal(c.State[key], want) {
			t.Errorf("%s is written again as %s", key, c.State[key])
		}
	}
	if !bytes.Equal(c.Ack, frozen(t, "token")) {
		t.Errorf("the token is %q", c.Ack)
	}

	h.State[positionKey] = []byte(`{"version": 2}`)
	if _, err := l.rewind(t.Context()); err == nil || !strings.Contains(err.Error(), "later version") {
		t.Errorf("a later version gives %v", err)
	}
}

func TestFrozenMakingAndSighting(t *testing.T) {
	var r record
	must(t, json.Unmarshal(frozen(t, "record-making-1.json"), &r))
	if want := (making{Date: "2026-12-25 19:20:00", Changed: 7<<36 + 1234, Unexplained: true}); r.Making != want {
		t.Errorf("the making is read as %+v", r.Making)
	}
	env := &sdk.Env{DataDir: frozenFolder}
	if !sightedIn(env, "1798226400.123456") || sightedIn(env, "1798226401.000000") {
		t.Error("the sighting is misread")
	}
}

func TestFrozenToken(t *testing.T) {
	want := token{started: 1798226400000000, at: Position{Offset: 23456789, Detail: "0-1-5 and more"}}
	if got, ours, err := readToken(frozen(t, "token")); err != nil || !ours || got != want {
		t.Errorf("it is read as %v, %v, %v", got, ours, err)
	}
	for _, data := range []string{"log 1:", "log 1:1 2", "log 1:x 2 ", "log 1:1 -2 "} {
		if _, _, err := readToken([]byte(data)); err == nil {
			t.Errorf("%q is taken for whole", data)
		}
	}
}

func TestFrozenNoteLosesNoField(t *testing.T) {
	n, err := readNote(frozenFolder)
	must(t, err)
	if got, err := json.Marshal(n); err != nil || !bytes.Equal(got, compact(t, frozen(t, noteName))) {
		t.Errorf("it is written again as %s, %v", got, err)
	}
}
