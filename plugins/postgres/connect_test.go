package postgres

import (
	"fmt"
	"testing"
)

func TestLeastVersion(t *testing.T) {
	for number, want := range map[string]string{
		"90624":  "the server is PostgreSQL 9, and xflow needs PostgreSQL 12 or later",
		"110022": "the server is PostgreSQL 11, and xflow needs PostgreSQL 12 or later",
		"120000": "<nil>",
		"180001": "<nil>",
	} {
		if got := fmt.Sprint(checkVersion(number)); got != want {
			t.Errorf("%s gives %s", number, got)
		}
	}
}
