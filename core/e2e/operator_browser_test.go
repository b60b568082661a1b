package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A browser is a tab of a headless Chromium that can reach only loopback.
type browser struct {
	*world
	do   func(...chromedp.Action[chromedp.Void])
	text func(expression string) string
}

func (w *world) browser() *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(*patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	if path := os.Getenv("XFLOW_TEST_CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.Context()), 2**patience)
	w.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	w.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	w.Cleanup(cancel)
	return &browser{
		world: w,
		do: func(steps ...chromedp.Action[chromedp.Void]) {
			w.Helper()
			w.check(chromedp.Do(ctx, steps...))
		},
		text: func(expression string) string {
			w.Helper()
			text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
			w.check(err)
			return text
		},
	}
}

// sees waits until the visible text of the first element that a selector finds has some parts.
func (b *browser) sees(selector string, parts ...string) (text string) {
	b.Helper()
	for _, part := range parts {
		if !rig.Eventually(*patience, func() bool {
			text = b.text(fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility())?.innerText ?? ""`, selector))
			return slowly(strings.Contains(text, part))
		}) {
			b.Fatalf("%s never had %q, but %s", selector, part, cmp.Or(text, "nothing"))
		}
	}
	return text
}

func (b *browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector), chromedp.NodeVisible))
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	const token, name = "a-token-for-this-test", `<script>document.title="run"<img src=x onerror=alert(1)>.csv`
	w := newWorld(t, "")
	db := w.database("postgres", "")
	db.exec(`CREATE TABLE readings (id int, site varchar(3), ph numeric)`)
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV, sealed, db.block("load", at("bureau"), `table = "readings"`)))
	w.write("in/"+name, "id,site,ph\n1,a,1\n2,<b>kept</b>,2\n3,dropped,3\n")
	w.env = []string{"XFLOW_HTTP_TOKEN=" + token}
	p := w.start("--http", ":0")
	b := w.browser()

	b.do(chromedp.Navigate(w.consoleOf(p)))
	b.text(`(window.faults = [], ["error", "unhandledrejection", "securitypolicyviolation"].map(
		(kind) => addEventListener(kind, (e) => faults.push(e.message ?? e.reason ?? e.violatedDirective))))`)
	b.sees("#login", "needs its token")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
	b.sees("#verdict", "2 items set aside")
	b.sees("#bands", "station", "centre", "bureau")
	w.await("two links and two plots are drawn", func() bool {
		return slowly(b.text(`document.querySelectorAll("#links .line, .plot .trend").length`) == "4")
	})
	b.click(`nav a[href="#pipelines"]`)
	b.sees(".stages", "csv", "lz4", "xchacha20", "postgres")

	b.click(`nav a[href="#trace"]`)
	b.do(chromedp.SendKeys(chromedp.CSS("#query"), "<script>\r"))
	b.sees(".journey", name, "arrived", "relayed to bureau")
	event := b.sees(".journey summary code", "-")
	b.text(`document.getElementById("query").value = ""`)
	b.do(chromedp.SendKeys(chromedp.CSS("#query"), event+"\r"))
	b.sees(`.journey[data-key^="`+event+`"]`, name, "load postgres")

	b.click(`nav a[href="#aside"]`)
	b.sees("#items", name, "<b>kept</b>", "dropped")
	if made := b.text(`document.querySelectorAll("main script, main img, .chip b").length`); made != "0" {
		t.Errorf("names and values became %s elements", made)
	}
	b.click(`.item [data-action="drop"][data-id="2"]`)
	b.click("#confirm-yes")
	b.sees("#aside-note", "Dropped 1 item")
	db.exec(`ALTER TABLE readings ALTER site TYPE text`)
	b.click(`.item [data-action="retry"][data-id="1"]`)
	db.await(`SELECT id, site FROM readings ORDER BY id`, "1,a;2,<b>kept</b>")
	b.sees("#items", "Nothing is set aside")
	b.sees("#verdict", "All is well")

	b.click(`nav a[href="#overview"]`)
	db.exec(`ALTER TABLE readings RENAME TO away`)
	w.write("in/b.csv", numbered(4, 4))
	b.sees(`#streams [data-state="held"]`, "at bureau", "readings")
	db.exec(`ALTER TABLE away RENAME TO readings`)
	b.sees("#verdict", "All is well")

	p.Kill()
	b.sees(".stale #verdict", "No news from xflow")
	if faults := b.text("faults"); faults != "" || strings.Contains(p.Output(), token) {
		t.Errorf("the page had faults (%s), or the token was logged", faults)
	}
}
