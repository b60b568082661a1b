// Package transport is how packets get from one node's process to another's.
// A transport may lose, repeat and reorder; package delivery makes up for that.
package transport

import (
	"context"
	"errors"
)

// A Lane is one of a node's queues. Priorities are separate queues because
// RabbitMQ's own differ from version to version.
type Lane string

// The lanes. Control carries receipts, so that they never wait behind data.
const (
	High    Lane = "high"
	Normal  Lane = "normal"
	Low     Lane = "low"
	Control Lane = "control"
)

// DataLanes lists the lanes of packets and probes.
func DataLanes() []Lane { return []Lane{High, Normal, Low} }

// LaneOf returns the lane of a pipeline's priority.
func LaneOf(priority int) Lane {
	switch {
	case priority >= 7:
		return High
	case priority >= 3:
		return Normal
	}
	return Low
}

// A Queue is where messages wait for a node. What a hub only passes on has
// queues of its own, which several processes can share.
type Queue struct {
	Node  string
	Relay bool
	Lane  Lane
}

// Key names q among its node's queues.
func (q Queue) Key() string {
	if q.Relay {
		return "relay." + string(q.Lane)
	}
	return "in." + string(q.Lane)
}

// String returns the queue's name on the broker.
func (q Queue) String() string { return "xflow." + q.Node + "." + q.Key() }

// Prefetch is how many messages of a queue may be unacknowledged at once.
const Prefetch = 8

// A Message is one delivery. Its receiver owns Body.
type Message struct {
	Body []byte
	// Ack removes the message from its queue. Later calls do nothing.
	Ack func()
}

// A Consumer takes a queue's messages.
type Consumer struct {
	// Handle is called for one message at a time, in order.
	Handle func(Message)
	// Attached, if set, is called each time consuming starts or starts again.
	Attached func()
}

// A Confirm waits until a publish is safe with the broker. After an error the
// message may or may not arrive.
type Confirm func(context.Context) error

// ErrRefused is the class of a publish that the broker turned down, as opposed
// to one that did not reach it.
var ErrRefused = errors.New("the broker refused the packet")

// A Fault is why a transport cannot carry packets now.
type Fault struct {
	Err error
	// Refusal is set if the broker said no, as to a wrong password.
	Refusal bool
}

// A Transport is one node's link to its broker. Its methods are safe for
// concurrent use.
type Transport interface {
	// Publish borrows body until it returns. It waits for a connection.
	Publish(ctx context.Context, q Queue, body []byte) Confirm
	// Consume runs until ctx ends, through any number of reconnections.
	Consume(ctx context.Context, q Queue, c Consumer)
	// Flush returns once Consume has handled all that q held when it was called.
	Flush(ctx context.Context, q Queue) error
	// Fault returns the zero Fault while all is well.
	Fault() Fault
	// InProcess reports whether the queues are in this process's memory, so that nothing
	// can wait in them for a later run.
	InProcess() bool
	// Close ends any call that is stuck on the network.
	Close()
}

// Failed returns a Confirm of err.
func Failed(err error) Confirm { return func(context.Context) error { return err } }
