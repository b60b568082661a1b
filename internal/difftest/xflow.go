package difftest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

// The exit statuses of xflow.
const (
	statusDone      = 0
	statusFailed    = 1
	statusUsage     = 2
	statusAnnounced = 3
)

// limits end a command that is held, or that would never end.
var limits = []string{"--patience", "2s", "--timeout", "3m"}

// An xflow is the program under test, with one case's files.
type xflow struct {
	program, dir string
	// running is the node that start left running, or nil.
	running *rig.Process
	// warned holds the last warning that named each table. The caller removes them.
	warned map[string]string
	// raised holds the reason of each doubt that the source's node has logged, by table, even if it has ended. The caller removes them.
	raised map[string]string
}

// configuration returns the pipeline of a case, given the setting that names each database.
func (c *Case) configuration(settings [2]string, mode Mode) string {
	var text strings.Builder
	text.WriteString("node \"source\" {}\nnode \"target\" { hub = \"source\" }\npipeline \"p\" {\n")
	block := func(kind string, e end, lines ...string) {
		fmt.Fprintf(&text, "  %s %q {\n    at = %q\n    %s\n", kind, c.Pair.Kinds[e], e, settings[e])
		for _, line := range lines {
			fmt.Fprintf(&text, "    %s\n", line)
		}
		text.WriteString("  }\n")
	}
	if c.batchRows > 0 {
		fmt.Fprintf(&text, "  batch { rows = %d }\n", c.batchRows)
	}
	if c.Pair.TwoWay {
		var names []string
		for _, t := range c.tables {
			names = append(names, fmt.Sprintf("%q", t.name))
		}
		for _, e := range c.Pair.writers() {
			block("extract", e, fmt.Sprintf("mode = %q", mode.Name), "tables = ["+strings.Join(names, ", ")+"]")
			block("load", e, `conflict = "newest"`)
		}
	} else {
		block("extract", source, fmt.Sprintf("mode = %q", mode.Name))
		lines := []string{fmt.Sprint("create = ", c.create)}
		if c.alters {
			// A release that is older than the setting can still run the other cases.
			lines = append(lines, "alter = true")
		}
		block("load", target, lines...)
	}
	return text.String() + "}\n"
}

func newXflow(program, dir, configuration string) (*xflow, error) {
	x := &xflow{program: program, dir: dir, warned: map[string]string{}, raised: map[string]string{}}
	return x, x.configure(configuration)
}

func (x *xflow) configure(configuration string) error {
	return os.WriteFile(filepath.Join(x.dir, "main.hcl"), []byte(configuration), 0o600)
}

// An exit is how a command ended.
type exit struct {
	status int
	stdout []byte
	// message is what it printed beside its log.
	message string
}

func (e exit) String() string { return fmt.Sprintf("status %d: %s", e.status, e.message) }

func (x *xflow) command(ctx context.Context, args ...string) (exit, error) {
	cmd := exec.CommandContext(ctx, x.program, append(args, "--log-format", "json")...)
	var stdout, stderr bytes.Buffer
	cmd.Dir = x.dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	var exited *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exited) {
		return exit{}, err
	}
	return exit{status: cmd.ProcessState.ExitCode(), stdout: stdout.Bytes(), message: x.readLog(stderr.String())}, nil
}

// inDoubt is the message with which a doubt is logged.
const inDoubt = "in doubt"

// excuses reports whether a warning may excuse a difference. A doubt is looked up instead,
// and the rows that a renamed table "had before" are all xflow's own.
func excuses(message string) bool {
	return message != inDoubt && !strings.HasPrefix(message, "the table had rows before")
}

// readLog notes the tables that doubts and warnings name, and returns the lines that are not the log's.
func (x *xflow) readLog(output string) string {
	var others strings.Builder
	for line := range strings.Lines(output) {
		var entry struct{ Level, Msg, Node, Table, Reason string }
		switch {
		case json.Unmarshal([]byte(line), &entry) != nil:
			others.WriteString(line)
		case entry.Msg == inDoubt && entry.Node == source.String():
			x.raised[entry.Table] = entry.Reason
		case entry.Level == "WARN" && entry.Table != "" && excuses(entry.Msg):
			// A doubt counts only while it stands.
			x.warned[entry.Table] = entry.Msg
		}
	}
	return strings.TrimSpace(others.String())
}

// start leaves the nodes running.
func (x *xflow) start() (err error) {
	if x.running != nil {
		return nil
	}
	x.running, err = rig.Start(x.dir, nil, x.program, "run", "--log-format", "json")
	if err != nil {
		return err
	}
	rig.Eventually(time.Minute, func() bool { return strings.Contains(x.running.Output(), `"running"`) || !x.running.Running() })
	return nil
}

// stop ends the running nodes, with kill -9 or by asking. It returns an exit
// other than status 0 if they had ended by themselves, or did not stop cleanly.
func (x *xflow) stop(force bool) exit {
	p := x.running
	if p == nil {
		return exit{}
	}
	x.running = nil
	status := statusDone
	if force && p.Running() {
		p.Kill()
	} else {
		status = p.Stop()
	}
	return exit{status: status, message: x.readLog(p.Output())}
}

// report runs a command that takes --json, and decodes what it prints.
func (x *xflow) report(ctx context.Context, into any, args ...string) (exit, error) {
	e, err := x.command(ctx, append(args, "--json")...)
	if err != nil {
		return e, err
	}
	if err := json.Unmarshal(e.stdout, into); err != nil {
		return e, fmt.Errorf("xflow %s ended with %s", strings.Join(args, " "), e)
	}
	return e, nil
}

// A doubt is one that stands. Its table is "" if it is about them all.
type doubt struct {
	Table, Reason string
	// Heal is set if xflow has undertaken to mend the table by itself.
	Heal bool
}

// doubts returns those that stand. A release without that command has none.
func (x *xflow) doubts(ctx context.Context) ([]doubt, error) {
	var report struct{ Doubts []doubt }
	e, err := x.report(ctx, &report, "doubts")
	if err != nil && e.status != statusUsage {
		return nil, err
	}
	return report.Doubts, nil
}

// reasons returns the reason for each table that is in doubt.
func reasons(doubts []doubt) map[string]string {
	tables := map[string]string{}
	for _, d := range doubts {
		tables[d.Table] = d.Reason
	}
	return tables
}

// aside returns the rows that the nodes at some ends keep set aside.
func (x *xflow) aside(ctx context.Context, ends []end) (rows []asideRow, err error) {
	for _, e := range ends {
		var report struct {
			Items []struct {
				Table, Op, Reason string
				Values            []struct{ Column, Text string }
			}
		}
		if _, err := x.report(ctx, &report, "aside", "list", "--node", e.String()); err != nil {
			return nil, err
		}
		if len(report.Items) == 0 {
			continue
		}
		if _, err := x.report(ctx, &report, "aside", "show", "1-999999999", "--node", e.String()); err != nil {
			return nil, err
		}
		for _, item := range report.Items {
			values := row{}
			for _, v := range item.Values {
				values[v.Column] = v.Text
			}
			rows = append(rows, asideRow{table: item.Table, op: item.Op, reason: item.Reason, values: values})
		}
	}
	return rows, nil
}
