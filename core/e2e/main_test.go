package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

var (
	update = flag.Bool("update", false, "rewrite the expected output in testdata/scripts")
	// patience is generous, since no test measures speed.
	patience = flag.Duration("patience", 2*time.Minute, "the bound on every wait")
	stacks   = flag.Bool("stacks", false, "show the goroutines of a failed test's processes")
	killRows = flag.Int("rows", 100_000, "the rows that are loaded under kills")

	// xflow is the binary, and pluginDir holds the test plugin.
	xflow, pluginDir string
	rabbit           *rig.Rabbit
	postgres         *rig.Postgres
	mariadb          *rig.MariaDB
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are processors.
	_ = flag.Set("test.parallel", strconv.Itoa(6))
	flag.Parse()
	if err := runAll(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(m *testing.M) error {
	dir, err := os.MkdirTemp("", "xflow-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	xflow, pluginDir = filepath.Join(dir, "bin", "xflow"), filepath.Join(dir, "plugins")
	if err := errors.Join(rig.Build("cmd/xflow", xflow), rig.Build("core/e2e/testplugin", filepath.Join(pluginDir, "xflow-plugin-test"))); err != nil {
		return err
	}
	if rabbit, err = rig.StartRabbit(filepath.Join(dir, "rabbit"), 40); err != nil {
		return err
	}
	defer rabbit.Close()
	if postgres, err = rig.StartPostgres(filepath.Join(dir, "postgres"), rig.Fast, rig.Logical); err != nil {
		return err
	}
	defer postgres.Close()
	if mariadb, err = rig.StartMariaDB(filepath.Join(dir, "mariadb"), rig.Fast, rig.Logical); err != nil {
		return err
	}
	defer mariadb.Close()
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}
