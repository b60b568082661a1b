package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
)

const (
	// A node that is being started has restartPatience to take its state folder, or startPatience if it has none yet.
	restartPatience = time.Second
	startPatience   = 5 * time.Second
	// What is waited for is first logged after tellAfter, then when it changes but no more often, and every tellEvery at least.
	tellAfter = time.Second
	tellEvery = 30 * time.Second
)

// awaitFlags are those of the commands that wait for a pipeline.
type awaitFlags struct {
	state stateFlags
	run   runFlags
	to    string
}

func newAwaitFlags(cmd *cobra.Command) *awaitFlags {
	f := &awaitFlags{run: runFlags{idle: true}}
	f.state.register(cmd)
	f.run.registerLink(cmd)
	cmd.Flags().Lookup("patience").Usage = "how long a stream may stay held"
	cmd.Flags().StringVar(&f.to, "to", "", "only for this recipient `node`")
	return f
}

// await puts a request to the senders of the pipeline that args name, if check accepts their streams.
func (f *awaitFlags) await(a *app, cmd *cobra.Command, args []string, r node.Request, check func([]site.SentStream) error) ([]site.SentStream, []node.Reply, error) {
	if err := f.run.check(cmd); err != nil {
		return nil, nil, err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if f.run.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.run.timeout, errTimeout)
		defer cancel()
	}
	c, p, clients, err := f.visit(ctx, args)
	if err != nil {
		return nil, nil, err
	}
	defer clients.Close()
	streams, err := clients.Extracted(c, p, f.to)
	if err == nil {
		err = check(streams)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, sender := range p.Senders() {
		if _, here := clients.Find(sender); !here && len(f.state.nodes) == 0 {
			a.log.Warn("a node on another machine sends too; run this there for what it has", "node", sender)
		}
	}
	f.run.configFlags, f.run.awaited = f.state.configFlags, p.ID
	r.Patience = f.run.patience
	progress := &waitLog{log: a.log, last: time.Now()}
	replies, err := site.LongRequest{Request: r, Host: a.host(&f.run, args[1:]), Tell: progress.tell}.Await(ctx, streams)
	if errors.Is(err, errTimeout) {
		err = exitError{exitTimeout, fmt.Errorf("--timeout passed while waiting: %s", printable(progress.pending))}
	}
	return streams, replies, err
}

// visit opens the state of the nodes here, once any that is being started has taken its own. If no
// node has ever run here, they get state as they would from xflow run.
func (f *awaitFlags) visit(ctx context.Context, args []string) (*config.Config, *config.Pipeline, site.Clients, error) {
	c, clients, err := f.state.visit(args[1:])
	if err != nil {
		return nil, nil, nil, err
	}
	clients.Close()
	p, err := site.FindPipeline(c, args[0])
	if err != nil {
		return nil, nil, nil, err
	}
	// The visit has checked their names.
	nodes, _ := site.SelectNodes(c, f.state.nodes)
	folder := f.state.folder()
	patience := restartPatience
	if len(clients) == 0 {
		patience = startPatience
	}
	site.AwaitStart(ctx, patience, func() bool { return slices.ContainsFunc(p.Senders(), folder.Runs) })
	if err := folder.Found(c, nodes); err != nil {
		return nil, nil, nil, err
	}
	clients, err = folder.Visit(nodes)
	return c, p, clients, err
}

// A waitLog logs what a command is waiting for.
type waitLog struct {
	log *slog.Logger
	// pending is the latest, and told what was logged at last.
	pending, told string
	last          time.Time
}

func (t *waitLog) tell(pending []string) {
	t.pending = strings.Join(pending, "; ")
	if since := time.Since(t.last); since > tellEvery || (since > tellAfter && t.pending != t.told) {
		t.log.Info("waiting", "for", t.pending)
		t.told, t.last = t.pending, time.Now()
	}
}
