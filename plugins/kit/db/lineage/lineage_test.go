package lineage

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const frozenFolder = "../../../../testdata/v2/alter"

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

func TestFrozenRecordsLoseNoField(t *testing.T) {
	frozen, again := NewTracker(&sdk.Env{DataDir: frozenFolder}), NewTracker(&sdk.Env{DataDir: t.TempDir()})
	if err := frozen.load(); err != nil {
		t.Fatal(err)
	}
	if err := again.store(frozen.records); err != nil {
		t.Fatal(err)
	}
	if got := read(t, again.path()); got != read(t, frozen.path()) {
		t.Errorf("they are written again as %s", got)
	}
}

func TestFrozenHistoryTravelsAsItDid(t *testing.T) {
	attributes := sdk.Table{}.Attributes.With("hint.history_1", read(t, frozenFolder+"/history.json")).With("hint.revision", "30")
	h, err := Of(sdk.Table{Attributes: attributes})
	if err != nil {
		t.Fatal(err)
	}
	if h.Follow("name") != "title" || h.Follow("unit") != "" || !slices.Equal(h.MayHaveBeen("size"), []string{"unit"}) || !slices.Equal(h.FormerNames(), []string{"t"}) {
		t.Errorf("it is read as %+v", h)
	}
	var again sdk.Table
	Attach(&again, h)
	SetRevision(&again, h.Revision())
	if again.Attributes != attributes {
		t.Errorf("it is sent again as %v", again.Attributes)
	}
}

// lookAt returns a look at a table with no identities. Each column is like "name=abc", with a letter
// for the value of each row, and a dash for null.
func lookAt(columns string) *look {
	t := Table{Local: new(tables.Table)}
	s := new(sample)
	for column := range strings.FieldsSeq(columns) {
		name, values, _ := strings.Cut(column, "=")
		t.Sent.Columns = append(t.Sent.Columns, sdk.Column{Name: name})
		t.Local.Columns = append(t.Local.Columns, &tables.Column{Column: sdk.Column{Name: name}})
		for i, v := range values {
			if i == len(s.Rows) {
				s.Rows = append(s.Rows, binary.BigEndian.AppendUint32(nil, uint32(i)))
			}
			s.Rows[i] = binary.BigEndian.AppendUint16(s.Rows[i], uint16(v-'-'))
		}
	}
	l := newLook(t, Identity{})
	l.record.Sample = s
	return l
}

func TestWithoutIdentitiesAnyPossibleRenameIsCopiedAgain(t *testing.T) {
	const unclear = `{"revision":0,"dropped":["a"],"added":["b"],"suspects":{"b":["a"]},"filled":["b"]}`
	for _, c := range []struct {
		before, after, step string
		recopy              bool
	}{
		{"a=wxyz", "a=wxyz b=----", `{"revision":0,"added":["b"]}`, false},
		{"a=wxyz b=pqrs", "a=wxyz", `{"revision":0,"dropped":["b"]}`, false},
		{"a=wxyz", "b=wxyz", `{"revision":0,"renamed":{"a":"b"}}`, true},
		{"a=wxyz", "b=wxyq", `{"revision":0,"renamed":{"a":"b"}}`, true},
		{"a=wxyz", "b=----", unclear, true},
		{"a=----", "b=----", unclear, true},
		{"a=xxxy", "b=xxxx", unclear, true},
		{"a=wxyz", "b=wxyz a=----", `{"revision":0,"added":["b"],"suspects":{"b":["a"]},"filled":["b"]}`, true},
		{"a=wxyz c=wxyz", "b=wxyz", `{"revision":0,"dropped":["a","c"],"added":["b"],"suspects":{"b":["a","c"]},"filled":["b"]}`, true},
	} {
		l := lookAt(c.after)
		l.before = lookAt(c.before).record
		step, recopy := l.step()
		if text, _ := json.Marshal(step); string(text) != c.step || recopy != c.recopy {
			t.Errorf("%s to %s: %s, copy %t", c.before, c.after, text, recopy)
		}
	}
}
