//go:build linux

package soak

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A fault is one kind of trouble. do returns once it has mended what an
// operator or a supervisor would; the rest is for xflow.
type fault struct {
	name string
	// weight is how many of it each deck after the first has.
	weight int
	// on is the nodes that it may strike, or empty if it strikes a server.
	on     []string
	server *sync.Mutex
	do     func(n *node, random *rand.Rand) error
}

// overlap is how many faults may be under way at once.
const overlap = 4

func linger(random *rand.Rand) { time.Sleep(time.Duration(300+random.IntN(2700)) * time.Millisecond) }

func (s *soak) faults() []fault {
	var (
		all      = []string{"centre", "relay", "station", "bureau", "depot"}
		mortal   = []string{"centre", "station", "bureau"}
		plugged  = []string{"centre", "station", "bureau", "depot"}
		broker   = new(sync.Mutex)
		postgres = new(sync.Mutex)
		mariadb  = new(sync.Mutex)
	)
	return []fault{
		{"node killed", 12, mortal, nil, restart(syscall.SIGKILL)},
		{"node stopped", 4, mortal, nil, restart(syscall.SIGTERM)},
		{"plugin killed", 12, plugged, nil, s.signalPlugin(syscall.SIGKILL)},
		{"plugin frozen", 4, plugged, nil, s.signalPlugin(syscall.SIGSTOP)},
		{"link cut", 6, all, nil, spoilLink(func(n *node) { n.link.Cut() })},
		{"link slow", 4, all, nil, spoilLink(func(n *node) { n.link.Rate.Store(50_000) })},
		{"link deaf, then cut", 4, all, nil, func(n *node, random *rand.Rand) error {
			n.link.Deaf.Store(true)
			linger(random)
			n.link.Cut()
			n.link.Mend()
			return nil
		}},
		{"disk full", 8, plugged, nil, s.fillDisk},
		{"broker killed", 1, nil, broker, s.killBroker},
		{"broker wiped", 1, nil, broker, func(*node, *rand.Rand) error {
			s.wiped = true
			return errors.Join(s.rabbit.Wipe(), s.rabbit.Start())
		}},
		{"broker disk alarm", 1, nil, broker, func(_ *node, random *rand.Rand) error {
			_, raised := s.rabbit.Control("set_disk_free_limit", "1000000GB")
			linger(random)
			_, cleared := s.rabbit.Control("set_disk_free_limit", "50MB")
			return errors.Join(raised, cleared)
		}},
		{"PostgreSQL killed", 2, nil, postgres, crash(s.postgres)},
		{"MariaDB killed", 2, nil, mariadb, crash(s.mariadb)},
	}
}

func restart(signal syscall.Signal) func(*node, *rand.Rand) error {
	return func(n *node, random *rand.Rand) error {
		p := n.process.Load()
		p.Signal(signal)
		select {
		case <-p.Exited:
		case <-time.After(*patience):
			p.Signal(syscall.SIGQUIT)
			p.Wait()
			return fmt.Errorf("it did not end:\n%s", p.Output())
		}
		if status := p.Wait(); status > 0 {
			return fmt.Errorf("it ended with status %d:\n%s", status, p.Output())
		}
		linger(random)
		return n.start()
	}
}

func (s *soak) awaitPlugins(n *node) (plugins []int, err error) {
	err = s.await(func() error {
		p := n.process.Load()
		if plugins = slices.Sorted(maps.Keys(p.Children())); len(plugins) == 0 || !strings.Contains(p.Output(), "running") {
			return errors.New("it has no plugin")
		}
		return nil
	})
	return plugins, err
}

// signalPlugin leaves the plugin as it is: its node must notice, and replace it.
func (s *soak) signalPlugin(signal syscall.Signal) func(*node, *rand.Rand) error {
	return func(n *node, random *rand.Rand) error {
		plugins, err := s.awaitPlugins(n)
		if err != nil {
			return err
		}
		if err := syscall.Kill(plugins[random.IntN(len(plugins))], signal); !errors.Is(err, syscall.ESRCH) {
			return err
		}
		return nil
	}
}

