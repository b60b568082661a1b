package tables

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// A Respeller is a [Conn] whose database keeps some text in a spelling of its own,
// as it may a UUID, an array or a JSON document.
type Respeller interface {
	// Respell replaces values that fit c by what would be read back once they were
	// stored. It leaves those that the database would refuse. It is called outside a transaction.
	Respell(ctx context.Context, c *Column, values []sdk.Value) error
}

// RespellBySelect is [Respeller.Respell] for a column whose stored form a query can
// give. cast appends the expression for one value.
func RespellBySelect(ctx context.Context, s Session, c *Column, values []sdk.Value, cast func(*SQL, sdk.Value)) error {
	var given []*sdk.Value
	for i := range values {
		if !values[i].IsNull() {
			given = append(given, &values[i])
		}
	}
	for chunk := range slices.Chunk(given, KeysPerStatement) {
		err := SkipRefused(chunk, func(some []*sdk.Value) error { return respell(ctx, s, c, some, cast) })
		if err != nil {
			return err
		}
	}
	return nil
}

func respell(ctx context.Context, s Session, c *Column, values []*sdk.Value, cast func(*SQL, sdk.Value)) error {
	query := Statement("SELECT ")
	for i, v := range values {
		cast(query.Add(Separator(i, ", ")), *v)
	}
	return s.Query(ctx, query, slices.Repeat([]*Column{c}, len(values)), func(row []sdk.Value) error {
		for i, v := range row {
			if !v.IsNull() {
				*values[i] = v.Clone()
			}
		}
		return nil
	})
}
