package conflict

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// longestLoss bounds a logged row, which must fit a statement.
const longestLoss = 1 << 20

// LossesLayout is the table that keeps the changes which have lost.
var LossesLayout = sdk.Table{Name: tables.Conflicts, Key: []string{"id"}, Columns: []sdk.Column{
	tables.IDColumn("id"), {Name: "logged", Type: sdk.TypeTimestampTZ}, {Name: "pipeline", Type: sdk.TypeText},
	{Name: "table_name", Type: sdk.TypeText}, {Name: "operation", Type: sdk.TypeText}, {Name: "row_key", Type: sdk.TypeText},
	{Name: "row_values", Type: sdk.TypeText}, {Name: "loser", Type: sdk.TypeText}, {Name: "loser_clock", Type: sdk.TypeInt},
	{Name: "winner", Type: sdk.TypeText}, {Name: "winner_clock", Type: sdk.TypeInt},
}}

// A loss is a change that was older than its row.
type loss struct {
	candidate *candidate
	row       rowRef
	winner    sdk.Version
	record    sdk.Row
	// fitted is the change's values.
	fitted []sdk.Value
}

// rowsOf reads the rows that losing changes were for, by their IDs.
func (r *Resolver) rowsOf(ctx context.Context, losses []loss) (map[string][]sdk.Value, error) {
	keys, present := map[*rowkey.Index][][]sdk.Value{}, map[string][]sdk.Value{}
	for _, l := range losses {
		keys[l.candidate.index] = append(keys[l.candidate.index], l.row.key)
	}
	for x, list := range keys {
		if err := x.Find(ctx, r.Conn, list, func(id string, row []sdk.Value) { present[id] = sdk.Row{Values: row}.Clone().Values }); err != nil {
			return nil, err
		}
	}
	return present, nil
}

// logLosses keeps the losing changes, but for those that would have changed nothing,
// as most rows of a copy between equal tables would not.
func (r *Resolver) logLosses(ctx context.Context, losses []loss, present map[string][]sdk.Value) error {
	var rows [][]sdk.Value
	now := sdk.Time(sdk.TypeTimestampTZ, time.Now().UTC().Truncate(time.Microsecond))
	for _, l := range losses {
		if l.idle(present[l.row.id]) {
			continue
		}
		b, v := l.candidate.To, l.candidate.Version
		key, values := object(b.Source, l.record.Values, b.KeyNames), object(b.Source, l.record.Values, nil)
		if len(values) > longestLoss {
			values = key
		}
		rows = append(rows, []sdk.Value{
			r.Block.ID(l.row.id, v.Node, strconv.FormatInt(v.Clock, 10), values), now, sdk.Text(r.Block.Env.Pipeline), sdk.Text(b.Table.Name), sdk.Text(l.record.Op.String()),
			sdk.Text(key), sdk.Text(values), sdk.Text(v.Node), sdk.Int(v.Clock), sdk.Text(l.winner.Node), sdk.Int(l.winner.Clock),
		})
	}
	if len(rows) > 0 {
		r.Block.Env.Log.Info("changes lost to newer ones, and are kept in "+tables.Conflicts, "rows", len(rows), "origin", r.Batch.Source.Origin)
	}
	return load.PutOwn(ctx, r.Conn, r.Losses, rows...)
}

// idle reports whether the row, which is nil if there is none, is as the change would have left it.
func (l loss) idle(row []sdk.Value) bool {
	if deletes := l.record.Op == sdk.OpDelete; deletes || row == nil {
		return deletes && row == nil
	}
	b := l.candidate.To
	for i, c := range b.Columns {
		if v := l.fitted[i]; v.Type() != sdk.TypeAbsent && !l.candidate.index.Same(c, v, row[slices.Index(b.Table.Columns, c)]) {
			return false
		}
	}
	return true
}

// object writes the named values, or all that are known, as JSON. Each is its text,
// or base64 if it is bytes.
func object(t sdk.Table, values []sdk.Value, names []string) string {
	var members []string
	for i, c := range t.Columns {
		var value any
		switch v := values[i]; {
		case v.Type() == sdk.TypeAbsent || (names != nil && !slices.Contains(names, c.Name)):
			continue
		case v.IsNull():
		case v.Type() == sdk.TypeBytes || !utf8.Valid(v.Bytes()):
			value = append([]byte{}, v.Bytes()...)
		default:
			value = v.String()
		}
		// Text and bytes can always be encoded.
		member, _ := json.Marshal(map[string]any{c.Name: value})
		members = append(members, string(member[1:len(member)-1]))
	}
	return "{" + strings.Join(members, ",") + "}"
}
