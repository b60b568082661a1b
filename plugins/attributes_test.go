package plugins_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestProtocolsKeepAttributes(t *testing.T) {
	eachStage(t, []sdk.Kind{sdk.KindProtocol}, func(t *rapid.T, _ sdk.Kind, sender, receiver sdk.Protocol) {
		name := rapid.SampledFrom([]string{"hint.", ""}).Draw(t, "prefix") + sdktest.Texts().Draw(t, "name")
		next := func() sdk.Attributes { return sdk.Attributes{}.With(name, sdktest.Texts().Draw(t, "value")) }
		want := sdktest.Batches().Draw(t, "batch")
		for i := range want.Parts {
			want.Parts[i].File.Attributes = next()
		}
		for _, run := range want.Rows {
			run.Attributes, run.Table.Attributes = next(), next()
			if run.File != nil {
				run.File.Attributes = next()
			}
			for i := range run.Table.Columns {
				run.Table.Columns[i].Attributes = next()
			}
		}
		var wire bytes.Buffer
		must(t, sender.Wrap(t.Context(), &wire, want))
		got, err := receiver.Unwrap(t.Context(), wire.Bytes())
		must(t, err)
		if a, b := sdktest.Dump(got), sdktest.Dump(want); a != b {
			t.Fatalf("got\n%s\nwant\n%s", a, b)
		}
	})
}

// copyWith returns the copy of a table with each hint and a trail, and with an attribute of that name on all its parts.
func copyWith(name string) *sdk.Batch {
	owned := func(owner string) sdk.Attributes { return sdk.Attributes{}.With(name, owner) }
	id := sdk.Column{Name: "id", Type: sdk.TypeInt, Native: "mysql:int", Attributes: owned("column")}
	id.SetWiderType(sdk.TypeDecimal)
	id.SetIgnores(sdk.FoldCase | sdk.FoldAccents)
	id.SetLastID(41)
	run := &sdk.Rows{
		Table: sdk.Table{Name: "stock", Columns: []sdk.Column{id}, Attributes: owned("table")},
		File:  &sdk.File{ID: "c1", Name: "stock", ModTime: time.Unix(0, 0), Attributes: owned("file")},
		First: true, Last: true, Attributes: owned("run & 数量"),
	}
	run.Table.SetCaptured(true)
	run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(7)}, Version: sdk.Version{Clock: 1, Node: "shop", Trail: "0123456789.abcdef0123"}})
	return &sdk.Batch{Rows: []*sdk.Rows{run}}
}

// Packets outlive the build that wrote them. Those with only hints must keep the version that released nodes read.
func TestFrozenBodies(t *testing.T) {
	versions := map[string]string{
		"hints.binary": "XFB\x01", "hints.xml": `<root version="1">`, "hints.delimited": "XFLOW-DELIMITED 1 ",
		"attributes.binary": "XFB\x02", "attributes.xml": `<root version="1.1">`, "attributes.delimited": "XFLOW-DELIMITED 1.1 ",
	}
	for _, s := range plugins.All() {
		if s.Kind() != sdk.KindProtocol {
			continue
		}
		for kind, want := range map[string]*sdk.Batch{"hints": copyWith("hint.test.owner"), "attributes": copyWith("test.owner")} {
			name := kind + "." + s.Info().Code
			t.Run(name, func(t *testing.T) {
				p, err := sdktest.Open[sdk.Protocol](sdktest.NewHost(t), s, nil)
				must(t, err)
				var written bytes.Buffer
				must(t, p.Wrap(t.Context(), &written, want))
				frozen, err := os.ReadFile(filepath.Join("../testdata/v2/protocols", name))
				must(t, err)
				if !bytes.Equal(written.Bytes(), frozen) || !strings.Contains(written.String(), versions[name]) {
					t.Errorf("wrote %q", &written)
				}
				got, err := p.Unwrap(t.Context(), frozen)
				must(t, err)
				if a, b := sdktest.Dump(got), sdktest.Dump(want); a != b {
					t.Errorf("got\n%s\nwant\n%s", a, b)
				}
			})
		}
	}
}
