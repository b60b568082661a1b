package pgoutput

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var order = binary.BigEndian

// describe makes a Relation message. A column is text, or an integer if it starts with "#", and is in the identity if it ends with "*".
func describe(oid uint32, columns ...string) []byte {
	m := append(order.AppendUint32([]byte{'R'}, oid), "public\x00t\x00d"...)
	m = order.AppendUint16(m, uint16(len(columns)))
	for _, name := range columns {
		flags, kind := byte(0), uint32(pgtype.TextOID)
		if strings.HasSuffix(name, "*") {
			flags = 1
		}
		if name[0] == '#' {
			kind = pgtype.Int4OID
		}
		m = append(append(m, flags), strings.Trim(name, "#*")+"\x00"...)
		m = order.AppendUint32(order.AppendUint32(m, kind), 1<<32-1)
	}
	return m
}

// write makes a change of rows such as "N1,a", in which "-" is null and "~" is unchanged.
func write(op byte, oid uint32, rows ...string) []byte {
	m := order.AppendUint32([]byte{op}, oid)
	for _, row := range rows {
		fields := strings.Split(row[1:], ",")
		m = order.AppendUint16(append(m, row[0]), uint16(len(fields)))
		for _, text := range fields {
			if kind := map[string]byte{"-": 'n', "~": 'u'}[text]; kind != 0 {
				m = append(m, kind)
			} else {
				m = append(order.AppendUint32(append(m, 't'), uint32(len(text))), text...)
			}
		}
	}
	return m
}

func truncate(oids ...uint32) []byte {
	m := append(order.AppendUint32([]byte{'T'}, uint32(len(oids))), 0)
	for _, oid := range oids {
		m = order.AppendUint32(m, oid)
	}
	return m
}

// transaction frames messages. Its commit's record starts at an offset, and has 10 bytes.
func transaction(offset, clock uint64, messages ...[]byte) [][]byte {
	begin := order.AppendUint32(order.AppendUint64(order.AppendUint64([]byte{'B'}, offset), clock), 7)
	commit := order.AppendUint64(order.AppendUint64(order.AppendUint64([]byte{'C', 0}, offset), offset+10), clock)
	return slices.Concat([][]byte{begin}, messages, [][]byte{commit})
}

// newReader reads one table, with the key id and the column v, whose partitions are 1 and 2, and later 4.
func newReader(start pglogrepl.LSN, from logfeed.Position) *Reader {
	columns := []*tables.Column{{Column: sdk.Column{Name: "id"}}, {Column: sdk.Column{Name: "v"}}}
	text := Type{OID: pgtype.TextOID, Modifier: -1}
	t := Table{Table: &tables.Table{Columns: columns, Primary: columns[:1]}, Leaves: []uint32{1, 2}, Root: 9, Types: map[string]Type{"id": text, "v": text}}
	read := func(room []byte, _ *tables.Column, text []byte) (sdk.Value, []byte) {
		return sdk.Raw(sdk.TypeText, text), room
	}
	ancestors := func(relation uint32) ([]uint32, error) { return map[uint32][]uint32{4: {4, 8, 9}}[relation], nil }
	return NewReader(NewDecoder([]Table{t}, Values{Read: read}, ancestors), start, from)
}

// events describes those within transactions, and returns the last position.
func events(r *Reader, messages [][]byte) (text string, at logfeed.Position, err error) {
	var lines []string
	for _, m := range messages {
		list, err := r.Read(m)
		if err != nil {
			return "", at, err
		}
		for _, e := range list {
			switch e.Kind {
			case logfeed.Change:
				lines = append(lines, strings.TrimSpace(fmt.Sprint(e.Op, " ", show(e.Values), " ", show(e.Old))))
			case logfeed.Schema:
				lines = append(lines, "schema")
			case logfeed.Unknown:
				lines = append(lines, "unknown")
			default:
				at = e.Position
			}
		}
	}
	return strings.Join(lines, "; "), at, nil
}

func show(row []sdk.Value) string {
	return tables.Join(row, ",", func(v sdk.Value) string {
		return map[sdk.Type]string{sdk.TypeAbsent: "?", sdk.TypeNull: "-"}[v.Type()] + v.String()
	})
}

