package e2e

import (
	"flag"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/xflow-etl/xflow/internal/rig"
)

var heavy = flag.Bool("heavy", false, "run the tests named AtSize at full size")

// size chooses between a test's form for every run, and that for -heavy.
func size(small, full int) int {
	if *heavy {
		return full
	}
	return small
}

// site starts `xflow run` with the brokers that the files name.
func (w *world) site(args ...string) *rig.Process {
	w.Helper()
	p, err := rig.Start(w.dir, w.env, append([]string{xflow, "run", "--log-level", "debug", "--plugin-dir", pluginDir}, args...)...)
	w.check(err)
	w.processes = append(w.processes, p)
	return p
}

// ownBroker starts a broker that a test may do its worst to.
func (w *world) ownBroker(settings ...string) *rig.Rabbit {
	w.Helper()
	r, err := rig.StartRabbit(w.TempDir(), 1, settings...)
	w.check(err)
	w.Cleanup(r.Close)
	return r
}

func nodeBlock(name string, settings ...string) string {
	return block(fmt.Sprintf("node %q", name), settings...)
}

func setting(name, value string) string { return fmt.Sprintf("%s = %q", name, value) }

// carry is a pipeline from the folder NAME at one node to out/NODE at others.
func carry(name, from string, to []string, more ...string) string {
	return pipeline(name, strings.Join(more, "\n"), block(`extract "folder"`, at(from), setting("path", name), `settle = "50ms"`),
		block(`load "folder"`, at(to...), `path = "out/${node.name}"`))
}

// ownOnly is the account that docs/security.md gives a node: it may use its own
// exchange and queues, and publish to the exchanges of hubs.
func ownOnly(node string, hubs ...string) rig.Account {
	own := `^xflow\.` + regexp.QuoteMeta(node) + `(\..*)?$`
	account := rig.Account{Name: node, Configure: own, Write: own, Read: own}
	for _, hub := range hubs {
		account.Write += `|^xflow\.` + regexp.QuoteMeta(hub) + `$`
	}
	return account
}

// admit gives accounts their rights on the virtual host of url.
func (w *world) admit(r *rig.Rabbit, url string, accounts ...rig.Account) {
	w.Helper()
	w.check(r.Admit(path.Base(url), accounts...))
}

func asUser(user, url string) string {
	return strings.Replace(url, "//"+rig.RabbitUser+":", "//"+user+":", 1)
}

// awaitRefusal waits until a node has logged a refusal with a reason, both to its output and to its task log.
func (w *world) awaitRefusal(p *rig.Process, node, reason string) {
	w.Helper()
	w.awaitOutput(p, strings.ReplaceAll(reason, `"`, `\"`))
	query := fmt.Sprintf(`SELECT count(*) FROM log WHERE action = 'refused' AND instr(detail, '%s')`, strings.ReplaceAll(reason, "'", "''"))
	w.await("the task log has "+reason, func() bool { return slowly(w.count(node, query) > 0) })
}

func (w *world) awaitSigned(node string) {
	w.Helper()
	w.await("the outbox of "+node+" is empty", func() bool { return len(w.outbox(node)) == 0 })
}

func (w *world) awaitQueued(queue string, messages int) {
	w.Helper()
	w.await(fmt.Sprintf("%s holds %d messages", queue, messages), func() bool { return slowly(w.queue(queue).Messages >= messages) })
}
