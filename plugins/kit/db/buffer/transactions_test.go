package buffer

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// Transactions of any length are interleaved at random, and drained batch by batch.
func TestChooseKeepsTransactionsWholeAndInOrder(t *testing.T) {
	limits := sdk.Limits{Rows: 8, Bytes: 1000}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var list []Outline
		rows, last := map[int64]int{}, map[int64]int64{}
		for seq := range int64(60) {
			o := Outline{Seq: seq + 1, Txn: 1 + seq/8 + random.Int64N(4), Items: 1 + random.IntN(2)}
			list = append(list, o)
			rows[o.Txn] += o.Items
			last[o.Txn] = o.Seq
		}
		for len(list) > 0 {
			choice, err := Choose(list, limits, func(Outline) (Ending, error) { return Ends, nil })
			if err != nil || len(choice.Seqs) == 0 || !slices.IsSorted(choice.Seqs) {
				t.Fatalf("seed %d: it chose %v, %v", seed, choice, err)
			}
			left := slices.DeleteFunc(slices.Clone(list), func(o Outline) bool { return slices.Contains(choice.Seqs, o.Seq) })
			total := 0
			for _, taken := range list {
				if !slices.Contains(choice.Seqs, taken.Seq) {
					continue
				}
				total += taken.Items
				for _, o := range left {
					if last[o.Txn] < taken.Seq {
						t.Fatalf("seed %d: entry %d goes before transaction %d, which it may depend on", seed, taken.Seq, o.Txn)
					}
					if o.Txn == taken.Txn && (rows[o.Txn] <= limits.Rows || choice.Split != o.Txn) {
						t.Fatalf("seed %d: transaction %d is split by %v", seed, o.Txn, choice)
					}
				}
			}
			if total > limits.Rows {
				t.Fatalf("seed %d: a batch has %d rows", seed, total)
			}
			list = left
		}
	}
}
