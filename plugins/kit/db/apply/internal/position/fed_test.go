package position_test

import (
	"os"
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/position"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
)

func TestFrozenFedTablesAreReadAndAddedTo(t *testing.T) {
	dir := t.TempDir()
	loadtest.Must(t, os.CopyFS(dir, os.DirFS("../../../../../../testdata/v2/fed")))
	want := func(stream string, names ...string) {
		t.Helper()
		if got, err := position.NewFed(dir).Tables(stream); err != nil || !slices.Equal(got, names) {
			t.Errorf("%s has %q, want %q: %v", stream, got, names, err)
		}
	}
	loadtest.Must(t, position.NewFed(dir).Add("s", []string{"t", "a"}))
	want("s", "a", "t", "\xff")
	want("other")
	loadtest.Must(t, position.NewFed(dir).Forget())
	want("s")
}
