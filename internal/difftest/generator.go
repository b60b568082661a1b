package difftest

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
)

// A generator makes one case.
type generator struct {
	*rand.Rand
	c       *Case
	without []Feature
	// tables are as the workload so far leaves them, if no DDL is refused.
	tables []table
	// serial makes names and values distinct.
	serial int
}

// Generate makes a case, which depends only on the arguments. It uses no
// feature that is in without, or to which the mode is blind.
func Generate(pair Pair, seed uint64, mode Mode, without ...Feature) *Case {
	g := &generator{
		Rand:    rand.New(rand.NewPCG(seed, hash(pair.String()))),
		c:       &Case{Pair: pair, Seed: seed, mode: mode},
		without: slices.Clone(without),
	}
	for _, spot := range mode.Blind {
		for _, e := range pair.writers() {
			if spot.Source == pair.Kinds[e] {
				g.without = append(g.without, spot.Feature)
			}
		}
	}
	if pair.TwoWay {
		g.without = append(g.without, oneWayOnly...)
	}
	g.c.create = !pair.TwoWay && g.chance(30)
	if g.uses(smallBatches) {
		g.c.batchRows = pick(g, 2, 7, 30)
	}
	g.makeSchema()
	g.makeWorkload()
	return g.c
}

// oneWayOnly is what has no right result when both ends are written to.
var oneWayOnly = []Feature{
	// A trigger would change each row again as it is loaded.
	sourceTriggers,
	// The manual asks for such keys to be written in one case.
	caselessKeys,
	// Each end must keep its rows under the same rules.
	unmatchedCascades, inheritance,
	// A copy has no newer version than the rows that it meets, and a repair deletes nothing.
	typeChanges, readdedColumns, swappedTables, rebuiltTables, partitionSwaps, disabledTriggers, droppedTriggers,
	// These are written for one end.
	addedColumns, renamedColumns, renamedTables,
}

// rare gives the percentage of cases that use a feature, where that is not the usual share.
var rare = map[Feature]int{
	refusals: 30, smallBatches: 40, bulkWrites: 35, liveWrites: 50,
	typeChanges: 30, addedColumns: 30, readdedColumns: 20, renamedColumns: 25, renamedTables: 15, swappedTables: 15,
	rebuiltTables: 12, partitionSwaps: 30, disabledTriggers: 20, droppedTriggers: 10,
}

// uses reports whether this case has a feature.
func (g *generator) uses(f Feature) bool {
	const usual = 70
	if f == plainWrites {
		return true
	}
	share, ok := rare[f]
	if !ok {
		share = usual
	}
	draw := rand.New(rand.NewPCG(g.c.Seed, hash(g.c.Pair.String()+string(f))))
	return draw.IntN(100) < share && !slices.Contains(g.without, f)
}

// sometimes is true so many times in a hundred, if the case has the feature.
func (g *generator) sometimes(f Feature, percent int) bool { return g.chance(percent) && g.uses(f) }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) next() int {
	g.serial++
	return g.serial
}

func pick[T any](g interface{ IntN(int) int }, choices ...T) T { return choices[g.IntN(len(choices))] }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
