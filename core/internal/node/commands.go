package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/catchup"
	"github.com/xflow-etl/xflow/core/internal/cutover"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// A command is a request about one stream, at the node that extracts.
type command struct {
	Request
	env  *env
	task outbound
	to   *send.Recipient
	// tell is given what it is waiting for.
	tell func(pending []string)
}

// run ends with the pipeline, if not sooner.
func (c command) run(ctx context.Context) (reply Reply, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.task.life, cancel)()
	switch c.Action {
	case Verify, Repair, Reclaim:
		reply.Tables, err = c.task.source.auditor.Verify(ctx, c.verifier())
	case Resync:
		reply.Copied, err = c.resyncTables(ctx)
	case List:
		reply.Listed, err = verify.ListTables(ctx, c.to)
	case Wait:
		reply.Status, err = c.wait(ctx)
	case Cutover:
		reply.Cutover, err = c.cutover(ctx)
	default:
		err = fmt.Errorf("the running node cannot %s", c.Action)
	}
	reply.IsRetired = c.to.State().Retired
	if err != nil && c.task.life.Err() != nil {
		err = errRestarted
	}
	return reply, err
}

// errRestarted is the error of a command whose pipeline has been stopped.
var errRestarted = errors.New("the pipeline was stopped meanwhile, as by a reload; run this again")

func (c command) verifier() *verify.Verifier {
	return &verify.Verifier{
		Route: c.to.Route, Sender: c.to, Via: c.env.link, Answers: &c.env.answers, Scratch: c.env.scratch(), Tables: c.Tables,
		Doubts: c.task.blocks.Doubts(c.to.Route.Extract), Repair: c.Action == Repair || c.Action == Reclaim, Reclaim: c.Action == Reclaim,
	}
}

func (c command) resyncTables(ctx context.Context) ([]string, error) {
	all, err := verify.ListTables(ctx, c.to)
	if err != nil {
		return nil, err
	}
	tables, err := verify.Choose(c.Tables, all)
	if err != nil {
		return nil, err
	}
	return tables, c.to.ResyncTables(tables, "an operator asked for it")
}

func (c command) waiter() *catchup.Waiter {
	records := catchup.Records{Node: c.env.name, Pipeline: c.to.Route.Pipeline, Store: c.env.store, Healing: c.task.source.auditor.Healing}
	return &catchup.Waiter{Stream: c.env.catchupStream(c.to), Records: records, Patience: c.Patience, Tell: c.tell}
}

func (c command) copies() bool { return c.task.blocks.Plan.Copies[c.to.Route.Extract] }

func (c command) wait(ctx context.Context) (catchup.Status, error) {
	if !c.copies() {
		return c.waiter().Wait(ctx)
	}
	return c.waiter().WaitForCopies(ctx, func(ctx context.Context) ([]verify.TableReport, error) {
		v := c.verifier()
		v.Tallies = true
		return c.task.source.auditor.Verify(ctx, v)
	})
}

func (c command) cutover(ctx context.Context) (cutover.Outcome, error) {
	if c.to.State().Retired {
		return cutover.Outcome{}, fmt.Errorf("%s is retired; name another recipient with --to", c.Recipient)
	}
	files := c.env.link.Files()
	run := &cutover.Run{
		Waiter: c.waiter(), Verifier: c.verifier(), QuietPeriod: c.QuietPeriod, Captures: c.captures, Copies: c.copies(), Key: files.Self.Signing,
		Claim: func(ctx context.Context) (func(), error) { return c.task.source.auditor.Claim(ctx, c.Recipient) },
		Keys: func(node string) []identity.PublicKey {
			// Without its key, the recipient could not have been asked anything.
			keys, _ := files.Ring.Keys(node)
			return keys
		},
	}
	return run.Do(ctx)
}

// captures reports whether every write to the source shows in the stream. A doubt that was
// dismissed, and whose cause lasts, may be about a table that is not followed.
func (c command) captures() (bool, error) {
	dismissed, err := c.env.store.HasDismissed(doubt.Doubter(c.to.Route.Pipeline, c.to.Route.Extract))
	if err != nil || dismissed || c.copies() {
		return false, err
	}
	all, err := c.env.store.Work()
	return slices.ContainsFunc(all, func(w store.Work) bool { return w.Task == c.Task && w.Captures && !w.Polls }), err
}

func (e *env) catchupStream(to *send.Recipient) catchup.Stream {
	return catchup.Stream{To: to, Asker: verify.Asker{Route: to.Route, Via: e.link, Answers: &e.answers}, Neighbour: e.link.IsNeighbour(to.Route.To)}
}
