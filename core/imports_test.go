package core

import (
	"os/exec"
	"strings"
	"testing"
)

func TestImportRules(t *testing.T) {
	const module = "github.com/xflow-etl/xflow/"
	for from, banned := range map[string][]string{
		"core":        {module + "plugins", "github.com/pierrec/lz4", "github.com/klauspost/compress", "github.com/jackc", "github.com/go-sql-driver", "github.com/xuri"},
		"plugins/...": {module + "core", "github.com/rabbitmq"},
		"sdk/...":     {module + "core", module + "plugins", module + "internal", "github.com/hashicorp/hcl", "github.com/zclconf", "github.com/rabbitmq", "modernc.org"},
		"cmd/xflow":   {module + "internal/rig"},
	} {
		out, err := exec.Command("go", "list", "-deps", module+from).Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list %s: %v", from, err)
		}
		for dep := range strings.FieldsSeq(string(out)) {
			for _, prefix := range banned {
				if strings.HasPrefix(dep, prefix) {
					t.Errorf("%s depends on %s", from, dep)
				}
			}
		}
	}
}
