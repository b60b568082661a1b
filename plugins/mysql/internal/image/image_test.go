package image

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/sdk"
)

// Package dbtest compares the values of every type with a server's. These tests are of what is not to be trusted.

// description is of a table with the columns a INT UNSIGNED, d DECIMAL(4,1), t TIME(1) and j JSON.
var description = []byte{
	4, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_JSON, 4, 4, 1, 1, 4, 0x0f,
	signsField, 1, 0x80, namesField, 8, 1, 'a', 1, 'd', 1, 't', 1, 'j',
}

// insertion is of a row of it.
var insertion = []byte{
	1, 0, 0, 0, 0, 0, 0, 0, 4, 0xff, 0,
	0xff, 0xff, 0xff, 0xff, 0x7f, 0xf3, 0xfa, 0x7f, 0xff, 0xfe, 0xf6,
	13, 0, 0, 0, 0, 1, 0, 12, 0, 11, 0, 1, 0, 4, 1, 0, 'k',
}

func readRow(t *testing.T, description, body []byte, types [4]string) (texts []string, err error) {
	declared := Declaration{Columns: map[string]Declared{}}
	names := []string{"a", "d", "t", "j"}
	for i, name := range names {
		declared.Columns[name] = Declared{Type: types[i]}
	}
	l, flaw := NewLayout(TableMap{Columns: description}, declared, false)
	if l == nil {
		return nil, errors.New(flaw)
	}
	rows, err := l.Rows(&dump.Event{EventHeader: replication.EventHeader{EventType: replication.WRITE_ROWS_EVENTv1}, Body: body})
	if err != nil {
		return nil, err
	}
	change, err := rows.Next()
	if err != nil {
		return nil, err
	}
	for i, kind := range []sdk.Type{sdk.TypeInt, sdk.TypeDecimal, sdk.TypeTime, sdk.TypeJSON} {
		f, err := l.Field(t.Context(), names[i], kind, nil)
		if err != nil {
			t.Fatal(err)
		}
		v, _, err := f.Read(t.Context(), nil, f.Cell(change.After))
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, v.String())
	}
	return texts, nil
}

var rightTypes = [4]string{"int(10) unsigned", "decimal(4,1)", "time(1)", "json"}

func TestAValueOfAnotherTypeIsAbsent(t *testing.T) {
	for types, want := range map[[4]string][]string{
		rightTypes: {"4294967295", "-12.5", "-00:00:01.1", `{"k": true}`},
		{"int", "decimal(4,2)", "time(2)", "text"}:          {"", "", "", ""},
		{"bigint unsigned", "double", "datetime(1)", "new"}: {"", "", "", ""},
	} {
		if got, err := readRow(t, description, insertion, types); err != nil || !slices.Equal(got, want) {
			t.Errorf("as %v it is %q, %v", types, got, err)
		}
	}
}

func TestWhatIsCutShortIsRefused(t *testing.T) {
	for n := range insertion {
		if got, err := readRow(t, description, insertion[:n], rightTypes); !errors.Is(err, dump.ErrMalformed) {
			t.Errorf("%d bytes of a row give %q, %v", n, got, err)
		}
	}
	for n := range description {
		if got, err := readRow(t, description[:n], insertion, rightTypes); err == nil {
			t.Errorf("%d bytes of a description give %q", n, got)
		}
	}
}

func TestAnyTypeWithAnyBytesCausesNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(n int) []byte {
		data := make([]byte, n)
		for i := range data {
			data[i] = byte(random.IntN(1 << random.IntN(9)))
		}
		return data
	}
	read := 0
	for _, base := range slices.Sorted(maps.Keys(logged)) {
		for range 300 {
			kind, sizes := logged[base][random.IntN(len(logged[base]))], noise(random.IntN(3))
			description := slices.Concat([]byte{1, kind, byte(len(sizes))}, sizes, []byte{1, namesField, 2, 1, 'a'})
			declared := Declared{Type: base + "(" + strings.Trim(strings.ReplaceAll(fmt.Sprintf("%d", sizes), " ", ","), "[]") + ")"}
			l, _ := NewLayout(TableMap{Columns: description}, Declaration{Columns: map[string]Declared{"a": declared}}, false)
			if l == nil {
				continue
			}
			body := append([]byte{1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0}, noise(random.IntN(80))...)
			rows, err := l.Rows(&dump.Event{EventHeader: replication.EventHeader{EventType: replication.WRITE_ROWS_EVENTv1}, Body: body})
			if err != nil {
				t.Fatal(err)
			}
			change, err := rows.Next()
			if err != nil {
				continue
			}
			f, err := l.Field(t.Context(), "a", sdk.TypeText, nil)
			if err == nil {
				_, _, err = f.Read(t.Context(), nil, f.Cell(change.After))
			}
			if err != nil {
				t.Fatalf("%x as %s gives %v", body, declared.Type, err)
			}
			read++
		}
	}
	if read < 1000 {
		t.Errorf("only %d values were read", read)
	}
}

func TestJSONThatIsDamagedIsAbsentOrStillJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	document := insertion[len(insertion)-13:]
	for range 5000 {
		damaged := slices.Clone(document)
		damaged[random.IntN(len(damaged)-1)] = byte(random.IntN(20))
		if text := appendJSON([]byte{}, damaged); text != nil && sdk.Raw(sdk.TypeJSON, text).Check() != nil {
			t.Fatalf("%v gives %s", damaged, text)
		}
	}
}
