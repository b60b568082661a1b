package difftest

import (
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
)

// A generator makes one case.
type generator struct {
	*rand.Rand
	c *Case
	// chosen holds the features that are not left to chance.
	chosen map[Feature]bool
	// tables are as the workload so far leaves them, if no DDL is refused.
	tables []table
	// serial makes names and values distinct.
	serial int
}

// Generate makes a case, which depends only on the arguments. chosen turns
// features on or off, but none is used to which the mode is blind.
func Generate(pair Pair, seed uint64, mode Mode, chosen map[Feature]bool) *Case {
	g := &generator{
		Rand:   rand.New(rand.NewPCG(seed, hash(pair.String()))),
		c:      &Case{Pair: pair, Seed: seed, mode: mode},
		chosen: map[Feature]bool{},
	}
	maps.Copy(g.chosen, chosen)
	if !mode.ReadsLog {
		g.leaveOut(logOnly...)
	}
	if g.uses(calm) {
		g.leaveOut(disturbances...)
	}
	blind := mode.Blind
	if g.uses(switches) {
		g.c.switches = true
		blind = slices.Concat(blind, triggerMode.Blind)
	}
	for _, spot := range blind {
		if slices.ContainsFunc(pair.writers(), func(e end) bool { return pair.Kinds[e] == spot.Source }) {
			g.avoid(spot)
		}
	}
	if pair.TwoWay {
		g.leaveOut(oneWayOnly...)
	}
	g.c.create = !pair.TwoWay && g.chance(30)
	g.c.alters = g.uses(alterSetting)
	if g.uses(smallBatches) {
		g.c.batchRows = pick(g, 3, 7, 40)
	}
	if g.c.batchRows > 0 && g.c.batchRows < hotKeys {
		// These would make thousands of packets.
		g.leaveOut(bulkWrites, bigTransactions)
	}
	g.makeSchema()
	g.makeWorkload()
	return g.c
}

// avoid turns off a blind spot's feature or, in half the cases, those that hide it.
func (g *generator) avoid(spot BlindSpot) {
	if len(spot.Beside) == 0 || !g.uses(spot.Feature) || g.chance(50) {
		g.chosen[spot.Feature] = false
		return
	}
	g.leaveOut(spot.Beside...)
}

func (g *generator) leaveOut(features ...Feature) {
	for _, f := range features {
		g.chosen[f] = false
	}
}

// uses reports whether this case has a feature.
func (g *generator) uses(f Feature) bool {
	if on, ok := g.chosen[f]; ok && f != plainWrites {
		return on
	}
	draw := rand.New(rand.NewPCG(g.c.Seed, hash(g.c.Pair.String()+string(f))))
	return draw.IntN(100) < shares[f]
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
