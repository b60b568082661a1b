package golden

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/site"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/sdk"
)

// A stage is the nodes of one test, and the temporary folder that they run in.
type stage struct {
	Options
	trial    *config.Trial
	pipeline *config.Pipeline
	routes   *route.Table
	dir      string

	network *network
	headers headers
	// site is nil until the stage runs.
	site *site.Site
}

func newStage(t *config.Trial, dir string, opts Options) *stage {
	return &stage{
		Options: opts, trial: t, pipeline: t.Config.Pipelines[0], routes: route.New(t.Config), dir: dir,
		network: newNetwork(opts.Broker, opts.Log),
	}
}

func (s *stage) tape(r *config.Replaced) tape {
	return tape{filepath.Join(s.dir, string(r.Block.Kind), r.Node, r.Block.Name)}
}

// prepare turns the input into tapes, and points each stand-in at its own.
func (s *stage) prepare(ctx context.Context) error {
	var items int64
	for _, r := range s.trial.Extracts {
		in := &input{Replaced: r, pipeline: s.pipeline, tape: s.tape(r)}
		if err := in.read(ctx, s.Services, s.takesRecords(r)); err != nil {
			return fmt.Errorf("%w: %w", ErrInput, err)
		}
		items += in.items
	}
	if items == 0 {
		return fmt.Errorf("%w: it holds no file that the pipeline extracts", ErrInput)
	}
	for _, r := range slices.Concat(s.trial.Extracts, s.trial.Loads) {
		settings, err := json.Marshal(s.tape(r))
		if err != nil {
			return err
		}
		plan := slices.IndexFunc(s.trial.Plans, func(p *config.Plan) bool { return p.Node.Name == r.Node })
		s.trial.Plans[plan].Settings[r.Block] = settings
	}
	return nil
}

// takesRecords reports whether an extract's input is records. Where its plugin
// does not say, the rest of the pipeline does.
func (s *stage) takesRecords(r *config.Replaced) bool {
	if p := s.pipeline; r.Carries == "" && len(p.Parses) == 0 {
		return len(p.Transforms)+len(p.Formats)+len(p.Routes) > 0 ||
			slices.ContainsFunc(s.trial.Loads, func(load *config.Replaced) bool { return load.Carries == sdk.ContentRecords })
	}
	return r.Carries == sdk.ContentRecords
}

// run runs every node that a stream passes, each with a new identity, until all
// is signed for.
func (s *stage) run(ctx context.Context) error {
	keyless := map[string][]identity.PublicKey{}
	for _, stream := range s.routes.Streams {
		for _, node := range stream.Path {
			keyless[node] = nil
		}
	}
	ring := identity.NewRing(identity.Folder(filepath.Join(s.dir, "keys")), keyless)
	if _, err := ring.MakeAll(); err != nil {
		return err
	}
	plans := slices.DeleteFunc(slices.Clone(s.trial.Plans), func(p *config.Plan) bool {
		_, passed := keyless[p.Node.Name]
		return !passed
	})
	s.site = site.New(site.Options{Mode: site.Mode{Once: true}, State: site.Folder(filepath.Join(s.dir, "state")), Services: s.Services, Network: s, Log: s.Log})
	if err := s.site.Open(site.Layout{Config: s.trial.Config, Plans: plans, Routes: s.routes, Ring: ring}); err != nil {
		return err
	}
	_, err := node.RunOnce(ctx, s.site.Nodes(), node.OnceOptions{Wait: true, HoldPatience: s.Patience, OutagePatience: s.Patience})
	return errors.Join(err, s.headers.err)
}

// Connect gives a node transports that note the header of each packet.
func (s *stage) Connect(plan *config.Plan) site.Links {
	name := plan.Node.Name
	return site.Links{Broker: s.headers.tap(name, s.network.link(name)), Loopback: s.headers.tap(name, &embedded.Transport{})}
}

func (s *stage) close() {
	s.network.close()
	if s.site != nil {
		s.site.Close()
	}
}
