package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

const (
	// inlineChunk is about how many bytes of records go to a formatter in one message. Each
	// process holds several copies of it on the way.
	inlineChunk = 256 << 10
	// sharedChunk is the same for shared memory, and formatRoom is for what the formatter makes of them.
	sharedChunk = 1 << 20
	formatRoom  = 6 << 20
	// maxLent is how many requests a formatter may hold: one to work on, one that waits, and one whose output is being taken.
	maxLent = 3
)

// Format writes one file of a table's records to w.
func (in *Instance) Format(ctx context.Context, w io.Writer, table sdk.Table, runs iter.Seq2[*sdk.Rows, error]) (aside []*wire.Aside, err error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return nil, err
	}
	f := &formatting{
		opened: o, shared: o.abilities.FormatsShared && o.arena.blockSize > 0, files: carry.Files{},
		turns: semaphore.NewWeighted(maxLent), loans: make(chan loan, maxLent),
	}
	err = o.call(ctx, 0, func(ctx context.Context) error { return f.run(ctx, w, table, runs) })
	if err == nil {
		err = restoreFiles(f.aside, f.files)
	}
	return f.aside, err
}

// A formatting is one call of Format. One goroutine sends records while another receives the file.
type formatting struct {
	*opened
	stream wire.Plugin_FormatClient
	shared bool
	// turns bounds the loans, which are queued oldest first.
	turns *semaphore.Weighted
	loans chan loan

	// files and inline are the sender's.
	files  carry.Files
	inline bytes.Buffer
	// oldest and aside are the receiver's. oldest is a loan that has left the queue.
	oldest loan
	aside  []*wire.Aside
}

// A loan is a block that the formatter holds, with one request's batch and room.
type loan struct {
	block *block
	turns int64
}

// run lets the formatter come to its end even after a fault on this side, since the
// blocks of a call that is cancelled cannot be lent again.
func (f *formatting) run(ctx context.Context, w io.Writer, table sdk.Table, runs iter.Seq2[*sdk.Rows, error]) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.stream, err = f.client.Format(ctx); err != nil {
		return err
	}
	// The cause of sending's end is the first fault of runs or of w.
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var sender sync.WaitGroup
	sender.Go(func() {
		if err := f.sendAll(sending, table, runs); err != nil {
			stop(err)
		}
		_ = f.stream.CloseSend()
	})
	err = f.receive(func(data []byte) {
		if len(data) == 0 || sending.Err() != nil {
			return
		}
		if _, err := w.Write(data); err != nil {
			stop(err)
		}
	})
	abandoned := ended(ctx) || errors.Is(err, errOutside)
	err = cmp.Or(context.Cause(sending), err)
	cancel()
	sender.Wait()
	close(f.loans)
	f.oldest.block.releaseRoom(abandoned)
	for l := range f.loans {
		l.block.releaseRoom(abandoned)
	}
	return err
}

// sendAll returns only the faults of runs. A failed Send shows as the error of Recv.
func (f *formatting) sendAll(ctx context.Context, table sdk.Table, runs iter.Seq2[*sdk.Rows, error]) error {
	if open, err := f.sendInline(&sdk.Rows{Table: table}); !open {
		return err
	}
	for rows, err := range runs {
		if err != nil {
			return err
		}
		f.files.Add(rows.File)
		for chunk := range f.chunks(rows) {
			if open, err := f.send(ctx, chunk); !open {
				return err
			}
		}
	}
	return nil
}

func (f *formatting) chunks(rows *sdk.Rows) iter.Seq[*sdk.Rows] {
	// Each chunk repeats the table, which must not outweigh its records.
	const perColumn = 1 << 10
	size := inlineChunk
	if f.shared {
		size = sharedChunk
	}
	count := 1 + rows.Size()/max(size, perColumn*len(rows.Table.Columns))
	return rows.Chunks(rows.Len()/count + 1)
}

func (f *formatting) send(ctx context.Context, rows *sdk.Rows) (open bool, err error) {
	if ctx.Err() != nil {
		return false, nil //nolint:nilerr // Its cause is known already.
	}
	if !f.shared {
		return f.sendInline(rows)
	}
	l := loan{turns: 1}
	if rows.Size() > heap.Large {
		l.turns = maxLent
	}
	if f.turns.Acquire(ctx, l.turns) != nil {
		return false, nil //nolint:nilerr // As above.
	}
	l.block = f.arena.take()
	req, ok := f.requestIn(l.block, rows)
	if !ok {
		l.block.release(false)
		f.turns.Release(l.turns)
		return f.sendInline(rows)
	}
	f.loans <- l
	return f.stream.Send(req) == nil, nil
}

// requestIn writes rows to a block, and offers what follows them as room. It fails if they do not fit, or there is no block.
func (f *formatting) requestIn(b *block, rows *sdk.Rows) (req *wire.FormatRequest, ok bool) {
	if b == nil {
		return nil, false
	}
	free := filler(b.bytes())
	size, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).WriteTo(&free)
	return &wire.FormatRequest{
		Instance: f.id,
		Region:   &wire.Region{Offset: b.offset, Length: uint64(size)},
		Room:     &wire.Region{Offset: b.offset + uint64(size), Length: uint64(min(len(free), formatRoom))},
	}, err == nil
}

// A filler is the memory that has yet to be written.
type filler []byte

func (f *filler) Write(p []byte) (int, error) {
	if len(p) > len(*f) {
		return 0, io.ErrShortWrite
	}
	*f = (*f)[copy(*f, p):]
	return len(p), nil
}

func (f *formatting) sendInline(rows *sdk.Rows) (open bool, err error) {
	// Send has copied a request by the time that it returns.
	f.inline.Reset()
	if _, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).WriteTo(&f.inline); err != nil {
		return false, err
	}
	return f.stream.Send(&wire.FormatRequest{Instance: f.id, Batch: f.inline.Bytes()}) == nil, nil
}

// receive passes the file to write, which borrows each piece, until the call ends.
func (f *formatting) receive(write func([]byte)) error {
	for {
		reply, err := f.stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f.aside = append(f.aside, reply.Aside...)
		write(reply.Data)
		if reply.Region == nil && !reply.Release {
			continue
		}
		if f.oldest.block == nil && len(f.loans) == 0 {
			return errOutside
		}
		if f.oldest.block == nil {
			f.oldest = <-f.loans
		}
		data, err := dataOf(&wire.Payload{Region: reply.Region}, f.oldest.block)
		if err != nil {
			return err
		}
		write(data.Bytes)
		data.Release()
		if reply.Release {
			f.oldest.block.releaseRoom(false)
			f.turns.Release(f.oldest.turns)
			f.oldest = loan{}
		}
	}
}
