package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/status"
)

// Live describes the node. It reads the store only for a backlog that has moved.
func (n *Node) Live() status.Live {
	e, v := n.env, n.view()
	live := e.meters.Totals()
	live.Node = e.name
	live.Sources = v.sourceBacklogs()
	live.Stopping = e.draining.Load()
	live.Fault = n.intake.trouble(e.link.Brokers.Own, v.subscriptions)
	live.Linked = slices.Sorted(maps.Keys(e.link.Brokers.Hubs))
	for hub, via := range e.link.Brokers.Hubs {
		if t := n.intake.trouble(via, v.subscriptions); t.Reason != "" {
			if live.Links == nil {
				live.Links = map[string]status.Trouble{}
			}
			live.Links[hub] = t
		}
	}
	tasks := map[string]send.State{}
	for name, t := range v.tasks {
		tasks[name] = t.State()
	}
	now := time.Now()
	for _, r := range v.Routes.Streams {
		if task, ok := tasks[r.Task]; ok && r.From == e.name {
			live.Ends = append(live.Ends, senderEnd(e.meters, task, r.To, now))
		}
		if in, ok := v.streams[r.Name()]; ok {
			live.Ends = append(live.Ends, recipientEnd(e.meters, r, in.State(), now))
		} else if r.To != e.name && r.Relays(e.name) {
			live.Ends = append(live.Ends, e.meters.RelayEnd(r, now))
		}
	}
	return live
}

func senderEnd(meters *monitor.Meters, task send.State, recipient string, now time.Time) status.End {
	s := task.To(recipient)
	end := meters.SenderEnd(s.Route, s.OutStream, s.Remaining.Has(send.Undelivered), now)
	end.Hold = troubleOf(cmp.Or(s.Hold, task.Hold))
	end.Remote = s.HeldRemotely
	end.Backlog = status.Backlog{Packets: int64(s.Last - s.Signed), Bytes: s.Backlog()}
	end.Passing = s.Passing
	end.Copying = s.Copying
	end.Retired = s.Retired
	end.Reported = int64(s.Aside)
	return end
}

func recipientEnd(meters *monitor.Meters, r *route.Stream, s receive.State, now time.Time) status.End {
	end := meters.RecipientEnd(r, s.Remaining.Has(receive.Unapplied), now)
	end.Hold = troubleOf(s.Hold)
	end.Backlog = s.Backlog
	end.Oldest = s.Oldest
	return end
}

func troubleOf(h monitor.Hold) status.Trouble {
	return status.Trouble{Reason: h.Reason, Since: h.Since}
}
