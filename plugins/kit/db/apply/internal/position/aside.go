package position

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/sdk"
)

// An Aside is stored with the position, so that a batch that comes again sets
// the same rows aside.
type Aside struct {
	Run int `json:"run"`
	Row int `json:"row"`
	// Record is a batch of one row, if the row is no longer as it came.
	Record []byte `json:"record,omitempty"`
	// Key names the columns by which a later record supersedes it.
	Key     []string `json:"key,omitempty"`
	Column  string   `json:"column,omitempty"`
	Reason  string   `json:"reason"`
	Again   bool     `json:"again,omitempty"`
	Foreign bool     `json:"foreign,omitempty"`
}

// Asides lists the changes that still fail, in the batch's order.
func Asides(b *batch.Batch) ([]Aside, error) {
	var list []Aside
	for i := range b.Changes {
		c := &b.Changes[i]
		if c.Fault == nil {
			continue
		}
		a := Aside{Run: c.Run, Row: c.Row, Column: c.Fault.Column, Reason: c.Fault.Reason, Again: c.Fault.Again, Foreign: c.Fault.Foreign}
		if c.Keyed || c.To.Table == nil {
			a.Key = c.To.KeyNames
		}
		records := remains(b, c)
		if records == nil {
			list = append(list, a)
		}
		for _, record := range records {
			run := b.Run(c).Like()
			run.Append(record)
			var err error
			if a.Record, err = (&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes(); err != nil {
				return nil, err
			}
			list = append(list, a)
		}
	}
	return list, nil
}

// remains returns the records that stand for a failed change, or nil if it is as it came.
func remains(b *batch.Batch, c *batch.Change) []sdk.Row {
	switch {
	case c.Replacing:
		row := b.Record(c)
		update := row
		update.Old = nil
		return []sdk.Row{row, update}
	case c.Altered != nil:
		return []sdk.Row{*c.Altered}
	}
	return nil
}

// Report tells xflow of the rows that b set aside, once they are committed.
func Report(env *sdk.Env, b *sdk.Batch, asides []Aside) error {
	var rows []sdk.Row
	for i, a := range asides {
		if a.Run >= len(b.Rows) || a.Row >= b.Rows[a.Run].Len() {
			return errors.New("the batch is not the one that the database has had under its number")
		}
		if i == 0 || a.Run != asides[i-1].Run {
			rows = b.Rows[a.Run].Collect()
		}
		row, like := rows[a.Row], b.Rows[a.Run].Like()
		like.Table.Key = a.Key
		if a.Record != nil {
			record, err := sdk.ReadBatch(a.Record)
			if err != nil {
				return errors.New("a stored row is damaged: " + err.Error())
			}
			row = record.Rows[0].Collect()[0]
		}
		if err := env.SetAside(sdk.Aside{Rows: like, Row: row, Column: a.Column, Reason: errors.New(a.Reason), Again: a.Again, Foreign: a.Foreign}); err != nil {
			return err
		}
	}
	return nil
}

// encodeAsides compresses, since a whole batch's reasons must fit one statement.
func encodeAsides(asides []Aside) ([]byte, error) {
	if len(asides) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(w).Encode(asides), w.Close())
	return out.Bytes(), err
}

func decodeAsides(data []byte) (asides []Aside, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(r).Decode(&asides)
	}
	if err != nil {
		return nil, fmt.Errorf("the list of rows set aside is damaged: %w", err)
	}
	return asides, nil
}
