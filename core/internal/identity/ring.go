package identity

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// rereadAfter is how long keys found in the folder are trusted without a new look.
const rereadAfter = time.Second

// A Ring knows every node's public keys: those that the configuration lists,
// or for a node that lists none, those in the keys folder.
type Ring struct {
	folder Folder
	listed map[string][]PublicKey

	mu    sync.Mutex
	found map[string]found
}

type found struct {
	keys []PublicKey
	at   time.Time
}

// NewRing returns a ring. listed has an entry for every node, empty if it lists no key.
func NewRing(folder Folder, listed map[string][]PublicKey) *Ring {
	return &Ring{folder: folder, listed: listed, found: map[string]found{}}
}

// Keys returns a node's public keys, or an error that says how to supply one.
func (r *Ring) Keys(node string) ([]PublicKey, error) {
	listed, known := r.listed[node]
	if !known {
		return nil, fmt.Errorf("there is no node %q", node)
	}
	if len(listed) > 0 {
		return listed, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.found[node]; len(f.keys) > 0 && time.Since(f.at) < rereadAfter {
		return f.keys, nil
	}
	keys, err := r.folder.Public(node)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("no key is known for node %q; run `xflow keygen %s` on its machine, and list the result in its public_keys", node, node)
	}
	r.found[node] = found{keys: keys, at: time.Now()}
	return keys, nil
}

// Key returns the key of node that has the given ID.
func (r *Ring) Key(node, id string) (PublicKey, error) {
	keys, err := r.Keys(node)
	if err != nil {
		return PublicKey{}, err
	}
	for _, k := range keys {
		if k.ID() == id {
			return k, nil
		}
	}
	return PublicKey{}, fmt.Errorf("key %q is not one of node %q's", id, node)
}

// MakeAll gives every node an identity if no node lists a key. Such a
// configuration can work only from one state folder, and a sender needs the key
// of a recipient that has yet to start. It returns the nodes that had none.
func (r *Ring) MakeAll() ([]string, error) {
	for _, keys := range r.listed {
		if len(keys) > 0 {
			return nil, nil
		}
	}
	var fresh []string
	for node := range r.listed {
		if keys, err := r.folder.Public(node); err != nil {
			return nil, err
		} else if len(keys) > 0 {
			continue
		}
		if _, _, err := r.folder.Ensure(node, false); err != nil {
			return nil, err
		}
		fresh = append(fresh, node)
	}
	slices.Sort(fresh)
	return fresh, nil
}

// A Self is a running node's own keys.
type Self struct {
	// Signing is the newest key that others know.
	Signing *PrivateKey
	all     []*PrivateKey
}

// Self loads a node's identity. One that lists no key gets one on first use.
func (r *Ring) Self(node string) (*Self, error) {
	listed := r.listed[node]
	if len(listed) == 0 {
		keys, _, err := r.folder.Ensure(node, false)
		if err != nil {
			return nil, err
		}
		return &Self{Signing: keys[len(keys)-1], all: keys}, nil
	}
	keys, err := r.folder.Private(node)
	if err != nil {
		return nil, err
	}
	for _, k := range slices.Backward(keys) {
		if slices.Contains(listed, k.Public) {
			return &Self{Signing: k, all: keys}, nil
		}
	}
	return nil, fmt.Errorf("node %q lists public_keys, but %s holds no private key that matches; check --state, or run this node on the machine that has it",
		node, r.folder.PrivatePath(node))
}

// Key returns the private key with the given ID, or nil.
func (s *Self) Key(id string) *PrivateKey {
	for _, k := range s.all {
		if k.Public.ID() == id {
			return k
		}
	}
	return nil
}
