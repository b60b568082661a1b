package transform

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/sdk"
)

func TestKinOfAMaskedTableIsWarnedOf(t *testing.T) {
	for table, warnings := range map[string]int{"users_old": 1, "tenant.users": 1, "Users_2025": 1, "users_roles": 0, "orders": 0} {
		var log strings.Builder
		mask := config.Selection{Block: &config.Block{Kind: sdk.KindTransform, Name: "map"}, Tables: []string{"users"}, Sure: true}
		c := Coverage{Selections: []config.Selection{mask}, Log: slog.New(slog.NewTextHandler(&log, nil))}
		for range 2 {
			if _, err := c.Check(Tables{Listed: []string{"users", table}}); err != nil {
				t.Fatal(err)
			}
		}
		if strings.Count(log.String(), "passes a transform untouched") != warnings {
			t.Errorf("%s: want %d warnings, got %q", table, warnings, log.String())
		}
	}
}
