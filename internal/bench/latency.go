package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/internal/rig"
)

const commitEvery = time.Second / 200

// latency compares the 99th percentile of the time from a commit until its row can be seen at the target.
func (b *bench) latency(transactions int) error {
	server, stop, err := b.startPublisher()
	if err != nil {
		return err
	}
	defer stop()
	r := &replication{bench: b, server: server, rows: transactions, trickles: true}
	return b.race("Commit to visible at 200 transactions a second, 99th percentile", r.contenders(), r.check)
}

// trickle commits a row at a time, and looks at the target every 2 ms.
func (r *replication) trickle(processes ...*rig.Process) (result, error) {
	committed, seen := make([]time.Time, r.rows), make([]time.Time, r.rows)
	group, ctx := errgroup.WithContext(context.Background())
	with := func(url string, work func(*pgx.Conn) error) {
		group.Go(func() error {
			conn, err := pgx.Connect(ctx, url)
			if err != nil {
				return err
			}
			return errors.Join(work(conn), conn.Close(ctx))
		})
	}
	w := startWatch()
	with(r.from, func(conn *pgx.Conn) (err error) {
		for i, start := 0, time.Now(); i < r.rows && err == nil; i++ {
			time.Sleep(time.Until(start.Add(time.Duration(i) * commitEvery)))
			_, err = conn.Exec(ctx, fmt.Sprintf(ordersInsert, i+1, i+1), pgx.QueryExecModeSimpleProtocol)
			committed[i] = time.Now()
		}
		return err
	})
	with(r.to, func(conn *pgx.Conn) (err error) {
		for next, last := 0, 0; next < r.rows && err == nil; time.Sleep(2 * time.Millisecond) {
			for err = conn.QueryRow(ctx, `SELECT max(id) FROM orders`).Scan(&last); next < last; next++ {
				seen[next] = time.Now()
			}
		}
		return err
	})
	err := group.Wait()
	out, delays := w.stop(0), make([]time.Duration, r.rows)
	for i := range delays {
		delays[i] = seen[i].Sub(committed[i])
	}
	for _, p := range processes {
		out.memory = max(out.memory, p.Memory())
	}
	slices.Sort(delays)
	out.took = delays[len(delays)*99/100]
	return out, err
}

// curves gives the costs that Wu, Ding and Xu plot: each end's time for a backlog
// of changes sent as XML, from the start of its process to the end.
func (b *bench) curves(sizes ...int) error {
	heats := []heat{{title: "Cost curves: sender"}, {title: "Cost curves: receiver"}, {title: "Cost curves: total"}}
	for _, rows := range sizes {
		r, broker, runs := &replication{bench: b, server: b.postgres, rows: rows}, b.rabbit.URL(), make([][]result, len(heats))
		_, err := b.compare([]contender{{run: func(dir string) (result, error) {
			sender, receiver, err := r.eachEnd(dir, broker)
			total := result{took: sender.took + receiver.took, cpu: sender.cpu + receiver.cpu}
			for i, one := range []result{sender, receiver, total} {
				runs[i] = append(runs[i], one)
			}
			return total, err
		}}}, r.check)
		if err != nil {
			return err
		}
		for i := range heats {
			heats[i].scores = append(heats[i].scores, scoreOf(fmt.Sprint(rows, " rows"), runs[i][len(runs[i])-b.rounds:]))
		}
	}
	b.heats = append(b.heats, heats...)
	return errors.Join(heats[0].print(), heats[1].print(), heats[2].print())
}

func (r *replication) eachEnd(dir, broker string) (sender, receiver result, err error) {
	if err := r.prepare(); err != nil {
		return sender, receiver, err
	}
	config := fmt.Sprintf(changesPipeline, r.from, byTriggers, `protocol "xml" {}`, r.to)
	if _, err = r.once(dir, config, "--broker", broker); err == nil {
		_, err = query(r.from, fmt.Sprintf(ordersInsert, 1, r.rows))
	}
	if err == nil {
		sender, err = r.once(dir, config, "--broker", broker, "--node", "station")
	}
	if err == nil {
		receiver, err = r.once(dir, config, "--broker", broker, "--node", "centre")
	}
	if err == nil {
		// The receipt must not wait in the broker for the next run.
		_, err = r.once(dir, config, "--broker", broker)
	}
	return sender, receiver, err
}
