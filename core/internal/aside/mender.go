package aside

import (
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Mender follows what one pipeline loads at a node, and so knows when to retry the rows
// that wait for other rows. It is safe for concurrent use.
type Mender struct {
	store    *store.Store
	pipeline string
	oneTable bool
	schedule *Schedule
}

// NewMender returns the mender of the pipeline with an id. With tryFirst, the rows that
// wait already are due for a try, since their parents may have come while it was not running.
func NewMender(s *store.Store, pipeline string, hint Hint, tryFirst bool) *Mender {
	waiting, err := s.AnyAgain(pipeline)
	return &Mender{store: s, pipeline: pipeline, oneTable: hint.OneTable, schedule: NewSchedule(time.Now(), waiting || err != nil, tryFirst)}
}

// Applied follows the commit of a batch. It returns the feeds that the batch has brought
// rows by, for [Retries.Fed].
func (m *Mender) Applied(batch []byte, changes *store.AsideChanges) (feeds []string) {
	// The sinks have read the batch, so it is sound.
	index, _, _ := wire.ReadIndex(batch)
	for _, run := range index.GetRuns() {
		feed := m.feedOf(string(run.Table.GetName()))
		if run.Count > 0 && !slices.Contains(feeds, feed) {
			feeds = append(feeds, feed)
		}
	}
	m.schedule.Refused(time.Now(), m.waitingFeeds(changes.Added))
	return feeds
}

// Retried is [Mender.Applied] for the commit that ends a job.
func (m *Mender) Retried(job *Job, changes *store.AsideChanges, took time.Duration) (feeds []string) {
	helped := len(changes.Added) < len(job.Items)
	m.schedule.Retried(time.Now(), took, helped, m.waitingFeeds(changes.Added))
	if !helped {
		return nil
	}
	return []string{m.feedOf(job.First().Table)}
}

// watches reports whether a place is the receiving end of one of the pipeline's streams.
func (m *Mender) watches(at store.Place) bool {
	return at.Sender != "" && strings.HasPrefix(at.Task, m.pipeline+"/")
}

// start marks the waiting rows for a retry, if one is due.
func (m *Mender) start(hurry bool) error {
	if !m.schedule.Start(time.Now(), hurry) {
		return nil
	}
	_, err := m.store.AskRetryAgain(m.pipeline)
	if err != nil {
		m.schedule.Refused(time.Now(), map[string]bool{m.feedOf(""): false})
	}
	return err
}

func (m *Mender) feedOf(table string) string {
	if m.oneTable {
		table = ""
	}
	return m.pipeline + "/" + table
}

// waitingFeeds returns the feeds of the items that wait for other rows, as a schedule takes them.
func (m *Mender) waitingFeeds(items []*store.Aside) map[string]bool {
	own := map[string]bool{}
	for _, a := range items {
		if a.Again {
			own[a.Table] = own[a.Table] || !a.Foreign
		}
	}
	feeds := map[string]bool{}
	for table, mendsItself := range own {
		foreign, known := feeds[m.feedOf(table)]
		feeds[m.feedOf(table)] = !mendsItself && (foreign || !known)
	}
	return feeds
}