func spoilLink(spoil func(*node)) func(*node, *rand.Rand) error {
	return func(n *node, random *rand.Rand) error {
		spoil(n)
		linger(random)
		n.link.Mend()
		return nil
	}
}

// fillDisk strikes a node that has started, as one may refuse to start on a full disk.
func (s *soak) fillDisk(n *node, random *rand.Rand) error {
	p := n.process.Load()
	err := s.await(func() error {
		if !n.started() {
			return errors.New("it has not started")
		}
		return nil
	})
	// The node frees room as it works, which is taken too.
	for range 2 {
		err = errors.Join(err, n.disk.Fill(p))
		linger(random)
	}
	return errors.Join(err, n.disk.Free(p))
}

func crash(server interface {
	Kill()
	Start() error
},
) func(*node, *rand.Rand) error {
	return func(_ *node, random *rand.Rand) error {
		server.Kill()
		linger(random)
		return server.Start()
	}
}

func (s *soak) countQueues() (int, error) {
	list, err := s.rabbit.Control("list_queues", "-p", s.vhost, "name")
	return strings.Count(list, "xflow."), err
}

func (s *soak) noteQueues() {
	var err error
	s.queues, err = s.countQueues()
	s.wiped = true
	s.must(err)
}

// killBroker spares queues that are being made. RabbitMQ can leave one of those
// without a leader for good, which docs/recovery.md leaves to an operator.
func (s *soak) killBroker(*node, *rand.Rand) error {
	if s.wiped {
		err := s.await(func() error {
			if n, err := s.countQueues(); err != nil || n < s.queues {
				return errors.Join(err, fmt.Errorf("%d of %d queues have been made again", n, s.queues))
			}
			return nil
		})
		if err != nil {
			return err
		}
		time.Sleep(3 * time.Second)
	}
	s.wiped = false
	s.rabbit.Kill()
	return s.rabbit.Start()
}

// deal deals shuffled decks of faults until the time is up, and says how many of each.
func (s *soak) deal() string {
	random, faults := rand.New(rand.NewPCG(*seed, 0)), s.faults()
	counts, total := map[string]int{}, 0
	slots := make(chan struct{}, overlap)
	var running sync.WaitGroup
	for deck, first, end := slices.Clone(faults), true, time.Now().Add(*duration); !s.Failed(); {
		if len(deck) == 0 {
			for _, f := range faults {
				deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
			}
			first = false
			s.say("%d faults so far", total)
		}
		if !first && time.Now().After(end) {
			break
		}
		i := random.IntN(len(deck))
		f, own := deck[i], rand.New(rand.NewPCG(*seed, random.Uint64()))
		deck = slices.Delete(deck, i, i+1)
		counts[f.name]++
		total++
		slots <- struct{}{}
		running.Go(func() {
			s.note(s.strike(f, own))
			<-slots
		})
		// A long run leaves room for work between faults, so that they meet some.
		time.Sleep(time.Duration(random.IntN(map[bool]int{true: 1000, false: 4000}[first])) * time.Millisecond)
	}
	running.Wait()
	report := fmt.Sprintf("%d faults:", total)
	for _, f := range faults {
		report += fmt.Sprintf("\n%14d %s", counts[f.name], f.name)
	}
	return report
}

func (s *soak) strike(f fault, random *rand.Rand) (err error) {
	var n *node
	lock, where := f.server, ""
	if len(f.on) > 0 {
		name := f.on[random.IntN(len(f.on))]
		n = s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.name == name })]
		lock, where = &n.busy, " at "+name
	}
	lock.Lock()
	defer lock.Unlock()
	s.history.add(f.name + where)
	if n != nil {
		err = n.alive()
	}
	if err == nil {
		err = f.do(n, random)
	}
	if err != nil {
		return fmt.Errorf("%s%s: %w", f.name, where, err)
	}
	return nil
}

// A history is the faults so far, for the report of a failure.
type history struct {
	mu    sync.Mutex
	lines []string
}

func (h *history) add(what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = append(h.lines, time.Now().Format("15:04:05.000 ")+what)
}

func (h *history) last(n int) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.lines[max(0, len(h.lines)-n):], "\n")
}
