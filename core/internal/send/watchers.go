package send

import "sync"

// watchers are shown the batches that enter a task's streams. A stream has one at most.
// The zero value has none, and is safe for concurrent use.
type watchers struct {
	byRecipient sync.Map
}

type watcher func(batch []byte)

func (ws *watchers) add(recipient string, w watcher) (remove func()) {
	ws.byRecipient.Store(recipient, w)
	return func() { ws.byRecipient.Delete(recipient) }
}

// show lends each piece of a draft to the watchers of its recipients.
func (ws *watchers) show(d *draft) {
	for _, p := range d.pieces {
		for _, recipient := range p.to {
			if w, watched := ws.byRecipient.Load(recipient); watched {
				w.(watcher)(p.data.Bytes)
			}
		}
	}
}
