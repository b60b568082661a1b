package site

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// DefaultFolder is the name of the state folder beside the first file.
const DefaultFolder = ".xflow"

// A Folder is the path of a state folder. It holds the keys, and a folder for each node that has run here.
type Folder string

// Keys returns the folder of the identities.
func (f Folder) Keys() identity.Folder { return identity.Folder(filepath.Join(string(f), "keys")) }

// Ring returns the keys of a configuration's nodes: those that it lists, and those that are here.
func (f Folder) Ring(c *config.Config) *identity.Ring {
	listed := map[string][]identity.PublicKey{}
	for _, n := range c.Nodes {
		listed[n.Name] = n.PublicKeys
	}
	return identity.NewRing(f.Keys(), listed)
}

func (f Folder) of(node string) string { return filepath.Join(string(f), node) }

func (f Folder) relaysOf(node string) string { return filepath.Join(f.of(node), "relays") }

// lock opens a node's state for the process that runs it. A process that only relays
// keeps nothing but a task log, and takes the first free folder of its kind.
func (f Folder) lock(node string, relay bool) (*store.Store, error) {
	if !relay {
		state, err := store.Open(f.of(node))
		if errors.Is(err, store.ErrInUse) {
			err = fmt.Errorf("%w; for a hub, more processes may run with --relay", err)
		}
		return state, err
	}
	for i := 1; ; i++ {
		state, err := store.Open(filepath.Join(f.relaysOf(node), strconv.Itoa(i)))
		if !errors.Is(err, store.ErrInUse) {
			return state, err
		}
	}
}

// Runs reports whether a process runs a node here now.
func (f Folder) Runs(node string) bool {
	state, err := store.Visit(f.of(node))
	if err != nil {
		return false
	}
	defer state.Close()
	return state.Running()
}

// Found gives some nodes their state, if no node has run here yet. One whose keys are on another machine gets none.
func (f Folder) Found(c *config.Config, nodes []*config.Node) error {
	clients, err := f.Visit(c.Nodes)
	clients.Close()
	if err != nil || len(clients) > 0 {
		return err
	}
	ring := f.Ring(c)
	for _, n := range nodes {
		if len(n.PublicKeys) > 0 {
			if _, err := ring.Self(n.Name); err != nil {
				continue
			}
		}
		state, err := store.Open(f.of(n.Name))
		if err == nil {
			err = state.Close()
		}
		if err != nil && !errors.Is(err, store.ErrInUse) {
			return err
		}
	}
	return nil
}

// Visit returns a client for each of some nodes that has run here.
func (f Folder) Visit(nodes []*config.Node) (Clients, error) {
	return visit(nodes, func(node string) []string { return []string{f.of(node)} })
}

// VisitAll is like [Folder.Visit], and follows each node with the processes that relay for it.
func (f Folder) VisitAll(nodes []*config.Node) (Clients, error) {
	return visit(nodes, func(node string) []string {
		dirs := []string{f.of(node)}
		// Most nodes have no such folder.
		relays, _ := os.ReadDir(f.relaysOf(node))
		for _, relay := range relays {
			dirs = append(dirs, filepath.Join(f.relaysOf(node), relay.Name()))
		}
		return dirs
	})
}

func visit(nodes []*config.Node, dirsOf func(node string) []string) (Clients, error) {
	var clients Clients
	for _, n := range nodes {
		for _, dir := range dirsOf(n.Name) {
			state, err := store.Visit(dir)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				clients.Close()
				return nil, err
			}
			clients = append(clients, Client{Node: n.Name, Store: state})
		}
	}
	return clients, nil
}
