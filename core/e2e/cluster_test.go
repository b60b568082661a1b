package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

func withBrokers(config string, urls ...string) string {
	return strings.Replace(config, `node "centre" {}`, nodeBlock("centre", `broker = ["`+strings.Join(urls, `", "`)+`"]`), 1)
}

// The small form has three links to one broker in place of three members.
func TestFailoverAtSize(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var urls []string
	var down, up func(member int)
	if *heavy {
		cluster, err := rig.StartCluster(t.TempDir(), 3, 1)
		w.check(err)
		t.Cleanup(cluster.Close)
		urls = cluster.URLs()
		down = func(i int) { cluster[i].Kill() }
		up = func(i int) { w.check(cluster[i].Start()) }
	} else {
		w.broker = rabbit.URL()
		var links []*rig.Proxy
		for range 3 {
			link, url := w.proxy()
			links, urls = append(links, link), append(urls, url)
		}
		down, up = func(i int) { links[i].Cut() }, func(i int) { links[i].Mend() }
	}
	w.write("main.hcl", withBrokers(toLedger("bureau", ""), urls...))
	p := w.site()
	w.awaitFile("ledger", w.fill(1, 1))
	w.awaitSigned("station")
	if *heavy {
		letQueuesSettle()
	}

	// The member that is in use goes each time, with packets on their way.
	step := size(20, 300)
	for member := range urls {
		from := 2 + member*step
		want := w.fill(from, from+step-1)
		w.await("some have arrived", func() bool { return w.applied("bureau") >= from })
		down(member)
		began := time.Now()
		w.awaitFile("ledger", want)
		w.awaitSigned("station")
		next := urls[(member+1)%len(urls)]
		w.awaitOutput(p, fmt.Sprintf("member=amqp://%s", next[strings.Index(next, "@")+1:]))
		t.Logf("all had arrived %s after member %d went", time.Since(began).Round(time.Millisecond), member)
		up(member)
	}
}

// letQueuesSettle gives RabbitMQ the moment that it needs to make a new quorum queue safe from a crash.
func letQueuesSettle() { time.Sleep(2 * time.Second) }

func TestWipedBrokerLosesNothingAtSize(t *testing.T) {
	t.Parallel()
	w, packets := newWorld(t, toLedger("bureau", "")), size(100, 1000)
	broker := w.ownBroker()
	w.broker = broker.URL()
	want := w.fill(1, packets)
	w.node("centre")
	station := w.node("station")
	w.awaitQueued("xflow.bureau.in.normal", packets)
	w.check(broker.Wipe())
	w.check(broker.Start())

	began := time.Now()
	w.node("bureau")
	w.awaitFile("ledger", want)
	w.awaitSigned("station")
	station.Stop()
	if resent := w.logged("station", "resent"); resent == 0 || w.logged("station", "resync") > 0 {
		t.Errorf("%d resends, and %d fresh copies", resent, w.logged("station", "resync"))
	}
	t.Logf("%d packets arrived in %s, after %d resends", packets, time.Since(began).Round(time.Millisecond), w.logged("station", "resent"))
}

func TestTableLockedPastTheConsumerTimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	broker := w.ownBroker("consumer_timeout = 1000")
	// It would look for late consumers only once a minute.
	_, err := broker.Control("eval", "application:set_env(rabbit, channel_tick_interval, 200).")
	w.check(err)
	w.broker = broker.URL()
	db := w.database("postgres", "")
	db.exec(`CREATE TABLE readings (id int, site varchar(20), ph decimal(4,1))`)
	w.write("main.hcl", threeNodes+pipeline("p", "batch { rows = 10 }", inbox(at("station")), parseCSV, db.block("load", at("bureau"), `table = "readings"`)))
	lock, err := db.Begin()
	w.check(err)
	_, err = lock.Exec(`LOCK TABLE readings`)
	w.check(err)
	w.write("in/a.csv", numbered(1, 200))
	w.start("--node", "station,centre")
	bureau := w.node("bureau")
	w.await("the broker has twice taken its packets back", func() bool { return strings.Count(bureau.Output(), "consuming again") >= 2 })
	w.check(lock.Commit())
	db.await(`SELECT count(*), count(DISTINCT id) FROM readings`, "200,200")
	w.awaitSigned("station")
	db.has(`SELECT count(*) FROM readings`, "200")
}

// Each client is a process with a state folder's part of its own, and both sends and receives.
func TestOneHubServesManyClientsAtSize(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	link, url := w.proxy()
	config, clients := `node "centre" {}`+"\n", make([]string, size(4, 100))
	for i := range clients {
		clients[i] = fmt.Sprintf("shop%d", i)
		config += nodeBlock(clients[i], `hub = "centre"`)
		w.write("sales/"+clients[i]+"/"+clients[i], noise(byte(i), 100_000))
	}
	w.write("prices/list", noise(1, 100_000))
	w.write("main.hcl", config+carry("prices", "centre", clients, sealed)+pipeline("sales", sealed,
		block(`extract "folder"`, at(clients...), `path = "sales/${node.name}"`, `settle = "50ms"`), block(`load "folder"`, at("centre"), `path = "gathered"`)))
	hub := w.node("centre", "--broker", url)
	w.await("the hub has connected", func() bool { return link.Open.Load() > 0 })
	for _, client := range clients {
		w.node(client)
		w.await(client+" has started", func() bool { return w.exists(".xflow/" + client + "/state.db") })
	}
	for i, client := range clients {
		w.awaitFile("gathered/"+client, noise(byte(i), 100_000))
		w.awaitFile("out/"+client+"/list", noise(1, 100_000))
		w.awaitSigned(client)
	}
	w.awaitSigned("centre")
	if n := link.Open.Load(); n != 2 {
		t.Errorf("the hub has %d connections", n)
	}
	t.Logf("with %d clients the hub has %d connections, %d plugins, %d descriptors and %d MB; a client has %d MB", len(clients),
		link.Open.Load(), len(hub.Children()), hub.Descriptors(), hub.Memory()/1e6, w.processes[1].Memory()/1e6)
}
