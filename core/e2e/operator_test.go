package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A streamStatus is part of what `xflow status --json` says of a stream.
type streamStatus struct {
	Pipeline, State, Reason, At string
	Backlog                     *struct{ Packets int }
}

// awaitState waits until status has the stream of pipeline p in a state.
func (w *world) awaitState(state string, args ...string) (found streamStatus) {
	w.Helper()
	w.await("the stream is "+state, func() bool {
		var report struct{ Streams []streamStatus }
		w.check(json.Unmarshal([]byte(w.command(0, append([]string{"status", "--json"}, args...)...)), &report))
		for _, s := range report.Streams {
			if found = s; s.Pipeline == "p" && strings.Contains(state, s.State) {
				return true
			}
		}
		return slowly(false)
	})
	return found
}

const atEase = "idle or flowing"

// consoleOf returns the URL at which a process with --http serves.
func (w *world) consoleOf(p *rig.Process) string {
	w.Helper()
	w.awaitOutput(p, "serving the console")
	return regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+)/`).FindStringSubmatch(p.Output())[1]
}

// awaitPage waits until a URL's status and body, as "200 OK\nbody", match.
func (w *world) awaitPage(url, pattern string) (page string) {
	w.Helper()
	matches := rig.Eventually(*patience, func() bool {
		request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, url, nil)
		w.check(err)
		response, err := http.DefaultClient.Do(request)
		w.check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		w.check(err)
		page = response.Status + "\n" + string(body)
		return slowly(regexp.MustCompile(pattern).MatchString(page))
	})
	if !matches {
		w.Fatalf("%s never had %s:\n%s", url, pattern, page)
	}
	return page
}

func TestOutageOfTheTargetShowsEverywhereAndClears(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	db := w.database("postgres", "")
	link, err := rig.StartProxy(postgres.Address)
	w.check(err)
	t.Cleanup(link.Close)
	load := strings.Replace(db.block("load", at("bureau"), intoReadings), postgres.Address, link.Address, 1)
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV, sealed, load))
	w.write("in/a.csv", numbered(1, 2))
	var sites []string
	for _, node := range []string{"centre", "station", "bureau"} {
		sites = append(sites, w.consoleOf(w.node(node, "--http", ":0")))
	}
	db.await(allIDs, "1;2")

	link.Cut()
	w.write("in/b.csv", numbered(3, 3))
	if s := w.awaitState("held", "--node", "station"); s.At != "bureau" || s.Backlog.Packets != 1 {
		t.Errorf("the sender says %+v", s)
	}
	w.contains(w.command(1, "status", "--check"), `p/folder from station to bureau is held: load "postgres"`)
	w.contains(w.command(0, "trace", "b.csv"), "✗ bureau", "under way", `held: load "postgres"`)
	for i, site := range sites {
		why := "postgres"
		if i == 0 {
			why = "sealed"
		}
		pages := w.awaitPage(site+"/metrics", `xflow_stream_fault\{at="bureau".*`+why+`.*state="held".* 1`) +
			w.awaitPage(site+"/api/status", `"state":"held","reason":"[^}]*`+why) + w.awaitPage(site+"/readyz", "^503") + w.awaitPage(site+"/healthz", "^200")
		if strings.Contains(pages, rig.DatabasePassword) || strings.Contains(pages, rig.RabbitPassword) {
			t.Error("a password was served")
		}
	}

	link.Mend()
	db.await(allIDs, "1;2;3")
	for _, site := range sites {
		w.awaitPage(site+"/readyz", "^200")
		if strings.Contains(w.awaitPage(site+"/metrics", `xflow_stream_state\{.*state="held".* 0`), "xflow_stream_fault") {
			t.Error("the fault has stayed")
		}
	}
	w.awaitPage(sites[2]+"/metrics", `xflow_rows_total\{.*role="recipient".*\} 3\n`)
	w.contains(w.command(0, "status", "--check"), "OK")
}

func TestWhatIsStuckIsNeverWell(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", ""))
	link, through := w.proxy()
	alone := []string{"--node", "station", "--silence", "500ms"}
	hub := w.consoleOf(w.node("centre", "--http", ":0", "--silence", "500ms"))
	station := w.node("station", "--broker", through)
	w.awaitState("idle", alone...)
	w.write("in/a.txt", "a")
	w.contains(w.awaitState("silent", alone...).Reason, "bureau owes a receipt")
	w.awaitPage(hub+"/readyz", "(?s)^503.*is silent")
	w.node("bureau")
	w.awaitState(atEase, alone...)
	w.awaitPage(hub+"/readyz", "^200")

	link.Cut()
	w.contains(w.awaitState("offline", alone...).Reason, "broker")
	link.Mend()
	w.awaitState(atEase, alone...)

	station.Signal(syscall.SIGSTOP)
	w.contains(w.command(1, "status", "--check"), "station does not answer")
	station.Kill()
	w.contains(w.command(1, "status", "--check"), "station is not running")
}

