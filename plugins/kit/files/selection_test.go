package files_test

import (
	"log/slog"
	"strings"
	"testing"
)

func TestFilesThatAPatternNearlyTakes(t *testing.T) {
	s := newStation(t, "keep")
	var log strings.Builder
	s.host.Env.Log = slog.New(slog.NewTextHandler(&log, nil))
	for _, name := range []string{"a.xlsx", "~$a.xlsx", "B.XLSX", "OLD.XLSX", "~$c.csv", "d.txt"} {
		s.write("in/"+name, "x")
	}
	s.settings["pattern"], s.settings["exclude"] = "*.{xlsx,csv}", []string{"OLD*"}
	s.sends("a.xlsx ~$c.csv")
	for name, want := range map[string]bool{"~$a.xlsx": true, "B.XLSX": true, "OLD.XLSX": false, "d.txt": false} {
		if strings.Contains(log.String(), name) != want {
			t.Errorf("%s is named: %v, in %s", name, !want, &log)
		}
	}
	s.settings["pattern"] = "*"
	s.sends("B.XLSX d.txt ~$a.xlsx")
}
