package binlog

import (
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

func TestFrozenPosition(t *testing.T) {
	detail, err := os.ReadFile("../../../../testdata/v2/mysql/position.json")
	if err != nil {
		t.Fatal(err)
	}
	stored := logfeed.Position{Offset: 7<<36 + 1234, Detail: string(detail)}
	want := position{
		Version: 1, point: point{"binlog.000007", 1234, 7723272039196262401}, GTIDs: new("0-1-42"), Host: "5fb6526e", Unlogged: "up to 0-2-9",
		Prepared: []prepared{{"x61,x,1", point{"binlog.000006", 400, 7723271609699532801}, true}},
	}
	if got, err := decodePosition(stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
	if got := want.encode(); got != stored {
		t.Errorf("it is written as %+v", got)
	}
	if _, err := decodePosition(logfeed.Position{Detail: `{"version":2}`}); err == nil || !strings.Contains(err.Error(), "upgrade xflow") {
		t.Errorf("a later version gives %v", err)
	}
}

func TestGTIDsAreKnownAgainOnceTheyAreTurnedOn(t *testing.T) {
	const source = "01010101-0101-0101-0101-010101010101"
	earlier, err := mysql.ParseMysqlGTIDSet(source + ":1-4")
	if err != nil {
		t.Fatal(err)
	}
	fifth := append([]byte(strings.Repeat("\x01", 17)), 5, 0, 0, 0, 0, 0, 0, 0)
	h := history{set: earlier.Clone()}
	for _, step := range []struct {
		kind replication.EventType
		body []byte
		want *string
	}{
		{replication.ANONYMOUS_GTID_EVENT, nil, nil},
		{replication.GTID_EVENT, fifth, nil},
		{replication.PREVIOUS_GTIDS_EVENT, earlier.Encode(), nil},
		{replication.GTID_EVENT, fifth, new(source + ":1-5")},
	} {
		err := h.add(&dump.Event{EventHeader: replication.EventHeader{EventType: step.kind}, Body: step.body})
		if err != nil || !reflect.DeepEqual(h.text(), step.want) {
			t.Errorf("after %v they are %v, %v", step.kind, h.set, err)
		}
	}
}

func TestDamagedGTIDsCauseNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The first lists one source, with so many intervals that their size overflows.
	bodies := [][]byte{slices.Concat([]byte{1, 0, 0, 0, 0, 0, 0, 0}, make([]byte, 16), []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x07})}
	for range 2000 {
		body := make([]byte, random.IntN(60))
		for i := range body {
			body[i] = byte(random.IntN(1 << random.IntN(9)))
		}
		bodies = append(bodies, body)
	}
	for _, body := range bodies {
		for _, kind := range []replication.EventType{
			replication.PREVIOUS_GTIDS_EVENT, replication.GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT,
		} {
			err := new(history).add(&dump.Event{EventHeader: replication.EventHeader{EventType: kind}, Body: body})
			if err != nil && !damaged(err) {
				t.Errorf("%x as %v gives %v", body, kind, err)
			}
		}
	}
}
