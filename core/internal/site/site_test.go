package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

const basin = `
node "centre" {}
node "station" { hub = "centre" }
node "bureau" { hub = "centre" }
pipeline "p" {
  extract "folder" {
    at   = "station"
    path = "in"
  }
  load "folder" {
    at   = ["centre", "bureau"]
    path = "out"
  }
}`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t *testing.T, text string) Files {
	t.Helper()
	path := filepath.Join(t.TempDir(), "main.hcl")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return Files{Paths: []string{path}}
}

func loadBasin(t *testing.T) *config.Config {
	t.Helper()
	c, problems, err := writeFiles(t, basin).Load()
	check(t, err)
	check(t, Verdict(problems))
	return c
}

// lock takes a node's state as its process would, until the test ends.
func lock(t *testing.T, f Folder, node string, relay bool) *store.Store {
	t.Helper()
	state, err := f.lock(node, relay)
	check(t, err)
	t.Cleanup(func() { check(t, state.Close()) })
	return state
}

// stopped returns a folder in which some nodes have run.
func stopped(t *testing.T, nodes ...string) Folder {
	t.Helper()
	f := Folder(t.TempDir())
	for _, node := range nodes {
		state, err := f.lock(node, false)
		check(t, err)
		check(t, state.Close())
	}
	return f
}

func visitAll(t *testing.T, f Folder, c *config.Config) Clients {
	t.Helper()
	clients, err := f.VisitAll(c.Nodes)
	check(t, err)
	t.Cleanup(clients.Close)
	return clients
}

func wantUsageError(t *testing.T, err error, text string) {
	t.Helper()
	if _, usage := errors.AsType[UsageError](err); !usage || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a usage error with %q", err, text)
	}
}

func TestANodeHasOneProcessAndAnyNumberOfRelays(t *testing.T) {
	f := stopped(t, "station")
	lock(t, f, "centre", false)
	if _, err := f.lock("centre", false); !errors.Is(err, store.ErrInUse) {
		t.Fatalf("a second process got %v", err)
	}
	first, second := lock(t, f, "centre", true), lock(t, f, "centre", true)
	if first.Dir() == second.Dir() {
		t.Fatal("two relays share a folder")
	}
	clients := visitAll(t, f, loadBasin(t))
	if len(clients) != 4 || fmt.Sprint(clients.Stopped()) != "[station]" {
		t.Errorf("%d clients, of which %v are stopped", len(clients), clients.Stopped())
	}
}

func TestSentNamesWhatIsWrong(t *testing.T) {
	c := loadBasin(t)
	sender := visitAll(t, stopped(t, "station"), c)
	for to, want := range map[string]int{"": 2, "bureau": 1} {
		streams, err := sender.Sent(c, "p", to)
		if err != nil || len(streams) != want {
			t.Errorf("to %q: %d streams, want %d; %v", to, len(streams), want, err)
		}
	}
	_, err := sender.Sent(c, "q", "")
	wantUsageError(t, err, `no pipeline "q"`)
	_, err = sender.Sent(c, "p", "buraeu")
	wantUsageError(t, err, `"bureau"`)
	_, err = visitAll(t, stopped(t, "bureau"), c).Sent(c, "p", "")
	wantUsageError(t, err, "the sender, station")
}

// answering is a host that fails the requests for one recipient, and answers the rest.
func answering(f Folder, failing string) Host {
	return func(ctx context.Context) error {
		state, err := f.lock("station", false)
		if err != nil {
			return err
		}
		defer state.Close()
		for pause.For(ctx, pollInterval/10) {
			requests, err := state.Requests()
			if err != nil {
				return err
			}
			for _, asked := range requests {
				var reply node.Reply
				if strings.Contains(string(asked.Request), failing) {
					reply.Error = "it is away"
				}
				text, err := json.Marshal(reply)
				if err := errors.Join(err, state.Answer(asked.ID, text)); err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	}
}

func TestAskSendersHostsAStoppedSenderUntilItHasAnswered(t *testing.T) {
	c := loadBasin(t)
	f := stopped(t, "station")
	streams, err := visitAll(t, f, c).Sent(c, "p", "")
	check(t, err)
	for want, host := range map[string]Host{
		"<nil>":                         answering(f, "nobody"),
		"station to bureau: it is away": answering(f, "bureau"),
		"no broker":                     func(context.Context) error { return errors.New("no broker") },
		"station to centre: " + errUnanswered.Error(): func(context.Context) error { return nil },
	} {
		_, err := AskSenders(t.Context(), streams, node.Verify, host)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		left, err := streams[0].Sender.Store.Requests()
		if err != nil || len(left) > 0 {
			t.Errorf("%s: %d requests were not withdrawn; %v", want, len(left), err)
		}
	}
}

func layoutOf(c *config.Config, brokers map[string]sdk.Secret) Layout {
	l := Layout{Config: c, Routes: route.New(c)}
	for _, n := range c.Nodes {
		if broker, here := brokers[n.Name]; here {
			l.Plans = append(l.Plans, &config.Plan{Node: n, Broker: broker})
		}
	}
	return l
}

func TestAStreamMayNotLeaveTheEmbeddedTransport(t *testing.T) {
	c := loadBasin(t)
	check(t, layoutOf(c, map[string]sdk.Secret{"centre": "", "station": "", "bureau": ""}).checkEmbedded())
	check(t, layoutOf(c, map[string]sdk.Secret{"station": "amqp://hub"}).checkEmbedded())
	wantUsageError(t, layoutOf(c, map[string]sdk.Secret{"centre": "", "station": ""}).checkEmbedded(), `also passes "bureau"`)
}

func TestOtherNodesOrBrokersNeedARestart(t *testing.T) {
	c := loadBasin(t)
	s := &Site{layout: layoutOf(c, map[string]sdk.Secret{"station": "amqp://a"})}
	for _, brokers := range []map[string]sdk.Secret{{"station": "amqp://b"}, {"bureau": "amqp://a"}, {"station": "amqp://a", "bureau": "amqp://a"}} {
		if err := s.reload(t.Context(), layoutOf(c, brokers)); !errors.Is(err, errRestart) {
			t.Errorf("with %d nodes: got %v", len(brokers), err)
		}
	}
}

func TestSupervisorStartsNothingForFilesThatCannotBeRead(t *testing.T) {
	var shown string
	state := filepath.Join(t.TempDir(), "state")
	s := Supervisor{Stop: t.Context(), Log: slog.New(slog.DiscardHandler), Choice: Choice{
		Files: writeFiles(t, `node "a" {`), State: Folder(state),
		ShowProblems: func(p *config.Problems) { shown = p.String() },
		StartPlugins: func(context.Context) (*service.Manager, error) { return nil, errors.New("plugins were started") },
	}}
	_, err := s.Run(t.Context())
	wantUsageError(t, err, "1 error")
	if _, err := os.Stat(state); err == nil || !strings.Contains(shown, "main.hcl") {
		t.Errorf("the state folder was made, or this does not name the file: %s", shown)
	}
}
