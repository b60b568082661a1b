package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/config"
)

func examples(w *world) string {
	dir, err := filepath.Abs("../../pipelines")
	w.check(err)
	return dir
}

func TestGoldenExamples(t *testing.T) {
	t.Parallel()
	for name, world := range map[string]func(*testing.T, string) *world{"embedded": newWorld, "rabbit": onRabbit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world(t, "")
			w.contains(w.command(0, "test", "--broker", w.broker, "--patience", patience.String(), examples(w)), "ok      drops_zero_ph")
		})
	}
}

func TestEveryExampleHasAGoldenTest(t *testing.T) {
	t.Parallel()
	files, testFiles, err := config.TestFiles([]string{"../../pipelines"})
	if err != nil {
		t.Fatal(err)
	}
	c, problems := config.Load(files, nil)
	if problems.Failed() {
		t.Fatal(problems)
	}
	tests, _ := config.LoadTests(testFiles)
	tested := map[string]bool{}
	for _, test := range tests {
		tested[test.Pipeline] = true
	}
	for _, p := range c.Pipelines {
		if !tested[p.Name] {
			t.Errorf("pipeline %q has no test", p.Name)
		}
	}
}

const testOfP = `test "t" {
  pipeline = "p"
  input    = "sample"
  golden   = "golden"
}`

func TestGoldenTestLeavesABrokerAsItWas(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed(sealed, ""))
	w.write("main.test.hcl", testOfP)
	w.write("in/real.txt", "real")
	// This is cut into two packets, and a name need not be UTF-8.
	w.write("sample/\xb1\xa8.bin", noise(1, 5<<20))
	w.once(0, "--node", "station")

	w.command(0, "test", "--update")
	w.command(0, "test", "--broker", w.broker, "--patience", patience.String())
	w.contains(w.read("golden/centre/headers.txt"), "packets     2")
	if w.read("golden/bureau/folder/\xb1\xa8.bin") != noise(1, 5<<20) {
		t.Error("the golden file is not the input")
	}

	queues, err := rabbit.Control("list_queues", "-p", filepath.Base(w.broker), "name")
	w.check(err)
	if w.contains(queues, "xflow.centre.relay.normal"); strings.Contains(queues, "test-") {
		t.Errorf("queues are left:\n%s", queues)
	}
	// Without the station, the packet can only come from the broker.
	w.once(0, "--node", "centre", "--node", "bureau")
	if entries, _ := os.ReadDir(w.path("out")); w.read("out/real.txt") != "real" {
		t.Errorf("the real packet did not arrive: out holds %v", entries)
	}
}

func TestGoldenTestGivesUpOnABrokerThatIsAway(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", ""))
	w.write("main.test.hcl", testOfP)
	w.write("sample/a.txt", "a")
	w.contains(w.command(1, "test", "--update", "--broker", w.broker+"-missing", "--patience", "200ms"), "gave up on the broker")
	if w.exists("golden") {
		t.Error("a test that did not finish wrote golden files")
	}
}
