package trigger

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

func frozen(t *testing.T, name string) []byte {
	data, err := os.ReadFile("../../../../testdata/v2/capture/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTokensOfBothVersions(t *testing.T) {
	current := token{batch: 7, removals: []string{"5fb6526ed57d", "9a3616dcd8bb"}, seqs: []int64{10, 11, 12}}
	for data, want := range map[string]token{
		string(frozen(t, "token")): current,
		"entries:\x14\x02\x02":     {seqs: current.seqs},
	} {
		got, ours, err := readToken([]byte(data))
		if err != nil || !ours || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is read as %v, %v, %v", data, got, ours, err)
		}
	}
	if !bytes.Equal(current.bytes(), frozen(t, "token")) {
		t.Errorf("it is written as %q", current.bytes())
	}
	for _, data := range []string{"entries:\x80", "entries 2:x\n", "entries 2:1 \n\x80"} {
		if _, _, err := readToken([]byte(data)); err == nil {
			t.Errorf("%q is taken for whole", data)
		}
	}
}

func TestFrozenLeftover(t *testing.T) {
	left := leftover{Batch: 7, Seq: 12, Clock: 1798214400123000, Removals: map[string]int64{"5fb6526ed57d": 6}}
	want := token{batch: 7, left: left}
	got, ours, err := readToken(frozen(t, "token-leftover"))
	if err != nil || !ours || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %v, %v, %v", got, ours, err)
	}
	checkpoint, err := checkpointOf(want, nil)
	if err != nil || !bytes.Equal(checkpoint.Ack, frozen(t, "token-leftover")) || !bytes.Equal(checkpoint.State[positionKey], frozen(t, "position-leftover.json")) {
		t.Errorf("it is written as %q, %v", checkpoint, err)
	}
	for _, data := range []string{"entries 3:", "entries 3:{}", `entries 3:{"batch":"7"}`} {
		if _, _, err := readToken([]byte(data)); err == nil {
			t.Errorf("%q is taken for whole", data)
		}
	}
}

func TestFrozenRecordsLoseNoField(t *testing.T) {
	for name, value := range map[string]any{"records.json": new([]buffer.Record), "records-renamed.json": new([]buffer.Record), "position.json": new(position)} {
		var want bytes.Buffer
		if err := json.Compact(&want, frozen(t, name)); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(want.Bytes(), value); err != nil {
			t.Fatal(err)
		}
		got, err := json.Marshal(value)
		if err != nil || !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%s is written again as %s, %v", name, got, err)
		}
	}
}
