package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAuditIsRefusedWhereItCannotWork(t *testing.T) {
	const (
		rows    = `extract "rows" { at = "a" }; `
		oneWay  = rows + `load "journal" { at = "b" }; `
		twoWay  = `extract "rows" { at = ["a", "b"] }; load "documents" {; at = ["a", "b"]; on_clash = "latest"; }; `
		masked  = `transform "mask" { at = "b" }; `
		regular = `audit { every = "6h" }`
	)
	for blocks, want := range map[string]string{
		oneWay + regular: "",
		twoWay + regular: "",
		oneWay + `audit {; schedule = "0 2 * * *"; zone = "Europe/Berlin"; repair = true; }`: "",
		oneWay + `audit {}`:                                                                      "error Missing setting",
		oneWay + `audit { every = "0s" }`:                                                        "error Missing setting",
		oneWay + `audit { schedule = "at two" }`:                                                 "error Invalid value",
		oneWay + `audit {; every = "1h"; schedule = "0 2 * * *"; }`:                              "error Invalid value",
		oneWay + `audit {; schedule = "0 2 * * *"; zone = "Mars/Olympus"; }`:                     "error Invalid value",
		oneWay + regular + ";" + regular:                                                         "error Duplicate audit",
		twoWay + `audit {; every = "6h"; repair = true; }`:                                       "error Repair in a two-way pipeline",
		oneWay + masked + regular:                                                                "error Nothing to audit",
		rows + `load "journal" { at = ["b", "hq"] }; ` + masked + regular:                        "warning Not all is audited",
		`extract "drop" { at = "a" }; load "bin" { at = "b" }; ` + regular:                       "error Nothing to audit",
		rows + `format "lines" {}; load "bin" { at = "b" }; ` + regular:                          "error Nothing to audit",
		`extract "drop" { at = "a" }; parse "lines" {}; load "journal" { at = "b" }; ` + regular: "error Nothing to audit",
	} {
		path := filepath.Join(t.TempDir(), "main.hcl")
		text := `node "hq" {}; node "a" { hub = "hq" }; node "b" { hub = "hq" }; pipeline "p" {;` + blocks + ";}"
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, ";", "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		c, problems := Load([]string{path}, nil)
		c.Plan(t.Context(), c.Node("a"), machine(), new(""), problems)
		var got []string
		for _, p := range problems.List() {
			got = append(got, fmt.Sprint(p.Severity, " ", p.Summary))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s\ngave %+v; want %s", blocks, problems.List(), want)
		}
	}
}
