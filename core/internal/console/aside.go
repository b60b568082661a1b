package console

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	asidePage    = 50
	mostAside    = 500
	longestValue = 200
)

type itemView struct {
	ID       int64     `json:"id"`
	Node     string    `json:"node"`
	Pipeline string    `json:"pipeline"`
	Time     time.Time `json:"time"`
	Stage    string    `json:"stage"`
	Where    string    `json:"where"`
	Reason   string    `json:"reason"`
	Retrying bool      `json:"retrying"`
	// Values are a row's columns, each with its value cut short.
	Values [][2]string `json:"values"`
}

func listAside(w *status.Watcher, r *http.Request) (any, error) {
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	limit = min(max(limit, asidePage), mostAside)
	items, newest := []itemView{}, map[string]int64{}
	for _, f := range w.Folders() {
		for a, err := range f.LatestAsides(limit) {
			if err != nil {
				return nil, err
			}
			items, newest[f.Node] = append(items, viewItem(f.Node, a)), max(newest[f.Node], a.ID)
		}
	}
	slices.SortFunc(items, func(a, b itemView) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.ID, a.ID)) })
	return map[string]any{"items": items[:min(len(items), limit)], "most": mostAside, "newest": newest}, nil
}

func viewItem(node string, a *store.Aside) itemView {
	v := itemView{
		ID: a.ID, Node: node, Time: time.UnixMicro(a.Time), Stage: aside.Stage{Name: a.Stage}.String(),
		Where: terminal.Safe(aside.Where(a)), Reason: terminal.Safe(a.Reason), Retrying: a.Retry.Valid,
	}
	v.Pipeline, _, _ = strings.Cut(a.Task, "/")
	// An item that cannot be read is still listed, so that it can be dropped.
	rows, row, _ := aside.Record(a)
	for i := 0; rows != nil && i < len(row.Values); i++ {
		value, text := row.Values[i], "NULL"
		if value.Type() == sdk.TypeBytes {
			text = "0x" + hex.EncodeToString(value.Bytes()[:min(len(value.Bytes()), longestValue)])
		} else if !value.IsNull() {
			text = value.String()
		}
		if len(text) > longestValue {
			text = strings.ToValidUTF8(text[:longestValue], "") + "…"
		}
		v.Values = append(v.Values, [2]string{terminal.Safe(rows.Table.Columns[i].Name), terminal.Safe(text)})
	}
	return v
}

// A choice is a node's items with numbers from From to To. There is no way to
// say "all", so that nothing which came after the operator looked is dropped unseen.
type choice struct {
	Node string `json:"node"`
	From int64  `json:"from"`
	To   int64  `json:"to"`
}

func (s *Server) alterAside(w *status.Watcher, r *http.Request) (any, error) {
	action := r.PathValue("action")
	do := map[string]func(*store.Store, store.AsideFilter) (int, error){"retry": (*store.Store).AskRetry, "drop": (*store.Store).DropAsides}[action]
	if do == nil {
		return nil, requestError{http.StatusNotFound, "items can be given to retry or to drop"}
	}
	// No form can send this type, and no script of another site may without asking first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, requestError{http.StatusUnsupportedMediaType, "the body must be application/json"}
	}
	var c choice
	if json.NewDecoder(io.LimitReader(r.Body, 4<<10)).Decode(&c) != nil || c.From < 1 || c.To < c.From {
		return nil, requestError{http.StatusBadRequest, `the body must be such as {"node": "bureau", "from": 7, "to": 12}`}
	}
	for _, f := range w.Folders() {
		if f.Node == c.Node {
			items, err := do(f.Store, store.AsideFilter{From: c.From, To: c.To})
			if err == nil {
				s.opts.Log.Info("the console was asked to "+action+" what is set aside", "node", c.Node, "items", items, "client", r.RemoteAddr)
			}
			return map[string]int{"items": items}, err
		}
	}
	return nil, requestError{http.StatusNotFound, "this process does not run that node"}
}
