package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk/wire/conform"
)

// failures runs `plugin check`, and returns what failed, a line to each check.
func (w *world) failures(args ...string) (text string) {
	w.Helper()
	var report struct {
		Services []struct{ Results []conform.Result }
	}
	// The verdict follows the report, on the other stream.
	out := w.command(1, append([]string{"plugin", "check", "--json"}, args...)...)
	w.check(json.NewDecoder(strings.NewReader(out)).Decode(&report))
	for _, r := range report.Services[0].Results {
		if r.Outcome == conform.Failed {
			text += fmt.Sprintf("%s: %s %q\n", r.Check, r.Reason, r.Log)
		}
	}
	return text
}

func TestCheckOfPython(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.python(".")
	w.contains(w.command(0, "plugin", "check", "xflow-plugin-bzip2", "--set", "level=1"), "Passed 7 checks")
	// Its faulty copies pass their input through, which is quicker.
	script := strings.NewReplacer("bz2.compress(request.input.inline, levels[request.instance])", "request.input.inline",
		"    decompressor = bz2", "    return request.input\n    decompressor = bz2").Replace(w.read("xflow-plugin-bzip2"))
	for want, change := range map[string][2]string{
		"^describes itself: it must serve gRPC's health check": {"plugin, health,", "plugin,"},
		"^round trips: 8388609 bytes.*larger than max":         {", options=limits", ""},
		"^exits with xflow: it would outlive":                  {"os._exit(1)", "server.wait_for_termination()"},
	} {
		w.writeProgram("changed", strings.Replace(script, change[0], change[1], 1))
		if got := w.failures("changed"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("want %s, got:\n%s", want, got)
		}
	}
}

func TestCheckFindsEachFault(t *testing.T) {
	t.Parallel()
	faulty := filepath.Join(t.TempDir(), "faulty")
	newWorld(t, "").check(rig.Build("sdk/internal/faulty", faulty))
	// The first failure must match.
	for args, want := range map[string]string{
		"truncates":                    `round trips: 65536 bytes of text: .* differ from byte 65535`,
		"needs-settings --set mark=2":  `round trips: .*decode, which has no settings`,
		"remembers":                    `decodes elsewhere: .* in a new process`,
		"scribbles":                    `round trips: .*changed its input`,
		"unmarked":                     `damaged input: .*not marked as bad input`,
		"panics":                       `damaged input: .*plugin panicked: no mark.*faulty/main.go`,
		"exits":                        `damaged input: .*exit status 3`,
		"clear":                        `damaged input: it accepted .*\nencrypts: .*in the clear`,
		"tells":                        `keeps secrets: an error shows the secret setting "password"`,
		"logs --set password=hunter2!": `keeps secrets: the log shows .*with=\[secret\]`,
		"drops-versions":               `round trips: .*version 0 .* in place of .*version 17`,
		"cursor-early":                 `resumes from every cursor: .* it lacks`,
		"unbounded":                    `parses: .*past the batch limit`,
		"malformed":                    `parses: .*"1,000" is not in the form of type int`,
		"deaf --plugin-deadline 8s":    `cancellation: .*must return when its context ends`,
		"drops-ends":                   `keeps the ends of files: .* it lacks`,
		"unflushed":                    `formats: record 1 .* neither written nor set aside`,
		"checkpoint-early":             `resumes from every checkpoint: .* it lacks`,
		"stateless":                    `resumes from every checkpoint: .* it has in addition`,
		"discards --set path=sample":   `keeps what is not acknowledged: .* it lacks`,
		"ack-once":                     `repeated acknowledgements: .*no message 1`,
		"appends":                      `repeated writes: .*at once, took effect twice`,
		"forgets":                      `repeated writes: .*after a crash, took effect twice`,
		"buffers":                      `writes: .*nothing of it can be seen`,
		"no-epochs":                    `a new epoch or stream: number 1 of a new epoch`,
	} {
		t.Run(strings.Fields(args)[0], func(t *testing.T) {
			w := newWorld(t, "")
			w.write("sample", `{"id": 1, "name": "a"}`)
			argv := append([]string{faulty, "--code"}, strings.Fields(args)...)
			if !strings.Contains(want, "write") && !strings.Contains(want, "epoch") {
				argv = append(argv, "--sample", "sample")
			}
			if got := w.failures(argv...); !regexp.MustCompile("^"+want).MatchString(got) || strings.Contains(got, "hunter2") {
				t.Errorf("want %s, got:\n%s", want, got)
			}
		})
	}
}
