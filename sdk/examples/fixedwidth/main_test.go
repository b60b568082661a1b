package main

import (
	"io"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

var settings = sdktest.Settings{"columns": []string{"id", "name"}, "widths": []int{4, 12}, "types": map[string]string{"id": "int"}}

const sample = "1   Anshan\r\n2   大连\r\nx3  Fushun\r\n4\r\n\r\n5   Benxi"

func TestParserConforms(t *testing.T) {
	sdktest.Check(t, parse, sdktest.Fixture{Settings: settings, Files: map[string]string{"towns.dat": sample}})
}

func TestFormatterConforms(t *testing.T) {
	sdktest.Check(t, format, sdktest.Fixture{Settings: settings})
}

func TestRecords(t *testing.T) {
	host := sdktest.NewHost(t)
	p, err := sdktest.Open[sdk.Parser](host, parse, settings)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	file := sdk.File{Name: "towns.dat", Size: int64(len(sample))}
	err = p.Parse(t.Context(), file, io.NewSectionReader(strings.NewReader(sample), 0, file.Size), nil, func(rows *sdk.Rows, _ []byte) error {
		for _, row := range rows.All() {
			got = append(got, sdktest.Show(row.Values))
		}
		return nil
	})
	if want := `int:1 text:"Anshan"; int:2 text:"大连"; int:4 null; int:5 text:"Benxi"`; err != nil || strings.Join(got, "; ") != want {
		t.Errorf("got %q, %v", got, err)
	}
	if len(host.Aside) != 1 || host.Aside[0].Row.Line != 3 || host.Aside[0].Column != "id" {
		t.Errorf("set aside: %+v", host.Aside)
	}
}
