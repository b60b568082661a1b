package verify

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math/bits"

	"github.com/xflow-etl/xflow/sdk"
)

// A Tally stands for all the rows of a table, as one side has read them.
type Tally struct {
	Rows int64 `json:"rows"`
	// Checksum is the sum of the rows' SHA-256 digests, modulo 2^256, in hexadecimal. So it does
	// not depend on their order. It is empty if the side is a node of the first release.
	Checksum string `json:"checksum"`
}

// A total adds digests up. Its most significant word comes first.
type total [sha256.Size / 8]uint64

func (t *total) add(digest [sha256.Size]byte) {
	var carry uint64
	for i := len(t) - 1; i >= 0; i-- {
		t[i], carry = bits.Add64(t[i], binary.BigEndian.Uint64(digest[8*i:]), carry)
	}
}

func (t *total) String() string {
	var sum []byte
	for _, word := range t {
		sum = binary.BigEndian.AppendUint64(sum, word)
	}
	return hex.EncodeToString(sum)
}

func (a Answer) tally() Tally { return Tally{Rows: a.Rows, Checksum: a.Checksum} }

// tallyOnly is [Comparison.Run] for a table with no key, whose rows cannot be named.
func (c *Comparison) tallyOnly(ctx context.Context) (Result, error) {
	c.session = rand.Text()
	source, target, err := c.scan(ctx, 0)
	r := Result{Rows: []Difference{}}
	r.noteScans(source, target)
	return r, err
}

func (r *Result) noteScans(source, target Answer) {
	r.SourceRows, r.TargetRows = source.Rows, target.Rows
	r.Source, r.Target = source.tally(), target.tally()
}

// Retally reads the source's tables again, and returns the tally of each by its [TableReport.TallyName].
func (v *Verifier) Retally(ctx context.Context) (map[string]Tally, error) {
	v.scanner = v.Sender.Scanner()
	defer v.scanner.Close()
	if err := v.listTables(ctx); err != nil {
		return nil, err
	}
	tallies := map[string]Tally{}
	for _, source := range v.tables {
		products, err := v.productsOf(ctx, source)
		if err != nil {
			return nil, err
		}
		for _, p := range products {
			name, err := v.tallyName(ctx, p)
			if err != nil {
				return nil, err
			}
			if tallies[name], err = v.tally(ctx, p); err != nil {
				return nil, err
			}
		}
	}
	return tallies, nil
}

func (v *Verifier) tally(ctx context.Context, p product) (Tally, error) {
	t, err := p.layout(nil)
	if err != nil {
		return Tally{}, err
	}
	var h hasher
	var sum total
	var count int64
	var values []sdk.Value
	err = v.shaperOf(p).scan(ctx, func(rows *sdk.Rows) error {
		l, err := layoutOf(t, rows)
		if err != nil {
			return err
		}
		for _, row := range rows.All() {
			if row.Op != sdk.OpDelete {
				values = pick(values, row.Values, l.columns)
				sum.add(h.sum(values))
				count++
			}
		}
		return nil
	})
	return Tally{Rows: count, Checksum: sum.String()}, err
}
