package console

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/trace"
)

const (
	mostJourneys = 10
	longestQuery = 1000
)

// A requestError is the fault of the request, and has its HTTP status.
type requestError struct {
	code int
	text string
}

func (e requestError) Error() string { return e.text }

// serve answers with what a call returns, as JSON.
func (s *Server) serve(call func(*status.Watcher, *http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, err := using(s, func(watcher *status.Watcher) (any, error) { return call(watcher, r) })
		if bad, ok := errors.AsType[requestError](err); ok {
			http.Error(w, bad.text, bad.code)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			// It fails only if the browser has gone.
			_ = json.NewEncoder(w).Encode(reply)
		}
	})
}

type overview struct {
	*status.Report
	Version string `json:"version"`
	// Unseen are the paths of streams that pass no node of this process.
	Unseen    [][]string     `json:"unseen"`
	Pipelines []pipelineView `json:"pipelines"`
	History   []status.Point `json:"history"`
}

// A pipelineView has no settings, since those may hold secrets.
type pipelineView struct {
	Name     string      `json:"name"`
	Priority int         `json:"priority"`
	Stages   []stageView `json:"stages"`
}

type stageView struct {
	Kind string `json:"kind"`
	Code string `json:"code"`
	// Name is what holds and timings call it.
	Name string   `json:"name"`
	At   []string `json:"at"`
	// Batches, Bytes and Seconds total its work in this process.
	Batches int64   `json:"batches"`
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

func (s *Server) overview(w *status.Watcher, r *http.Request) (any, error) {
	report, err := w.Report()
	if err != nil {
		return nil, err
	}
	after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64)
	view := overview{Report: report, Version: s.opts.Version, History: w.History(after), Unseen: [][]string{}}
	seen := map[status.Key]bool{}
	for i := range report.Streams {
		stream := &report.Streams[i]
		seen[stream.Key], stream.Reason, stream.Transfer.Name = true, terminal.Safe(stream.Reason), terminal.Safe(stream.Transfer.Name)
	}
	c, routes := w.Files()
	for _, stream := range routes.Streams {
		if !seen[status.Key{Task: stream.Task, From: stream.From, To: stream.To}] {
			view.Unseen = append(view.Unseen, stream.Path)
		}
	}
	for _, p := range c.Pipelines {
		view.Pipelines = append(view.Pipelines, describePipeline(p, report.Lives))
	}
	return view, nil
}

func describePipeline(p *config.Pipeline, lives []status.Live) pipelineView {
	view := pipelineView{Name: p.Name, Priority: p.Priority}
	for _, b := range slices.Concat(p.Extracts, p.Parses, p.Transforms, p.Wire, p.Formats, p.Loads) {
		stage := stageView{Kind: string(b.Kind), Code: b.Code, Name: b.Name, At: append([]string{}, b.At...)}
		if status.IsWire(b.Kind) {
			stage.Name = b.Code
		}
		for _, live := range lives {
			for _, done := range live.Stages {
				if done.Pipeline == p.ID && done.Kind == b.Kind && done.Name == stage.Name && !done.Undoing && (len(b.At) == 0 || slices.Contains(b.At, live.Node)) {
					stage.Batches, stage.Bytes, stage.Seconds = stage.Batches+done.Batches, stage.Bytes+done.Bytes, stage.Seconds+done.Took.Seconds()
				}
			}
		}
		view.Stages = append(view.Stages, stage)
	}
	return view
}

// A journeyView has the sentences that xflow trace prints.
type journeyView struct {
	trace.Journey
	Summary string   `json:"summary"`
	Steps   []string `json:"steps"`
	Ends    []string `json:"ends"`
	Kept    []string `json:"kept"`
}

func search(w *status.Watcher, r *http.Request) (any, error) {
	text := strings.TrimSpace(r.FormValue("q"))
	if len(text) > longestQuery {
		return nil, requestError{http.StatusBadRequest, "that is too long for a name or an event ID"}
	}
	scene := trace.Scene{Folders: w.Folders(), Report: w.Glance()}
	_, scene.Routes = w.Files()
	for _, f := range scene.Folders {
		if err := f.FlushLog(); err != nil {
			return nil, err
		}
	}
	journeys, more, err := trace.Find(scene, trace.Query{Text: text, Limit: mostJourneys})
	views := make([]journeyView, len(journeys))
	for i, j := range journeys {
		v := &views[i]
		v.Journey, v.Summary = j, j.Summary()
		v.Name = terminal.Safe(j.Name)
		for _, e := range j.Timeline {
			v.Steps = append(v.Steps, terminal.Safe(e.Sentence()))
		}
		for _, o := range j.Outcomes {
			v.Ends = append(v.Ends, terminal.Safe(o.Sentence(j.Started)))
		}
		for _, a := range j.Aside {
			v.Kept = append(v.Kept, terminal.Safe(a.Sentence()))
		}
	}
	return map[string]any{"journeys": views, "more": more}, err
}
