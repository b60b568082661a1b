// Package blocks turns the blocks of a pipeline into the plugin instances that run them at
// one node, and passes data through a row of such instances.
package blocks

import (
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
)

// Options say which pipeline's blocks run where.
type Options struct {
	Plan     *config.Plan
	Pipeline *config.Pipeline
	Store    *store.Store
	Services *service.Manager
	// Log gets the blocks' doubts. It may be nil.
	Log *slog.Logger
	// Once is set in a single run.
	Once bool
	// AskHealing, if set, is called once a doubt is stored by which an extract block asks for healing.
	AskHealing func(extract *config.Block)
}

// A Set makes the instances of one pipeline at one node, and closes them together. An
// instance starts on its first use. A Set is safe for concurrent use.
type Set struct {
	Options

	mu     sync.Mutex
	all    []*service.Instance
	shared map[*config.Block]*service.Instance
}

// NewSet returns a set that has no instances yet.
func NewSet(opts Options) *Set {
	return &Set{Options: opts, shared: map[*config.Block]*service.Instance{}}
}

// Source makes an instance of an extract block, which reads the task's checkpoints.
func (s *Set) Source(b *config.Block) *service.Instance {
	spec := s.spec(b)
	spec.State = s.Store.Outbox(s.Pipeline.Task(b)).State
	spec.Report = func(topic string, list []sdk.Doubt) error {
		err := s.Doubts(b).Report(topic, list)
		if s.AskHealing != nil && slices.ContainsFunc(list, func(d sdk.Doubt) bool { return d.Heal }) {
			s.AskHealing(b)
		}
		return err
	}
	return s.add(spec)
}

// Onlooker makes an instance of an extract block that is only to be asked, beside its node. Its doubts are not kept.
func (s *Set) Onlooker(b *config.Block) *service.Instance {
	spec := s.spec(b)
	spec.State = s.Store.Outbox(s.Pipeline.Task(b)).State
	spec.Report = nil
	return s.add(spec)
}

// Sink makes an instance of a load block.
func (s *Set) Sink(b *config.Block) *service.Instance {
	spec := s.spec(b)
	spec.Origins = s.Pipeline.Origins(s.Plan.Node.Name)
	return s.add(spec)
}

// Private makes an instance of any other block, for the caller alone.
func (s *Set) Private(b *config.Block) *service.Instance { return s.add(s.spec(b)) }

// WithSettings is [Set.Private] with other settings than the block's own.
func (s *Set) WithSettings(b *config.Block, settings []byte) *service.Instance {
	spec := s.spec(b)
	spec.Settings = settings
	return s.add(spec)
}

// Shared returns the one instance of a block that any stream may use.
func (s *Set) Shared(b *config.Block) *service.Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared[b] == nil {
		s.shared[b] = s.addLocked(s.spec(b))
	}
	return s.shared[b]
}

// Decoder makes an instance that only undoes a wire stage, and so needs no block.
func (s *Set) Decoder(stage packet.Stage) *service.Instance {
	return s.add(service.Spec{Kind: stage.Kind, Code: stage.Plugin, DecodeOnly: true, Block: stage.Plugin})
}

// Chain returns the shared instances of some transforms.
func (s *Set) Chain(transforms []*config.Block) (chain transform.Chain) {
	for i, b := range transforms {
		chain = append(chain, transform.Step{Stage: aside.NewStage(b.Kind, b.Name, i), Instance: s.Shared(b)})
	}
	return chain
}

// Doubts returns the keeper of a block's doubts.
func (s *Set) Doubts(b *config.Block) doubt.Keeper {
	return doubt.NewKeeper(s.Store, s.Log, s.Plan.Node.Name, s.Pipeline, b)
}

// Ledger reads what the pipeline has set aside at a place.
func (s *Set) Ledger(at store.Place) (*aside.Ledger, error) {
	return aside.NewLedger(s.Store, at, aside.Hint{Key: s.Pipeline.Key, OneTable: s.Pipeline.OneTable})
}

// Close closes every instance. None may be in use.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var wg sync.WaitGroup
	for _, instance := range s.all {
		wg.Go(instance.Close)
	}
	wg.Wait()
}

func (s *Set) spec(b *config.Block) service.Spec {
	return service.Spec{
		Kind: b.Kind, Code: b.Plugin, Settings: s.Plan.Settings[b], Block: b.Name, DataDir: s.dataDir(b),
		Batch: s.Pipeline.Batch, Versioned: s.Pipeline.Versioned, Alters: s.Pipeline.Alters, Timed: s.Pipeline.Timed, Report: s.Doubts(b).Report,
	}
}

func (s *Set) dataDir(b *config.Block) string {
	// A wire stage is undone at another node, so it may keep nothing here.
	if slices.Contains(s.Pipeline.Wire, b) {
		return ""
	}
	kind := b.Kind
	// A route is a transform that is named after its recipient, as a transform block may be too.
	if s.Pipeline.Routes[b.Name] == b {
		kind = aside.KindRoute
	}
	return filepath.Join(s.Store.Dir(), "data", s.Pipeline.ID, string(kind), b.Name)
}

func (s *Set) add(spec service.Spec) *service.Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addLocked(spec)
}

func (s *Set) addLocked(spec service.Spec) *service.Instance {
	spec.Node = s.Plan.Node.Name
	spec.Pipeline = s.Pipeline.ID
	spec.Once = s.Once
	instance := s.Services.Instance(spec)
	s.all = append(s.all, instance)
	return instance
}