func TestTraceAtTheSenderShowsBothRecipients(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, threeNodes+`node "harbour" { hub = "centre" }`+"\n"+pipeline("p", smallBatches, inbox(at("station")), sealed,
		block(`load "folder"`, at("bureau", "harbour"), `path = "out/${node.name}"`)))
	w.write("in/2026/report.csv", noise(1, 200<<10))
	w.start("--node", "centre,bureau")
	w.once(0, "--node", "station")
	w.awaitFile("out/bureau/2026/report.csv", w.read("in/2026/report.csv"))
	if text := w.command(0, "trace", "report.csv", "--node", "station"); !regexp.MustCompile(`harbour +under way`).MatchString(text) {
		t.Errorf("before harbour has run:\n%s", text)
	}
	w.node("harbour")
	w.once(0, "--node", "station", "--wait")
	w.contains(w.command(0, "trace", "report.csv", "--node", "station", "--export", "receipts"),
		"✓ bureau", "✓ harbour", "through centre", "4 packets", "compress lz4", "encrypt xchacha20", "receipt from harbour")

	// A receipt is checked with nothing but the signer's public key.
	w.write("elsewhere/keys/harbour.pub", w.read(".xflow/keys/harbour.pub"))
	receipts, _ := filepath.Glob(w.path("receipts/harbour-*"))
	if len(receipts) != 1 {
		t.Fatalf("the receipts are %v", receipts)
	}
	w.contains(w.command(0, "inspect", receipts[0], "--state", "elsewhere"), "signature valid", "packets 1 to 4")
	receipt, err := os.ReadFile(receipts[0])
	w.check(err)
	w.write("altered", strings.Replace(string(receipt), `"seq":4`, `"seq":5`, 1))
	w.contains(w.command(1, "inspect", "altered", "--state", "elsewhere"), "signature invalid")

	w.contains(w.command(0, "inspect", receipts[0], "--json"), `"stages": []`)

	var traced struct{ Journeys []struct{ Event string } }
	report := w.command(0, "trace", "report.csv", "--json")
	w.contains(report, `"seconds": `)
	w.check(json.Unmarshal([]byte(report), &traced))
	w.contains(w.command(0, "trace", traced.Journeys[0].Event, "--node", "centre"), "relayed to bureau", "relayed to harbour")
	if w.command(1, "trace", "report.csv", "--node", "centre"); len(w.holding(w.path(".xflow/centre"), "report.csv")) > 0 {
		t.Error("the hub has learnt the name")
	}
}

func TestTraceCrossesATransformingHub(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV,
		block(`transform "validate"`, at("centre"), `rules = { "too high" = row.ph < 14 }`), db.block("load", at("bureau"), intoReadings)))
	w.write("in/a.csv", "id,site,ph\n1,a,1\n2,b,20\n")
	w.once(3, "--wait")
	own := w.command(0, "trace", "a.csv", "--node", "station")
	w.contains(own, "2 rows", "! centre", "set aside 1 item", "every recipient beyond has signed")
	event := regexp.MustCompile(`event (\S+)`).FindStringSubmatch(own)[1]
	w.contains(w.command(0, "trace", event), "transform validate", "applied from centre", "load sqlite")
	w.contains(w.command(0, "trace", "a.csv"), "! bureau", "1 row: too high")
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const name = "\x1b]0;title\x07\x1b[2J\u009b\u202e\r\n\xb1.txt"
	// A source that is missing holds its stream, with a reason that names it.
	missing := block(`extract "folder"`, at("station"), `path = "\u001b]0;title\u0007\u001b[2J\u009b\u202e\r\n"`)
	w := newWorld(t, relayed("", "")+"\n"+pipeline("held", missing, block(`load "folder"`, at("bureau"), `path = "other"`)))
	w.write("in/"+name+"/a", "a")
	// A file where its folder belongs has it set aside.
	w.write("out/"+name, "in the way")
	p := w.start()
	w.awaitOutput(p, "is set aside")
	w.awaitOutput(p, "does not exist")
	for _, text := range []string{w.command(0, "status"), w.command(0, "aside", "list"), w.command(0, "trace", "title"), p.Output()} {
		if w.contains(text, "title"); strings.ContainsAny(text, "\x1b\x07\u009b\u202e\r") {
			t.Errorf("it printed %q", text)
		}
	}
}
