// Package sdk is the API for writing xflow plugins.
//
// A plugin is a program whose main calls [Serve] with one or more services.
// Make a service with [NewSource], [NewParser], [NewTransform], [NewProtocol],
// [NewCodec], [NewFormatter] or [NewSink], from a tagged settings struct and a
// function that opens an instance. `xflow plugin new` writes one of each kind,
// and sdktest.Check tests that it keeps the contracts given here.
//
// Calls on one instance are serial unless a method says otherwise. Slices and
// batches passed to a method are borrowed until it returns, and read-only: they
// may be shared memory. An instance that implements [io.Closer] is closed after its last call.
//
// An error holds the stream and is retried, unless it is marked by [Bad],
// [Invalid] or [Lost]. A panic in a call becomes such an error, and its stack is
// logged. A call must return soon after its context ends or its emit fails.
//
// Interfaces here never gain methods; structs may gain fields.
package sdk

import (
	"context"
	"io"
)

// Kind is the type of block that a service serves.
type Kind string

// The kinds of service.
const (
	KindExtract   Kind = "extract"
	KindParse     Kind = "parse"
	KindTransform Kind = "transform"
	KindProtocol  Kind = "protocol"
	KindEncode    Kind = "encode"
	KindCompress  Kind = "compress"
	KindEncrypt   Kind = "encrypt"
	KindFormat    Kind = "format"
	KindLoad      Kind = "load"
)

// A Source produces batches for an extract block.
type Source interface {
	// Read emits what is new, and returns nil once it has caught up; xflow then
	// calls it again. A batch is not yet durable when emit returns: see [Acker].
	// The source may reuse the batch after emit, and an empty batch stores only
	// its checkpoint.
	Read(ctx context.Context, emit func(*Batch, Checkpoint) error) error
}

// A Checkpoint is stored atomically with its batch.
type Checkpoint struct {
	// State holds changes to what [Env.State] returns; a nil value deletes.
	State map[string][]byte
	// Ack, if not empty, is given to [Acker.Ack].
	Ack []byte
	// Finish, if not empty, is given to [Finisher.Finish].
	Finish []byte
}

// A Waiter is a [Source] that knows when to read again. Others are polled.
type Waiter interface {
	// Wait returns when there may be something new, or when ctx ends.
	Wait(ctx context.Context) error
}

// An Acker is a [Source] that discards what xflow has taken.
type Acker interface {
	// Ack is called, in order, once a batch is durable in the outbox. It may run
	// beside Read. After a crash owed tokens are given before the first Read, and
	// a token may come twice.
	Ack(ctx context.Context, token []byte) error
}

// A Finisher is a [Source] that acts once its data has arrived.
type Finisher interface {
	// Finish is called once every recipient has signed for a batch. It may run
	// beside Read, and a token may come twice or out of order.
	Finish(ctx context.Context, token []byte) error
}

// A Copier is a [Source] that can be read again, for a recipient that is new
// or has lost its place.
type Copier interface {
	// Copy emits what the source still holds of all that Read has emitted, so that
	// the next Read continues it. It starts after from, which is nil or a cursor
	// that it emitted. Read is not called until the copy is whole.
	Copy(ctx context.Context, from []byte, emit func(b *Batch, cursor []byte) error) error
}

// A Protocol turns a batch into bytes and back, without loss.
type Protocol interface {
	// Wrap writes every field of b but Origin. It need write no [Attributes] and no
	// [Version.Trail], unless its service has [Info.KeepsAttributes].
	Wrap(ctx context.Context, dst io.Writer, b *Batch) error
	// Unwrap runs without settings. Its result may point into src. It marks its
	// error for damaged input as [Bad].
	Unwrap(ctx context.Context, src []byte) (*Batch, error)
}

// A Frame is the input of a [Codec].
type Frame struct {
	Data []byte
	// Key is 32 bytes, fresh for each packet, and AAD is data to authenticate.
	// Only encrypt stages get them.
	Key, AAD []byte
}

// A Codec is an encode, compress or encrypt stage. Its dst refuses output past
// the size limit; [Buffer] writes to it without a copy.
type Codec interface {
	// Encode takes any bytes, or none. Each output stands alone: it may be decoded
	// in another process, in any order.
	Encode(ctx context.Context, dst io.Writer, f Frame) error
	// Decode runs without settings, so Encode writes whatever it will need. It
	// marks its error for damaged input as [Bad]. An encrypt stage must find all
	// damage, a wrong Key and a wrong AAD.
	Decode(ctx context.Context, dst io.Writer, f Frame) error
}

// A Mark is a batch's place in its stream.
type Mark struct {
	// Stream is a stable name. It holds "/retry" for items that were set aside and are tried again.
	Stream string
	// Seq counts from 1 within an Epoch. A greater Epoch starts the stream afresh.
	Epoch, Seq uint64
	// Replay marks a batch kept from an earlier epoch. It may continue a file
	// whose start will not come.
	Replay bool
}

// A Sink applies batches for a load block.
type Sink interface {
	// Write returns nil once the batch is durable. Batches of one stream come in
	// order; after a crash or an error, the last one may come again with the same
	// mark, and must not take effect twice. A batch may be empty.
	Write(ctx context.Context, m Mark, b *Batch) error
}

// A Scanner is a [Source] or a [Sink] whose tables `xflow verify` can compare.
type Scanner interface {
	// Scan emits the present rows of one table in any order, each with its stored
	// version, and may reuse a run after emit. It changes nothing, and is called on
	// an instance of its own, beside the one that reads or writes.
	//
	// A source is given only a name, and emits rows as a copy would. Given none, it
	// emits an empty run of each of its tables, parents first. xflow also asks for that
	// list before it reads, to check the names in a transform's tables.
	//
	// A sink is given a table as Write would be. It emits runs of that table, with
	// each value in the type of t's column where it can be, and a delete for each
	// row of which it keeps only the version.
	Scan(ctx context.Context, t Table, emit func(*Rows) error) error
}

// A Detacher is a [Source] or a [Sink] that keeps something in the user's system.
type Detacher interface {
	// Detach removes all that its block has put there, and may be called when there is
	// nothing. Unless force is set, it refuses to lose changes that have not been read.
	Detach(ctx context.Context, force bool) error
}

// A Validator is a settings struct with rules of its own.
type Validator interface {
	// Validate does no I/O: `xflow validate` calls it on any machine.
	Validate() error
}
