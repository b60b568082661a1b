package transform

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
)

func TestFilter(t *testing.T) {
	outcomes(t, Filter(), where("row.shop == to.name"), `
		insert 1 east 5 => insert 1 east 5
		insert 1 west 5 => none
		insert 1 - 5 => none
		insert 1 7 5 => aside shop: cannot compare int 7 with text "east"
		update 1 east 6 was 1 east 5 => update 1 east 6 was 1 east 5
		update 1 east ? was 1 east ? => update 1 east ? was 1 east ?
		update 1 ? 6 was 1 east 5 => update 1 ? 6 was 1 east 5
		update 1 west 6 was 1 west 5 => none
		update 2 west 6 was 1 east 5 => delete 1 east 5
		update 2 west 6 was 1 ? ? => delete 1 ? ?
		update 1 west 6 => delete 1 ? ?
		update 1 - 6 was 1 7 5 => delete 1 7 5
		update 2 east ? was 1 west 5 => insert 2 east 5
		update 2 east 6 was 1 ? ? => update 2 east 6 was 1 ? ?
		update 1 east ? was 1 west ? => aside n: the update may bring its row into the filter
		update 1 ? 6 => aside shop: the filter cannot be decided
		delete 1 east 5 => delete 1 east 5
		delete 1 west 5 => none
		delete 1 ? ? => delete 1 ? ?
		delete 1 7 5 => delete 1 7 5
		truncate ? ? ? => truncate ? ? ?`)
	outcomes(t, Filter(), where(`row.id < 10 && meta.op != "truncate"`), `
		update 11 east 5 => none
		update 1 ? 5 => update 1 ? 5
		delete 11 ? ? => none
		truncate ? ? ? => none`)
}

func TestFilterCannotDeleteWithoutAKey(t *testing.T) {
	transform, h := start(t, Filter(), where("row.shop == to.name"))
	run := sales("update 1 west 5", "update 2 west 5 was 2 east 5")
	run.Table.Key = nil
	if got := lines(apply(t, transform, run)); len(h.Aside) != 1 || len(got) != 1 || got[0] != "delete 2 east 5" {
		t.Errorf("got %q with %d set aside", got, len(h.Aside))
	}
}

// drawChange changes a table of "shop n" by id, and returns the record of that,
// with as much of the old row as one source or another would give.
func drawChange(t *rapid.T, table map[int]string) string {
	ids := rapid.IntRange(0, 4)
	id, next := ids.Draw(t, "id"), ids.Draw(t, "next id")
	value := rapid.StringMatching(`(east|west|-) [0-3]`).Draw(t, "value")
	old, exists := table[id]
	if !exists {
		table[id] = value
		return fmt.Sprintf("insert %d %s", id, value)
	}
	if delete(table, id); rapid.Bool().Draw(t, "key only") {
		old = "? ?"
	}
	if rapid.IntRange(0, 3).Draw(t, "delete") == 0 {
		return fmt.Sprintf("delete %d %s", id, old)
	}
	if _, taken := table[next]; taken {
		next = id
	}
	if table[next] = value; next == id && rapid.Bool().Draw(t, "no old") {
		return fmt.Sprintf("update %d %s", id, value)
	}
	return fmt.Sprintf("update %d %s was %d %s", next, value, id, old)
}

func TestTargetFollowsTheSource(t *testing.T) {
	filter, _ := start(t, Filter(), where("row.shop == to.name && row.n > 0"))
	mapper, _ := start(t, Map(), given{"set": exprs("id", `"k${row.id}"`, "shop", "upper(row.shop)")})
	rapid.Check(t, func(r *rapid.T) {
		source, target := map[int]string{}, map[string]string{}
		for range rapid.IntRange(1, 30).Draw(r, "changes") {
			for _, row := range apply(t, mapper, apply(t, filter, sales(drawChange(r, source)))).All() {
				if row.Old != nil {
					delete(target, row.Old[0].String())
				}
				if delete(target, row.Values[0].String()); row.Op != sdk.OpDelete {
					target[row.Values[0].String()] = row.Values[1].String() + " " + row.Values[2].String()
				}
			}
			want := map[string]string{}
			for id, value := range source {
				if strings.HasPrefix(value, "east") && value != "east 0" {
					want[fmt.Sprint("k", id)] = strings.ToUpper(value)
				}
			}
			if !maps.Equal(target, want) {
				r.Fatalf("the target has %v, want %v", target, want)
			}
		}
	})
}
