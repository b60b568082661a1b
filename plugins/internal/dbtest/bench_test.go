package dbtest

import (
	"fmt"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// BenchmarkLoad times a batch of 50,000 rows of text, as a CSV file gives them.
func BenchmarkLoad(b *testing.B) {
	const rows = 50_000
	batch := func(start int) *sdk.Rows {
		run := records("t: id station ph taken note")
		for n := start; n < start+rows; n++ {
			run.Append(sdk.Row{Values: fields(fmt.Sprintf("%d,station %d,7.%02d,2026-01-05 08:30:%02d,a remark of some length", n, n%90, n%100, n%60))})
		}
		return run
	}
	for _, kind := range kinds {
		for _, way := range []string{"append", "insert", "update"} {
			b.Run(kind+"/"+way, func(b *testing.B) {
				d := open(b, kind)
				d.sql(fmt.Sprintf("CREATE TABLE t (id bigint %s, station varchar(20), ph decimal(4,2), taken %s, note text)",
					map[bool]string{true: "PRIMARY KEY"}[way != "append"], d.by("datetime", "timestamp", "datetime")))
				l, start := d.loader(nil).write(batch(0)), 0
				b.ReportAllocs()
				for b.Loop() {
					if b.StopTimer(); way != "update" {
						start += rows
					}
					run := batch(start)
					b.StartTimer()
					l.write(run).wantAside("")
				}
			})
		}
	}
}
