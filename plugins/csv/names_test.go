package csv

import (
	"bytes"
	"io"
	"log/slog"
	"strings"
	"testing"

	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestNamesInTypesAndKey(t *testing.T) {
	rt.Run(t, Parse(), []rt.Case{
		{Name: "underscores", Settings: rt.With(rt.Types("order_id", "int"), "key", []string{"ORDERID"}), File: "Order ID\n1\n", Want: "order_id:int\nint:1"},
		{Name: "a tie", Settings: rt.Types("AB", "int"), File: "a_b,a b\n1,2\n", Want: "a_b:text AB:int\n" + `text:"1" int:2`},
		{Name: "the nearer name", Settings: rt.Types("A_B", "text", "ab", "int"), File: "AB\n1\n", Want: "ab:int\nint:1"},
		{Name: "labels above names", Settings: rt.Types("order_id", "int"), File: "Order ID,Shop\norder_id,shop\n1,x\n", Want: "order_id:int shop:text\n" + `int:1 text:"x"`},
	})
}

func TestFormatWarnsOfATypeForNoColumn(t *testing.T) {
	var log bytes.Buffer
	h := sdktest.NewHost(t)
	h.Env.Log = slog.New(slog.NewTextHandler(&log, nil))
	f, err := sdktest.Open[sdk.Formatter](h, Format(), rt.Types("A", "int", "typo", "int"))
	for _, name := range []string{"a", "b"} {
		if err == nil {
			err = f.Format(t.Context(), io.Discard, sdk.Table{Columns: []sdk.Column{{Name: name, Type: sdk.TypeText}}}, func(func(sdk.Row, error) bool) {})
		}
	}
	if err != nil || strings.Count(log.String(), "WARN") != 1 || !strings.Contains(log.String(), "column=typo") {
		t.Errorf("%v; logged %s", err, &log)
	}
}
