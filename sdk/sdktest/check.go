package sdktest

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/conform"
)

// A Fixture is what a service needs in order to be checked. Many need nothing.
type Fixture struct {
	Settings Settings
	// Setup, if not nil, prepares what the service reads or writes, and returns
	// settings in place of those above. A source must then hold some data.
	Setup func() Settings
	// Files holds sound files for a parser, by name. Make them more than 3 records long.
	Files map[string]string
	// Rows are for a transform, a formatter or a sink that needs certain columns; a
	// sink needs 6 or more. The default is a table of id, name and amount.
	Rows *sdk.Rows
	// Observe describes all that a sink's writes have done. It is needed unless the
	// sink is an [sdk.Scanner], or writes at or below its [sdk.Path] settings.
	Observe func() (string, error)
}

// Check checks that a service keeps its contract, with a subtest for each part
// of it. These are the checks of `xflow plugin check`.
//
// The service runs in a process of its own, which is killed and restarted: the
// test binary, running this test again as far as the call. So leave all that
// should happen only once to f.Setup, print nothing before the call, and make
// one call for each test or subtest.
func Check(t *testing.T, s sdk.Service, f Fixture) {
	t.Helper()
	if os.Getenv(wire.EnvHost) != "" {
		if flag.Arg(0) != t.Name() {
			// This call belongs to a parent of the test that is wanted.
			return
		}
		sdk.Serve(s)
		// The test's cleanups run, and the rest of it does not.
		t.SkipNow()
	}
	self, err := os.Executable()
	must(t, err)
	plugin := conform.Plugin{Argv: []string{self, "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$", t.Name()}}
	services, err := conform.Describe(t.Context(), plugin)
	must(t, err)
	if services[0].Kind != string(s.Kind()) || services[0].Code != s.Info().Code {
		t.Fatal("each call of sdktest.Check needs a subtest of its own")
	}
	c, err := f.caseOf(services[0])
	must(t, err)
	must(t, conform.Run(t.Context(), plugin, c, func(r conform.Result) {
		t.Run(r.Check, func(t *testing.T) {
			switch r.Outcome {
			case conform.Failed:
				t.Errorf("%s\n%s", r.Reason, r.Log)
			case conform.Incomplete:
				t.Errorf("%s; see sdktest.Fixture", r.Reason)
			case conform.Skipped:
				t.Skip(r.Reason)
			}
		})
	}))
}

func (f Fixture) caseOf(s *wire.Service) (conform.Case, error) {
	c := conform.Case{Service: s, Rows: f.Rows}
	for _, name := range slices.Sorted(maps.Keys(f.Files)) {
		c.Files = append(c.Files, conform.Sample{Name: name, Data: []byte(f.Files[name])})
	}
	if f.Observe != nil {
		c.Observe = func(context.Context) (string, error) { return f.Observe() }
	}
	if f.Setup != nil {
		f.Settings = f.Setup()
	}
	data, err := json.Marshal(f.Settings)
	if err != nil {
		return c, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&c.Settings)
	return c, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
