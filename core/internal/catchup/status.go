package catchup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/sdk"
)

// mostNamed bounds the items, and the doubts, that one node names.
const mostNamed = 10

// A Status is how a pipeline stands at some nodes. The zero value says that all is done, and right.
type Status struct {
	// Pending says what is still under way.
	Pending []string `json:"pending,omitempty"`
	// Held is a hold that has outlasted the patience, or a pause.
	Held string `json:"held,omitempty"`
	// Aside counts the items that are set aside.
	Aside int64 `json:"aside,omitempty"`
	// Concerns name the first of those, and what is in doubt. Nothing that is under way will end them.
	Concerns []string `json:"concerns,omitempty"`
}

func (s *Status) pend(format string, args ...any) {
	s.Pending = append(s.Pending, fmt.Sprintf(format, args...))
}

func (s *Status) concern(format string, args ...any) {
	s.Concerns = append(s.Concerns, fmt.Sprintf(format, args...))
}

func (s *Status) finished() bool { return len(s.Pending) == 0 && s.Held == "" }

// add takes in what another node says. One that sends to itself says the same twice.
func (s *Status) add(other Status) {
	s.Pending = union(s.Pending, other.Pending)
	s.Concerns = union(s.Concerns, other.Concerns)
	s.Aside += other.Aside
	if s.Held == "" {
		s.Held = other.Held
	}
}

func union(list, more []string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// A Records is what one node keeps of a pipeline.
type Records struct {
	Node     string
	Pipeline *config.Pipeline
	Store    *store.Store
	// Healing reports whether a healing is owed or under way there. It may be nil.
	Healing func() bool
}

// Status reads what is set aside, what is in doubt, and what the blocks have yet to finish.
func (r Records) Status() (Status, error) {
	var s Status
	if err := r.addDoubts(&s); err != nil {
		return s, err
	}
	return s, r.addAside(&s)
}

func (r Records) addDoubts(s *Status) error {
	// This comes first, since a healing ends its doubts before it ends itself.
	healing := r.Healing != nil && r.Healing()
	stored, err := r.Store.Doubts()
	if err != nil {
		return err
	}
	own := &config.Config{Pipelines: []*config.Pipeline{r.Pipeline}}
	var pending, lasting []string
	for _, d := range stored {
		// A recipient is asked for its own doubts, so their echo here is left out.
		if strings.HasPrefix(d.Topic, doubt.RecipientTopic) {
			continue
		}
		for _, listed := range doubt.List(own, r.Node, []store.Doubt{d}) {
			switch {
			case strings.HasPrefix(d.Topic, sdk.TopicPending):
				pending = append(pending, fmt.Sprintf("%s at %s: %s", listed.Subject(), r.Node, d.Reason))
			case d.Heal && healing:
				pending = append(pending, fmt.Sprintf("%s is being compared and healed", listed.Subject()))
			default:
				lasting = append(lasting, listed.String())
			}
		}
	}
	s.Pending = union(s.Pending, pending[:min(len(pending), mostNamed)])
	s.Concerns = union(s.Concerns, lasting[:min(len(lasting), mostNamed)])
	if len(lasting) > mostNamed {
		s.concern("%s more at %s; see xflow doubts", terminal.Count(len(lasting)-mostNamed, "doubt"), r.Node)
	}
	return nil
}

func (r Records) addAside(s *Status) error {
	filter := store.AsideFilter{Pipeline: r.Pipeline.ID}
	count, err := r.Store.CountAsides(filter)
	if err != nil || count == 0 {
		return err
	}
	s.Aside = int64(count)
	named := 0
	for item, err := range r.Store.Asides(filter) {
		if err != nil {
			return err
		}
		s.concern("%s is set aside at %s (xflow aside show %d): %s", nameOf(item), r.Node, item.ID, item.Reason)
		named++
		if named == mostNamed {
			break
		}
	}
	if count > named {
		s.concern("%s more set aside at %s; see xflow aside list", terminal.Count(count-named, "item"), r.Node)
	}
	return nil
}

// nameOf says where an item comes from, with its key if it is a row that has one.
func nameOf(item *store.Aside) string {
	where := aside.Where(item)
	if item.Whole {
		return where
	}
	rows, row, err := aside.Record(item)
	if err != nil {
		return where
	}
	var key []string
	for _, name := range rows.Table.Key {
		if i := rows.Table.Index(name); i >= 0 {
			key = append(key, name+"="+terminal.Shorten(row.Values[i].String(), 80))
		}
	}
	if key == nil {
		return where
	}
	return fmt.Sprintf("%s (%s)", where, strings.Join(key, ", "))
}
