package core

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk/wire"
)

func TestImportRules(t *testing.T) {
	const module = "github.com/xflow-etl/xflow/"
	for from, banned := range map[string][]string{
		"core":                  {module + "plugins", "github.com/pierrec/lz4", "github.com/klauspost/compress", "github.com/jackc", "github.com/go-sql-driver", "github.com/xuri"},
		"plugins/...":           {module + "core", "github.com/rabbitmq"},
		"sdk/...":               {module + "core", module + "plugins", module + "internal", "github.com/hashicorp/hcl", "github.com/zclconf", "github.com/rabbitmq", "modernc.org", "github.com/jackc", "github.com/go-sql-driver", "database/sql"},
		"core/internal/send":    {module + "core/internal/receive", module + "core/internal/node"},
		"core/internal/receive": {module + "core/internal/send", module + "core/internal/node"},
		"cmd/xflow":             {module + "internal/rig", "pgregory.net"},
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

// An author's plugin links only what go-plugin needs.
func TestSDKAddsNoModule(t *testing.T) {
	modules := func(pkg string) []string {
		out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", pkg).Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		return strings.Fields(string(out))
	}
	allowed := append(modules("github.com/hashicorp/go-plugin"), wire.Module)
	for _, module := range modules(wire.Module + "/sdk") {
		if !slices.Contains(allowed, module) {
			t.Errorf("sdk depends on %s", module)
		}
	}
}
