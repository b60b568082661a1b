//go:build linux

package soak

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// A series is one measure, sampled through the run.
type series struct {
	name string
	// slack is the growth, beyond a fifth, that is taken for noise.
	slack   int
	samples []int
}

// usage is what the nodes that are never killed hold, with their plugins.
type usage []*series

func (u *usage) add(name string, slack, value int) {
	i := slices.IndexFunc(*u, func(s *series) bool { return s.name == name })
	if i < 0 {
		i, *u = len(*u), append(*u, &series{name: name, slack: slack})
	}
	(*u)[i].samples = append((*u)[i].samples, value)
}

func (u *usage) sample(e *estate) error {
	for _, n := range e.nodes {
		if n.busy.TryLock() {
			err := n.alive()
			if n.busy.Unlock(); err != nil {
				return err
			}
		}
		if p := n.process.Load(); n.steady {
			u.add(n.name+" memory, MB", 40, int(p.Memory()/1e6))
			u.add(n.name+" descriptors", 8, p.Descriptors())
		}
	}
	u.add("processes of all nodes", 2, e.processes())
	return nil
}

// levels gives a figure for each fifth of the run. It is the upper quartile,
// since a kill makes a dip and a burst makes a peak.
func (s *series) levels() (levels [5]int) {
	for i := range levels {
		part := slices.Sorted(slices.Values(s.samples[i*len(s.samples)/5 : (i+1)*len(s.samples)/5]))
		if len(part) > 0 {
			levels[i] = part[len(part)*3/4]
		}
	}
	return levels
}

// flat compares the end of the run with its first two fifths, in which buffers
// reach their working size. A short run is all warming up, and gets twice the room.
func (s *series) flat() bool {
	const short = 600
	levels := s.levels()
	early := max(levels[0], levels[1])
	room := early/5 + s.slack
	if len(s.samples) < short {
		room *= 2
	}
	return levels[4] <= early+room
}

func (u *usage) trends() (report string, err error) {
	report = "use in each fifth of the run:"
	for _, s := range *u {
		report += fmt.Sprintf("\n%32s %5d", s.name, s.levels())
		if !s.flat() {
			err = errors.Join(err, fmt.Errorf("%s is not flat: %d", s.name, s.levels()))
		}
	}
	return report, err
}

func TestTrendsTellALeakFromNoise(t *testing.T) {
	leak, noise := series{slack: 8}, series{slack: 8}
	for i := range 3000 {
		// One descriptor is lost a minute.
		leak.samples, noise.samples = append(leak.samples, 20+i/120), append(noise.samples, 20+i%7+i%100/99*500)
	}
	if leak.flat() || !noise.flat() {
		t.Errorf("a leak gives %d, and noise %d", leak.levels(), noise.levels())
	}
}
