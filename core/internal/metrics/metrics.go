// Package metrics gives a [status.Report] to Prometheus. docs/monitoring.md lists the series.
package metrics

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// longestReason bounds the one label whose values are not known beforehand.
const longestReason = 200

// Handler serves the metrics of the report that each scrape asks for.
func Handler(version string, report func() (*status.Report, error)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{version, report}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

type collector struct {
	version string
	report  func() (*status.Report, error)
}

// Describe sends nothing, which tells the registry that the series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

// A series is a place to write metrics, and the labels that they share as names and values in turn.
type series struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s series) with(labels ...string) series { return series{s.out, slices.Concat(s.labels, labels)} }

func (s series) put(kind prometheus.ValueType, name, help string, value float64) {
	var names, values []string
	for pair := range slices.Chunk(s.labels, 2) {
		names, values = append(names, pair[0]), append(values, pair[1])
	}
	desc := prometheus.NewDesc("xflow_"+name, help, names, nil)
	metric, err := prometheus.NewConstMetric(desc, kind, value, values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- metric
}

func (s series) gauge(name, help string, value float64) {
	s.put(prometheus.GaugeValue, name, help, value)
}

func (s series) flag(name, help string, set bool) {
	s.gauge(name, help, map[bool]float64{true: 1}[set])
}

func (s series) counter(name, help string, value int64) {
	s.put(prometheus.CounterValue, name+"_total", help, float64(value))
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	r, err := c.report()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	all := series{out: out}
	all.with("version", c.version).gauge("build_info", "Always 1.", 1)
	all.gauge("problems", "What xflow status --check would report.", float64(len(r.Problems)))
	doubts := map[string]int{}
	for _, d := range r.Doubts {
		doubts[d.Node]++
	}
	for _, n := range r.Nodes {
		if n.State != status.Elsewhere {
			all.with("node", n.Name).gauge("aside_items", "Items that the node keeps set aside.", float64(n.Aside))
			all.with("node", n.Name).gauge("doubts", "Doubts about tables and files that stand at the node.", float64(doubts[n.Name]))
		}
	}
	pipelines := map[status.Key]string{}
	sources := map[status.Key]bool{}
	for _, s := range r.Streams {
		pipelines[s.Key] = s.Pipeline
		at := status.Key{Task: s.Task, From: s.From}
		if s.Source != nil && !sources[at] {
			sources[at] = true
			source(all.with("pipeline", s.Pipeline, "task", s.Task, "node", s.From), s.Source)
		}
		stream(all.with("pipeline", s.Pipeline, "task", s.Task, "from", s.From, "to", s.To), &s)
	}
	for _, live := range r.Lives {
		node(all.with("node", live.Node), &live, pipelines)
	}
}

func stream(out series, s *status.Stream) {
	for _, state := range status.States() {
		out.with("state", string(state)).flag("stream_state", "1 for the state that the stream is in.", s.State == state)
	}
	if s.State.Faulty() {
		reason := []rune(terminal.Safe(s.Reason))
		out.with("state", string(s.State), "at", s.At, "reason", string(reason[:min(len(reason), longestReason)])).
			gauge("stream_fault", "1, with where and why, while the stream has a fault.", 1)
	}
	if s.Backlog != nil {
		out.gauge("stream_backlog_bytes", "Bytes that the recipient has yet to sign for.", float64(s.Backlog.Bytes))
		out.gauge("stream_backlog_packets", "Packets that the recipient has yet to sign for.", float64(s.Backlog.Packets))
	}
	if !s.LastReceipt.IsZero() {
		out.gauge("stream_last_receipt_timestamp_seconds", "When the recipient last signed for more.", float64(s.LastReceipt.UnixMilli())/1000)
	}
	out.gauge("stream_lag_seconds", "The age of the oldest packet that waits.", s.Lag)
	out.gauge("stream_aside_items", "Items that the stream's ends in this process keep set aside.", float64(s.Aside))
	if s.Backlog != nil {
		out.counter("healed_rows", "Rows that healings have mended.", s.Healed)
	}
	if s.Copy != nil {
		out.gauge("copy_tables_left", "Tables that a copy has yet to begin.", float64(s.Copy.Later))
	}
	if s.Copy != nil && s.Copy.Left > 0 {
		out.gauge("copy_seconds_left", "About how long a copy has to go.", s.Copy.Left)
	}
	if s.Audit != nil {
		audit(out, s.Audit)
	}
}

func source(out series, b *status.SourceBacklog) {
	out.flag("source_up", "1 if the source has said what waits at it.", b.Error == "")
	if b.Error != "" {
		return
	}
	out.gauge("source_changes", "Changes that wait at the source.", float64(b.Changes))
	out.gauge("source_unread_log_bytes", "Bytes of the database's log that have yet to be read.", float64(b.UnreadBytes))
	out.gauge("source_kept_log_bytes", "Bytes of log that the database keeps for xflow.", float64(b.KeptBytes))
	if b.LimitBytes > 0 {
		out.gauge("source_log_limit_bytes", "The most log that the database may keep for xflow.", float64(b.LimitBytes))
	}
}

func audit(out series, a *status.Audit) {
	out.flag("audit_failed", "1 while the audit cannot finish.", a.Failure.Reason != "")
	out.gauge("audit_drifted_tables", "Tables that differed when they were last compared.", float64(len(a.Drift)))
	out.counter("audit_repaired_rows", "Rows that audits have mended.", a.Repaired)
	if !a.Last.IsZero() {
		out.gauge("audit_last_timestamp_seconds", "When an audit last finished.", float64(a.Last.UnixMilli())/1000)
	}
	for _, d := range a.Drift {
		table := out.with("table", terminal.Safe(d.Table))
		table.gauge("audit_drift_timestamp_seconds", "When a table that has drifted was last compared.", float64(d.Audited.UnixMilli())/1000)
		for kind, rows := range map[string]int64{"missing": d.Missing, "extra": d.Extra, "different": d.Different} {
			table.with("kind", kind).gauge("audit_drift_rows", "Rows in which a table differed when it was last compared.", float64(rows))
		}
	}
}

func node(out series, live *status.Live, pipelines map[status.Key]string) {
	out.flag("broker_up", "1 while the node can use its broker, or needs none.", live.Fault.Reason == "")
	for _, hub := range live.Linked {
		out.with("hub", hub).flag("link_up", "1 while the node can use the broker of a trusted hub.", live.Links[hub].Reason == "")
	}
	out.flag("reload_failed", "1 if the last reload was refused.", live.Reload != "")
	out.counter("refused_packets", "Packets refused as damaged, unsigned or not allowed.", live.Refused)
	for _, e := range live.Ends {
		end := out.with("pipeline", pipelines[e.Key], "task", e.Task, "from", e.From, "to", e.To, "role", string(e.Role))
		end.counter("delivered_bytes", "Bytes of packets signed for, relayed or applied.", e.Delivered)
		if e.Role != status.Relay {
			end.counter("files", "Files queued or applied.", e.Moved.Files)
			end.counter("rows", "Rows queued or applied.", e.Moved.Rows)
		}
		if e.Role != status.Recipient {
			end.counter("aside_reported", "Items that the recipient has told of setting aside.", e.Reported)
		}
	}
	for _, s := range live.Stages {
		stage := out.with("pipeline", s.Pipeline, "kind", string(s.Kind), "stage", s.Name, "direction", map[bool]string{false: "do", true: "undo"}[s.Undoing])
		stage.put(prometheus.CounterValue, "stage_seconds_total", "Time spent in the stage.", s.Took.Seconds())
		stage.counter("stage_bytes", "Bytes that came out of the stage, or went into a load.", s.Bytes)
	}
}
