// Package doubt keeps and describes what xflow cannot vouch for: the tables and
// files that may be wrong at a target, although no stream is held and nothing is set aside.
//
// A doubt about the past stands until a comparison disproves it or an operator
// dismisses it; its source may ask package audit to bring that about. One about the
// present is part of a review, and ends with its cause.
package doubt

import (
	"cmp"
	"log/slog"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// RecipientTopic starts the topic of the doubt that stands at a sender for those of a recipient.
const RecipientTopic = "recipient "

// A Keeper stores and logs the doubts of one block at one node.
type Keeper struct {
	store    *store.Store
	log      *slog.Logger
	pipeline *config.Pipeline
	node     string
	by       store.Doubter
}

// NewKeeper returns the keeper of a block at a node. log may be nil.
func NewKeeper(s *store.Store, log *slog.Logger, node string, p *config.Pipeline, b *config.Block) Keeper {
	return Keeper{store: s, log: cmp.Or(log, slog.New(slog.DiscardHandler)), pipeline: p, node: node, by: Doubter(p, b)}
}

// Doubter returns the name under which a block's doubts are stored.
func Doubter(p *config.Pipeline, b *config.Block) store.Doubter {
	return store.Doubter{Pipeline: p.ID, Block: nameOf(b)}
}

func nameOf(b *config.Block) string { return string(b.Kind) + "/" + b.Name }

// Report keeps doubts. With a topic, they take the place of the block's last list on it.
func (k Keeper) Report(topic string, list []sdk.Doubt) error {
	doubts := make([]store.Doubt, len(list))
	for i, d := range list {
		doubts[i] = store.Doubt{Doubter: k.by, Table: d.Table, File: d.File, Reason: d.Reason}
		doubts[i].Heal = d.Heal && topic == "" && k.isSource()
		if d.Behind && topic == "" {
			doubts[i].Behind = true
			doubts[i].Reason += "; " + k.adviceIfBehind()
		}
	}
	if topic != "" {
		begun, ended, err := k.store.ReviewDoubts(k.by, topic, doubts)
		if err == nil {
			k.logBegun(begun...)
			k.logEnded(ended)
		}
		return err
	}
	for _, d := range doubts {
		fresh, err := k.store.AddDoubt(d)
		if err != nil {
			return err
		}
		if fresh {
			k.logBegun(d)
		}
	}
	return nil
}

// Disprove notes that a comparison has found a table equal. Its doubts end once all of peers have been.
func (k Keeper) Disprove(p store.Proof, peers []string) error {
	ended, err := k.store.DisproveDoubts(k.by, p, peers)
	if err == nil {
		k.logEnded(ended)
	}
	return err
}

// Healing returns the block's doubts as healing and audits read them.
func (k Keeper) Healing() store.Healing { return k.store.Healing(k.by) }

// Prove is [Keeper.Disprove] for doubts that were read before the comparison began. It
// does nothing to those that have been raised again since.
func (k Keeper) Prove(list []store.Doubt, peer string, peers []string) error {
	ended, err := k.Healing().Prove(list, peer, peers)
	if err == nil {
		k.logEnded(ended)
	}
	return err
}

func (k Keeper) isSource() bool { return strings.HasPrefix(k.by.Block, string(sdk.KindExtract)+"/") }

// Forget ends the doubts of a block that has been detached.
func (k Keeper) Forget() error { return k.store.ForgetDoubts(k.by) }

// mostLogged bounds the lines that one report writes.
const mostLogged = 20

func (k Keeper) logBegun(list ...store.Doubt) {
	for _, d := range list[:min(len(list), mostLogged)] {
		if strings.HasPrefix(d.Topic, sdk.TopicPending) {
			k.about(d).Info("not finished", "reason", d.Reason)
			continue
		}
		k.about(d).Warn("in doubt", "reason", d.Reason)
	}
	if len(list) > mostLogged {
		k.log.Warn("more is in doubt; see xflow doubts", "pipeline", k.pipeline.Name, "doubts", len(list)-mostLogged)
	}
}

func (k Keeper) logEnded(list []store.Doubt) {
	for _, d := range list[:min(len(list), mostLogged)] {
		if !strings.HasPrefix(d.Topic, sdk.TopicPending) {
			k.about(d).Info("a doubt has ended")
		}
	}
}

func (k Keeper) about(d store.Doubt) *slog.Logger {
	log := k.log.With("pipeline", k.pipeline.Name)
	if d.Table != "" {
		log = log.With("table", d.Table)
	}
	if d.File != "" {
		log = log.With("file", d.File)
	}
	if d.Heal {
		log = log.With("heal", true)
	}
	return log
}