func TestWhatTheLogLacksIsNeverGuessed(t *testing.T) {
	keyed, full := describe(1, "id*", "v"), describe(1, "id*", "v*")
	for _, c := range []struct {
		want     string
		messages [][]byte
	}{
		{"insert 1,-; insert 2,", [][]byte{keyed, write('I', 1, "N1,-"), write('I', 1, "N2,")}},
		{"insert 1,a", [][]byte{describe(2, "v", "id*"), write('I', 2, "Na,1")}},
		{"update 1,?", [][]byte{keyed, write('U', 1, "N1,~")}},
		{"update 2,? 1,?", [][]byte{keyed, write('U', 1, "K1,-", "N2,~")}},
		{"update 2,a 1,a", [][]byte{full, write('U', 1, "O1,a", "N2,~")}},
		{"delete 1,?", [][]byte{keyed, write('D', 1, "K1,-")}},
		{"delete 1,-", [][]byte{full, write('D', 1, "O1,-")}},
		{"unknown", [][]byte{keyed, write('U', 1, "N~,a")}},
		{"unknown; unknown", [][]byte{describe(1, "id", "v*"), write('U', 1, "N2,a"), write('D', 1, "K-,a")}},
		{"schema; insert 1,?", [][]byte{describe(1, "id*", "#v"), write('I', 1, "N1,5")}},
		{"schema; insert 1,a", [][]byte{describe(1, "id*", "gone", "v"), write('I', 1, "N1,x,a")}},
		{"schema; unknown", [][]byte{describe(1, "#id*", "v"), write('I', 1, "N1,a")}},
		{"schema; insert 1,a", [][]byte{keyed, keyed, write('I', 1, "N1,a")}},
		{"schema", [][]byte{describe(3, "other"), write('I', 3, "N1"), write('I', 3, "N2")}},
		{"schema; unknown", [][]byte{describe(3, "id*", "v"), write('I', 3, "N1,a")}},
		{"schema; insert 1,a; unknown", [][]byte{describe(4, "id*", "v", "new"), write('I', 4, "N1,a,b"), keyed, describe(2, "id*", "v"), truncate(1, 2)}},
		{"unknown; truncate", [][]byte{keyed, describe(2, "id*", "v"), truncate(1), truncate(2, 1)}},
	} {
		got, _, err := events(newReader(1, logfeed.Position{Offset: 1}), transaction(10, 0, c.messages...))
		if err != nil || got != c.want {
			t.Errorf("%q gives %q, %v; want %q", c.messages, got, err, c.want)
		}
	}
}

func TestAChangeThatIsCutShortIsRefused(t *testing.T) {
	whole := write('U', 1, "O1,a", "N2,bc")
	for n := range whole {
		if got, _, err := events(newReader(1, logfeed.Position{Offset: 1}), transaction(10, 0, describe(1, "id*", "v*"), whole[:n])); err == nil {
			t.Errorf("its first %d bytes give %q", n, got)
		}
	}
}

func TestAReaderGoesOnOnlyInTheSameHistory(t *testing.T) {
	layout, insert := describe(1, "id*", "v"), write('I', 1, "N1,a")
	first, next := transaction(10, 5, layout, insert), transaction(50, 9, write('I', 1, "N2,b"))
	_, from, err := events(newReader(1, logfeed.Position{Offset: 1}), slices.Concat(first, transaction(40, 6)))
	if frozen := (logfeed.Position{Offset: 50, Detail: "20@946684800000005"}); err != nil || from != frozen {
		t.Fatalf("the position is %v, %v", from, err)
	}
	for name, c := range map[string]struct {
		start  pglogrepl.LSN
		before [][]byte
		want   error
	}{
		"the same":               {1, first, nil},
		"confirmed":              {20, transaction(30, 6, layout), nil},
		"at another time":        {1, transaction(10, 6, layout, insert), ErrDiverged},
		"missing":                {1, transaction(10, 5, layout), ErrDiverged},
		"one more":               {1, slices.Concat(first, transaction(30, 6, insert)), ErrDiverged},
		"confirmed and one more": {20, transaction(30, 6, layout, insert), ErrDiverged},
	} {
		got, _, err := events(newReader(c.start, from), slices.Concat(c.before, next))
		if !errors.Is(err, c.want) || (err == nil && got != "insert 2,b") {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
}

func TestProgressComesOnlyBetweenTransactions(t *testing.T) {
	r := newReader(1, logfeed.Position{Offset: 20})
	advance := func(offset pglogrepl.LSN, want int) {
		t.Helper()
		if list, err := r.Advance(offset); err != nil || len(list) != want {
			t.Errorf("offset %d gives %v, %v", offset, list, err)
		}
	}
	advance(10, 0)
	advance(30, 1)
	advance(30, 0)
	if _, err := r.Read(transaction(50, 0)[0]); err != nil {
		t.Fatal(err)
	}
	advance(40, 0)
}

func TestAChangeAllocatesNothing(t *testing.T) {
	r, update := newReader(1, logfeed.Position{Offset: 1}), write('U', 1, "O1,a", "N2,b")
	if _, _, err := events(r, transaction(10, 0, describe(1, "id*", "v*"), update)[:3]); err != nil {
		t.Fatal(err)
	}
	if n := testing.AllocsPerRun(10, func() { _, _ = r.Read(update) }); n > 0 {
		t.Errorf("it allocates %v times", n)
	}
}
