package transport

import (
	"context"
	"errors"
)

// ErrLocked is why a process may not act as its node.
var ErrLocked = errors.New("another process is connected to the broker as this node, perhaps on a cloned machine or a standby; " +
	"stop one of the two. The connection of one that has lost its power or its link ends within a minute")

// ErrLockPending says that the broker is still being asked for the lock.
var ErrLockPending = errors.New("asking the broker for this node's lock")

// A Locker is a [Transport] that other processes can reach too, and so may run the same node on.
type Locker interface {
	// Lock claims the node's name until Close. From then on, publishing and consuming
	// wait while another process has it. Later calls do nothing.
	Lock()
	// Locked returns [ErrLocked] or [ErrLockPending] while the node should take no work.
	// A broker that is away stops no node that has not been refused before.
	Locked() error
	// Consumers counts the processes that read q. Unlike the lock, it shows
	// those of older builds, and needs no right to make a queue.
	Consumers(ctx context.Context, q Queue) (int, error)
}
